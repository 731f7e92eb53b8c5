"""Removing the parts of MobileNetV4's encoder that cost the most CPU time for their accuracy."""

from collections import OrderedDict
from typing import Any

from torch import nn

from marine_seg_train.networks.modules.channel_pruning import keep_output_channels

STEM_WIDTH, SECOND_STAGE_INNER_WIDTH = 16, 64  # of 32 and 96
REMOVED_BLOCKS = {2: "2", 3: "3"}  # by stage: the block whose removal changed the output least


def compact_encoder(stem: Any, stages: Any) -> None:
    """Narrow the encoder in place. The stages' output widths and the other weights are kept."""
    _keep_important_channels(stem[0], stem[1], stages[0][0].conv, STEM_WIDTH)
    expansion, projection = stages[1]
    _keep_important_channels(
        expansion.conv, expansion.bn1, projection.conv, SECOND_STAGE_INNER_WIDTH
    )
    stages[2][0].dw_start = nn.Identity()  # a 5x5 depthwise convolution at stride 8
    for index, removed_name in REMOVED_BLOCKS.items():
        blocks = OrderedDict(stages[index].named_children())
        del blocks[removed_name]
        stages[index] = nn.Sequential(blocks)


def _keep_important_channels(
    convolution: nn.Conv2d, norm: nn.BatchNorm2d, consumer: nn.Conv2d, channel_count: int
) -> None:
    importance = norm.weight.abs() * consumer.weight.square().sum((0, 2, 3)).sqrt()
    channel_indices = importance.topk(channel_count).indices.sort().values
    keep_output_channels(convolution, norm, channel_indices)
    consumer.weight.data = consumer.weight.data[:, channel_indices]
