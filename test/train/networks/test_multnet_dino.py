import pytest
import torch
from helpers.support import run_cli

from marine_seg_ros.class_names import MARINE_CLASSES
from marine_seg_ros.errors import UserError
from marine_seg_train.networks.modules import dinov2
from marine_seg_train.networks.registry import build_network
from marine_seg_train.networks.weights_file import load_initial_weights, load_weights


def test_train_keeps_the_partner_frozen_by_default(build_train_arguments, tmp_path):
    assert run_cli(*build_train_arguments("first")) == 0
    recipe = "network: multnet-dino\ninput_size: [96, 64]\nbatch_size: 2\nepochs: 1\n"
    arguments = build_train_arguments("second", "require_improvement: false\n", recipe)
    assert run_cli(*arguments) == 2
    assert run_cli(*arguments, "--init", tmp_path / "first") == 0
    first, second = (load_weights(tmp_path / name).network for name in ("first", "second"))
    for key, tensor in second.partner.state_dict().items():
        assert torch.allclose(tensor, first.state_dict()[key]) or "num_batches" in key


def test_load_initial_weights_refuses_a_partner_with_other_classes():
    network = build_network("multnet-dino", 4, {})
    with pytest.raises(UserError, match="Train a multnet-rt on this data first"):
        load_initial_weights(network, (*MARINE_CLASSES[:3], "scallop"), load_weights("multnet-rt"))


def test_dinov2_matches_the_transformers_implementation(tmp_path, monkeypatch):
    transformers = pytest.importorskip("transformers", reason="transformers is not installed")
    shape = {"hidden_size": 384, "num_attention_heads": 6, "image_size": 518}
    reference = transformers.Dinov2Model(transformers.Dinov2Config(num_hidden_layers=2, **shape))
    for parameter in reference.parameters():
        parameter.data += 0.03 * torch.randn_like(parameter)
    reference.save_pretrained(tmp_path)
    monkeypatch.setattr(dinov2, "hf_hub_download", lambda _, name: tmp_path / name)
    images = torch.randn(2, 3, 5 * 14, 8 * 14)
    expected = reference(0.9 * images.flip(1)).last_hidden_state[:, 1:]
    network = dinov2.DINOv2(pretrained=True, depth=2).eval()
    assert torch.allclose(network.layernorm(network(images)[-1]), expected, atol=1e-4)
