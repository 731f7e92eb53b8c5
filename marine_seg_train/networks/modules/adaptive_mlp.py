"""AMS-MLP's adaptive multi-scale MLP module (equations 1 to 13)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class SpatialMLP(nn.Module):
    """Mixes `side` x `side` positions: spread over the map if `spread`, else one block of it."""

    def __init__(self, width: int, side: int, spread: bool) -> None:
        super().__init__()
        self.side, self.spread = side, spread
        self.norm = nn.LayerNorm(width)
        positions = side * side
        self.mix = nn.Sequential(
            nn.Linear(positions, positions),
            nn.GELU(),
            nn.Linear(positions, positions),
        )

    def forward(self, features: Tensor) -> Tensor:
        _, rows, columns, width = features.shape
        side = self.side
        if self.spread:
            split, order = (side, rows // side, side, columns // side), [0, 2, 4, 5, 1, 3]
        else:
            split, order = (rows // side, side, columns // side, side), [0, 1, 3, 5, 2, 4]
        groups = self.norm(features).reshape(-1, *split, width).permute(order)
        mixed = self.mix(groups.flatten(4)).reshape(groups.shape)
        inverse_order = [order.index(axis) for axis in range(6)]
        return features + mixed.permute(inverse_order).reshape(features.shape)


class AdaptiveMultiScaleMLP(nn.Module):
    def __init__(self, width: int, grids: Sequence[int], blocks: Sequence[int]) -> None:
        super().__init__()
        self.half_width = half = width // 2
        self.global_branch = _create_branch(half, grids, spread=True)
        self.local_branch = _create_branch(half, blocks, spread=False)
        self.weigh = nn.Sequential(
            nn.Linear(half, half),
            nn.BatchNorm1d(half),
            nn.Sigmoid(),
            nn.Linear(half, 2 * half),
        )

    def forward(self, features: Tensor) -> Tensor:
        first_half, second_half = features.permute(0, 2, 3, 1).split(self.half_width, dim=3)
        global_features, local_features = (
            self.global_branch(first_half),
            self.local_branch(second_half),
        )
        # A softmax over the two branches gives each channel its alpha and 1 - alpha.
        alpha = (
            self.weigh((global_features + local_features).mean((1, 2)))
            .reshape(-1, 2, self.half_width)
            .softmax(1)
        )
        weighted = torch.cat([global_features, local_features], 3) * alpha.flatten(1)[:, None, None]
        return weighted.permute(0, 3, 1, 2)


def _create_branch(width: int, sides: Sequence[int], spread: bool) -> nn.Module:
    return nn.Sequential(
        nn.Linear(width, width),
        nn.LayerNorm(width),
        nn.Linear(width, width),
        nn.GELU(),
        *(SpatialMLP(width, side, spread) for side in sides),
    )
