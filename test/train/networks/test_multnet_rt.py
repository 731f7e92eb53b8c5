import pytest
import torch

from marine_seg_ros.class_names import MARINE_CLASSES
from marine_seg_ros.inference.model_file import ModelInfo
from marine_seg_ros.perception.segmentation.score_calibration import ScoreCalibration
from marine_seg_train.networks.modules.transformer import CompactMultiScaleTransformer
from marine_seg_train.networks.multnet_rt import get_structure_options
from marine_seg_train.networks.registry import build_network
from marine_seg_train.networks.weights_file import TrainedModel, load_initial_weights


@pytest.mark.parametrize("name", ["multnet-rt", "multnet-dino"])
@pytest.mark.parametrize("options", [{}, {"compact": True}, {"class_centres": True}])
def test_get_structure_options_recovers_the_options_from_the_weights(name, options):
    assert get_structure_options(build_network(name, 4, options).state_dict()) == options


def test_compact_network_starts_from_the_used_channels_of_a_full_encoder():
    torch.manual_seed(0)
    full = build_network("multnet-rt", 4, {}).eval()
    full.stages[0][0].conv.weight.data[:, ::2] = 0
    full.stages[1][1].conv.weight.data[:, ::3] = 0
    info = ModelInfo("multnet-rt", MARINE_CLASSES, (64, 64), ScoreCalibration.create_default(4))
    compact = build_network("multnet-rt", 4, {"compact": True}).eval()
    load_initial_weights(compact, MARINE_CLASSES, TrainedModel(full, {}, info))
    images = torch.randn(1, 3, 64, 64)
    for actual, expected in zip(compact.encode(images, 2), full.encode(images, 2), strict=True):
        assert expected.std() > 0.01 and torch.allclose(actual, expected, atol=1e-5)
    assert len(full.stem[0].weight) == 32


def test_compact_transformer_gives_each_channel_quarter_its_own_heads():
    projection = CompactMultiScaleTransformer(128, 2).layer.query_key_value
    is_connected = torch.func.jacrev(projection)(torch.zeros(128)) != 0
    # Query, key or value; head; head channel; quarter; channel in the quarter.
    quarters_by_head = is_connected.reshape(3, 10, 8, 4, 32).any((0, 2, 4))
    assert quarters_by_head.sum(1).tolist() == [1] * 10
    assert quarters_by_head.sum(0).tolist() == [1, 2, 3, 4]
