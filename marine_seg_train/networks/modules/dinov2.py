"""DINOv2-small. Its layers are timm's: transformers renames its own, which breaks saved weights."""

from functools import partial
from typing import Any

import cv2
import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from timm.models.vision_transformer import Block
from torch import Tensor, nn

from marine_seg_ros.errors import UserError

DINO, PATCH, WIDTH, HEADS, LAYERS = "facebook/dinov2-small", 14, 384, 6, 12
POSITION_GRID_SIZE = 37  # patches along each side of its position embedding
DROP_PATH_RATE = 0.1
_norm: Any = partial(nn.LayerNorm, eps=1e-6)
_PUBLISHED_NAMES = {
    "first": "embeddings.cls_token",
    "table": "embeddings.position_embeddings",
    "patches": "embeddings.patch_embeddings.projection",
    "layers": "encoder.layer",
    "attn.proj": "attention.output.dense",
    "attn.qkv": "attention.attention.{}",
    "ls1.gamma": "layer_scale1.lambda1",
    "ls2.gamma": "layer_scale2.lambda1",
}


class DINOv2(nn.Module):
    def __init__(self, pretrained: bool, depth: int = LAYERS) -> None:
        super().__init__()
        self.first = nn.Parameter(torch.zeros(1, 1, WIDTH))
        self.table = nn.Parameter(torch.zeros(1, 1 + POSITION_GRID_SIZE**2, WIDTH))
        self.patches = nn.Conv2d(3, WIDTH, PATCH, PATCH)
        self.layers = nn.ModuleList(_create_layer() for _ in range(depth))
        self.layernorm = _norm(WIDTH)
        if pretrained:
            published = _download_weights()
            self.load_state_dict(
                {name: _convert_published_tensor(published, name) for name in self.state_dict()}
            )

    def forward(self, images: Tensor) -> list[Tensor]:
        """Return the embedded patches, then each layer's output: (batch, patches, features)."""
        rgb = 0.9 * torch.cat(
            images.split(1, dim=1)[::-1], 1
        )  # about ImageNet's standard deviation
        states = [self._embed_patches(rgb)]
        layer: Any
        for layer in self.layers:
            layer.attn.fused_attn = (
                images.is_cuda
            )  # on a CPU, plain attention takes a third less time
            states.append(layer(states[-1]))
        return [state[:, 1:] for state in states]

    def _embed_patches(self, images: Tensor) -> Tensor:
        # A cubic Resize of the table would take the CPU runtime seconds to load.
        table, identity = self.table, np.eye(POSITION_GRID_SIZE, dtype=np.float32)
        rows, columns = (int(side) // PATCH for side in images.shape[2:])
        vertical, horizontal = (
            table.new_tensor(
                cv2.resize(identity, (POSITION_GRID_SIZE, side), interpolation=cv2.INTER_CUBIC)
            )
            for side in (rows, columns)
        )
        positions = horizontal @ (vertical @ table[0, 1:].reshape(POSITION_GRID_SIZE, -1)).reshape(
            rows, POSITION_GRID_SIZE, WIDTH
        )
        patches = self.patches(images).flatten(2).transpose(1, 2) + positions.reshape(1, -1, WIDTH)
        return torch.cat([(self.first + table[:, :1]).repeat(len(images), 1, 1), patches], 1)


def _create_layer() -> nn.Module:
    return Block(
        WIDTH, HEADS, qkv_bias=True, init_values=1, norm_layer=_norm, drop_path=DROP_PATH_RATE
    )


def _download_weights() -> dict[str, Tensor]:
    try:
        return load_file(hf_hub_download(DINO, "model.safetensors"))
    except OSError as error:
        raise UserError(f"this recipe needs {DINO}; connect once to download it") from error


def _convert_published_tensor(published: dict[str, Tensor], name: str) -> Tensor:
    for local_name, published_name in _PUBLISHED_NAMES.items():
        name = name.replace(local_name, published_name)
    if "{}" in name:
        return torch.cat([published[name.format(part)] for part in ("query", "key", "value")])
    return published[name]
