"""Removing inner channels of MobileNet's inverted blocks. Input and output widths stay the same."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn


def get_last_inner_norm(block: Any) -> Any:
    return _get_inner_layers(block)[-1].bn


def keep_channels(block: Any, channel_indices: Tensor) -> None:
    for layer in _get_inner_layers(block):
        keep_output_channels(layer.conv, layer.bn, channel_indices)
    block.pw_proj.conv.weight.data = block.pw_proj.conv.weight.data[:, channel_indices]
    block.to(memory_format=torch.channels_last)  # indexing drops the memory format


def keep_output_channels(convolution: nn.Conv2d, norm: nn.Module, channel_indices: Tensor) -> None:
    for part in (convolution, norm):
        for tensor in (*part.parameters(), *part.buffers()):
            tensor.data = tensor.data[channel_indices] if tensor.ndim else tensor.data
    if convolution.groups > 1:
        convolution.groups = len(channel_indices)


def resize_to_stored_width(block: Any, state: Mapping[str, Tensor], prefix: str, *_: Any) -> None:
    """A load_state_dict hook that lets pruned and unpruned weights load into the same network."""
    stored, current = state.get(f"{prefix}pw_exp.conv.weight"), block.pw_exp.conv.weight
    if stored is not None and len(stored) < len(current):
        keep_channels(block, torch.arange(len(stored)))


def _get_inner_layers(block: Any) -> list[Any]:
    return [layer for layer in (block.pw_exp, block.dw_mid) if not isinstance(layer, nn.Identity)]
