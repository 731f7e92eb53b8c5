"""The networks by name. Each maps normalized BGR to a `Prediction` and has a `classifier` layer."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import nn

from marine_seg_ros.errors import UserError
from marine_seg_train.networks.ams_mlp import AMSMLP
from marine_seg_train.networks.multnet import MulTNet
from marine_seg_train.networks.multnet_dino import MulTNetDino
from marine_seg_train.networks.multnet_rt import MulTNetRT

NETWORKS: dict[str, Callable[..., nn.Module]] = {
    "multnet-rt": MulTNetRT,
    "multnet-dino": MulTNetDino,
    "multnet": MulTNet,
    "ams-mlp": AMSMLP,
}


def build_network(name: str, class_count: int, options: Mapping[str, Any]) -> nn.Module:
    if name not in NETWORKS:
        raise UserError(f"unknown network {name!r}; choose from {', '.join(NETWORKS)}")
    try:
        network = NETWORKS[name](class_count, **options)
    except (TypeError, ValueError) as error:
        raise UserError(f"invalid options for network {name}: {error}") from error
    return network.to(memory_format=torch.channels_last)
