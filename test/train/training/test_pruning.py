import torch
from helpers.support import run_cli

from marine_seg_train.networks.modules.channel_pruning import get_last_inner_norm, keep_channels
from marine_seg_train.networks.registry import build_network
from marine_seg_train.networks.weights_file import load_weights
from marine_seg_train.training import pruning


def get_blocks(network):
    return [block for stage in network.inverted_stages for block in stage]


def test_keep_channels_without_inactive_channels_gives_the_same_output():
    torch.manual_seed(0)
    network, images = build_network("multnet-rt", 4, {}).eval(), torch.randn(1, 3, 64, 96)
    kept = {}
    for block in get_blocks(network):
        norm = get_last_inner_norm(block)
        norm.bias.data.uniform_(-1, 1)
        is_inactive = torch.rand(len(norm.bias)) < 0.5
        norm.bias.data[is_inactive] = -1000
        kept[block] = (~is_inactive).nonzero()[:, 0]
    before = network(images).logits
    for block, channels in kept.items():
        keep_channels(block, channels)
    unpruned = build_network("multnet-rt", 4, {}).eval()
    unpruned.load_state_dict(network.state_dict())
    assert torch.allclose(unpruned(images).logits, before, atol=1e-5)


def test_train_with_prune_narrows_the_blocks_and_resumes(
    build_train_arguments, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(pruning, "SAMPLE_COUNT", 8)
    arguments, run_directory = (
        build_train_arguments(extra_lines="prune: [0.5, 0.5]\n"),
        tmp_path / "run",
    )
    assert run_cli(*arguments) == 0
    (run_directory / "model.onnx").unlink()
    assert run_cli(*arguments) == 0
    assert "resuming" in capsys.readouterr().out
    pairs = zip(
        *(get_blocks(load_weights(name).network) for name in (run_directory, "multnet-rt")),
        strict=True,
    )
    for pruned, unpruned in pairs:
        assert (
            abs(len(pruned.pw_exp.bn.bias) - len(unpruned.pw_exp.bn.bias) / 2)
            <= pruning.CHANNEL_MULTIPLE / 2
        )
