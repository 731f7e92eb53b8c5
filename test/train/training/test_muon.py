import torch

from marine_seg_train.networks.registry import build_network
from marine_seg_train.recipe import Recipe
from marine_seg_train.training.muon import Muon
from marine_seg_train.training.optimizers import create_optimizers


def test_muon_on_kernels_matches_pytorch_on_their_matrices():
    torch.manual_seed(0)
    kernels = [torch.randn(shape) for shape in ((48, 16, 3, 3), (64, 16, 1, 1), (32, 32))]
    kernels[0] = kernels[0].contiguous(memory_format=torch.channels_last)
    initial = [kernel.flatten(1).clone() for kernel in kernels]
    matrices = [matrix.clone() for matrix in initial]
    optimizers = (
        Muon([{"params": kernels, "lr": 0.01}], 0.1),
        torch.optim.Muon(matrices, 0.01, 0.1, adjust_lr_fn="match_rms_adamw"),
    )
    for _ in range(5):
        for kernel, matrix in zip(kernels, matrices, strict=True):
            kernel.grad = torch.randn_like(kernel)
            matrix.grad = kernel.grad.flatten(1).clone()
        for optimizer in optimizers:
            optimizer.step()
    for kernel, expected, start in zip(kernels, matrices, initial, strict=True):
        # PyTorch's iteration is in BF16.
        assert (kernel.flatten(1) - expected).norm() < 0.03 * (expected - start).norm()


def test_create_optimizers_gives_each_parameter_to_one_optimizer():
    network = build_network("multnet-rt", 4, {"compact": True})
    optimizers = create_optimizers(network, Recipe(optimizer="muon", encoder_rate_ratio=0.5))
    adamw, muon = (
        {p for group in optimizer.param_groups for p in group["params"]}
        for optimizer in optimizers.values()
    )
    assert adamw ^ muon == set(network.parameters())
    assert network.blend[0][0].weight in muon
    assert {network.stem[0].weight, network.position.weight, network.classifier.weight} <= adamw
