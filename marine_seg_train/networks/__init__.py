"""The networks. Each maps normalised BGR to a `Prediction`, and ends in a layer `classifier`."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from marine_seg_ros.errors import UserError
from marine_seg_train.networks.ams_mlp import AMSMLP
from marine_seg_train.networks.dino import MulTNetDino
from marine_seg_train.networks.multnet import MulTNet
from marine_seg_train.networks.multnet_rt import MulTNetRT

NETWORKS: dict[str, Callable[..., nn.Module]] = {
    "multnet-rt": MulTNetRT,
    "multnet-dino": MulTNetDino,
    "multnet": MulTNet,
    "ams-mlp": AMSMLP,
}
FLAT_CONTRAST = 8.0  # grey levels; keeps the noise of empty water from being stretched


def build_network(name: str, classes: int, options: Mapping[str, Any]) -> nn.Module:
    if name not in NETWORKS:
        raise UserError(f"unknown network {name!r}; choose from {', '.join(NETWORKS)}")
    try:
        network = NETWORKS[name](classes, **options)
    except (TypeError, ValueError) as error:
        raise UserError(f"bad options for {name}: {error}") from error
    return network.to(memory_format=torch.channels_last)


def normalise(images: Tensor) -> Tensor:
    """Takes each picture's colour cast and haze out of (batch, height, width, 3) pixels."""
    # Whole rows stay together throughout: runtimes are ten times slower on an axis of three.
    _, height, width, _ = map(int, images.shape)
    rows = images.float().reshape(-1, height // 4, 4, width * 3)
    four_to_one = torch.tensor([[0.25, 0, 0], [0, 0.25, 0], [0, 0, 0.25]] * 4, device=images.device)
    coarse = (rows.mean(2).reshape(-1, height * width // 16, 12) @ four_to_one).transpose(1, 2)
    mean = coarse.mean(2, keepdim=True)
    gain = 1 / ((coarse - mean).abs().mean((1, 2), keepdim=True) + FLAT_CONTRAST)
    level = (rows - mean.reshape(-1, 1, 1, 3).repeat(1, 1, 1, width)) * gain[..., None]
    return level.reshape(-1, height, width, 3).permute(0, 3, 1, 2)
