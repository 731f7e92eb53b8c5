import pytest
import torch

from marine_seg_train.data.sample_cache import SampleCache
from marine_seg_train.data.training_dataset import TrainingDataset
from marine_seg_train.networks.registry import build_network
from marine_seg_train.recipe import Recipe
from marine_seg_train.training import trainer as trainer_module
from marine_seg_train.training.cuda_graph import GraphedFunction
from marine_seg_train.training.objective import Objective
from marine_seg_train.training.trainer import Trainer, repeat_items


def test_repeat_items_spaces_the_uses_of_each_item():
    assert list(repeat_items(range(6), 3, 2)) == [0, 1, 2, 0, 3, 1, 4, 2, 0, 5, 3, 1]
    assert list(repeat_items(range(50), 1)) == list(range(50))


@pytest.mark.parametrize("optimizer", ["adamw", "muon"])
@pytest.mark.parametrize("name", ["stem.0.weight", "blend.0.0.weight"])
def test_fp16_overflow_in_one_gradient_leaves_all_weights_finite(
    optimizer, name, dive, tmp_path, monkeypatch
):
    monkeypatch.setattr(trainer_module, "get_autocast_dtype", lambda _: torch.float16)
    recipe = Recipe(optimizer=optimizer, input_size=(64, 64), batch_size=2)
    cache, view = SampleCache(tmp_path / "cache", recipe.input_size), dive.render_view(0)
    cache.add_image(view.pixels, dive.create_ground_truth(view))
    network = build_network("multnet-rt", 4, {"compact": True})
    network.get_parameter(name).register_hook(lambda gradient: gradient * torch.nan)
    trainer = Trainer(
        network, TrainingDataset(cache, recipe), Objective(recipe), torch.device("cpu")
    )
    next(trainer.iter_steps(0))
    assert all(parameter.isfinite().all() for parameter in network.parameters())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_graphed_function_gives_the_result_and_gradient_of_each_input():
    layer = torch.nn.Linear(4, 1, bias=False, device="cuda")

    def compute_gradients(inputs):
        layer.zero_grad()
        (loss := layer(inputs["values"]).sum()).backward()
        return loss.detach()

    graphed = GraphedFunction(compute_gradients)
    for values in torch.randn(3, 1, 4, device="cuda"):
        assert torch.allclose(
            graphed({"values": values}), (layer.weight.detach() * values).sum(), atol=1e-6
        )
        assert torch.allclose(layer.weight.grad, values)
