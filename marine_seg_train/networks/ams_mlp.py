"""AMS-MLP as published. With its three modules off, it is the paper's baseline U-Net."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from marine_seg_train.networks.modules.adaptive_mlp import AdaptiveMultiScaleMLP
from marine_seg_train.networks.modules.layers import Prediction, create_conv_block, upsample_2x

WIDTHS = (16, 32, 64, 128, 256)


class MultiPathAggregationMask(nn.Module):
    """MPAM: all five encoder layers to one foreground logit at full size (equations 19 to 23)."""

    def __init__(self) -> None:
        super().__init__()
        width = WIDTHS[0]
        self.narrow = nn.ModuleList(nn.Conv2d(deep, width, 1) for deep in WIDTHS[1:])
        self.head = nn.Sequential(create_conv_block(3 * width, width), nn.Conv2d(width, 1, 1))

    def forward(self, layers: list[Tensor]) -> Tensor:
        narrowed = [narrow(layer) for narrow, layer in zip(self.narrow, layers[1:], strict=True)]
        fused = narrowed[-1]
        for shallower in [*narrowed[-2::-1], layers[0]]:
            fused = upsample_2x(fused) + shallower
        return self.head(torch.cat([fused, upsample_2x(narrowed[0].sigmoid()), layers[0]], 1))


class ContextRelation(nn.Module):
    """MCRD: processes a mask's foreground and background separately (equations 16 to 18)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.foreground, self.background = (create_conv_block(width, width // 2) for _ in range(2))
        self.merge = create_conv_block(width, width)

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        sides = self.foreground(features * mask), self.background(features * (1 - mask))
        return self.merge(torch.cat(sides, 1))


class DecoderStage(nn.Module):
    def __init__(self, width: int, mcrd: bool) -> None:
        super().__init__()
        self.enlarge = nn.ConvTranspose2d(2 * width, width, 2, stride=2)
        self.mask = nn.Conv2d(2 * width, 1, 1) if mcrd else None
        self.relation = ContextRelation(width) if mcrd else None
        self.blend = create_conv_block(2 * width, width)

    def forward(self, deeper: Tensor, skip: Tensor) -> Tensor:
        if self.mask is not None and self.relation is not None:
            mask = functional.interpolate(self.mask(deeper), scale_factor=2.0, mode="bilinear")
            skip = self.relation(skip, mask.sigmoid())
        return self.blend(torch.cat([self.enlarge(deeper), skip], 1))


class AMSMLP(nn.Module):
    """Each side of the input must be a multiple of 16 times the largest of `grids` and `blocks`."""

    def __init__(
        self,
        class_count: int,
        am_mlp: bool = True,
        mpam: bool = True,
        mcrd: bool = True,
        grids: Sequence[int] = (8, 4, 2),
        blocks: Sequence[int] = (4, 8, 16),
    ) -> None:
        super().__init__()
        if mcrd and not mpam:
            raise ValueError("mcrd takes its first mask from mpam, so it needs mpam")
        self.size_multiple = 16 * (max(*grids, *blocks) if am_mlp else 1)
        self.encoder = nn.ModuleList(map(create_conv_block, (3, *WIDTHS[:-1]), WIDTHS))
        self.context = AdaptiveMultiScaleMLP(WIDTHS[-1], grids, blocks) if am_mlp else nn.Identity()
        self.aggregate = MultiPathAggregationMask() if mpam else None
        self.relation = ContextRelation(WIDTHS[-1]) if mcrd else None
        self.bottom = create_conv_block(WIDTHS[-1], WIDTHS[-1])
        self.decoder = nn.ModuleList(
            DecoderStage(width, mcrd and width in WIDTHS[2:4]) for width in WIDTHS[-2::-1]
        )
        self.classifier = nn.Conv2d(WIDTHS[0], class_count, 1)

    def forward(self, images: Tensor) -> Prediction:
        layers: list[Tensor] = []
        for block in self.encoder:
            layers.append(block(functional.max_pool2d(layers[-1], 2) if layers else images))
        features, coarse = self.context(layers[-1]), None
        if self.aggregate is not None:
            coarse = self.aggregate(layers)
            mask = functional.avg_pool2d(coarse.sigmoid(), 16)
            features = self.relation(features, mask) if self.relation else features * (1 + mask)
        features = self.bottom(features)
        for stage, skip in zip(self.decoder, layers[-2::-1], strict=True):
            features = stage(features, skip)
        return Prediction(self.classifier(features), coarse=coarse)
