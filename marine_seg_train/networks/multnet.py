"""MulTNet as published, and the paper's two ablations."""

import itertools

import torch
from torch import Tensor, nn

from marine_seg_train.networks.modules.layers import Prediction, create_conv_block, resize_like
from marine_seg_train.networks.modules.transformer import MultiScaleTransformer

WIDTH = 768
DECODER_WIDTHS = (128, 64, 32, 16, 16)  # at strides 16, 8, 4, 2 and 1


class MulTNet(nn.Module):
    def __init__(
        self,
        class_count: int,
        dropout: float = 0.3,
        reduction: bool = True,
        multi_scale: bool = True,
    ) -> None:
        super().__init__()
        self.embed = _create_reduction_module() if reduction else nn.Conv2d(3, WIDTH, 16, stride=16)
        self.position = nn.Parameter(0.02 * torch.randn(1, WIDTH, 16, 16))
        self.transformer = MultiScaleTransformer(WIDTH, 4, dropout, multi_scale)
        self.decoder = nn.Sequential(create_conv_block(WIDTH, DECODER_WIDTHS[0]))
        for in_channels, out_channels in itertools.pairwise(DECODER_WIDTHS):
            self.decoder.extend(
                [nn.Upsample(scale_factor=2), create_conv_block(in_channels, out_channels)]
            )
        self.classifier = nn.Conv2d(DECODER_WIDTHS[-1], class_count, 1)

    def forward(self, images: Tensor) -> Prediction:
        patches = self.embed(images)
        encoded = self.transformer(patches + resize_like(self.position, patches))
        return Prediction(self.classifier(self.decoder(encoded)))


def _create_reduction_module() -> nn.Module:
    """Equations 1 and 2, then the linear projection."""
    first_norm = nn.BatchNorm2d(3)
    # From zero, the ReLU would erase all that is darker than the mean, and urchins are black.
    nn.init.constant_(first_norm.bias, 3.0)
    return nn.Sequential(
        first_norm,
        nn.ReLU(),
        nn.Conv2d(3, 192, 8, stride=8),
        nn.BatchNorm2d(192),
        nn.ReLU(),
        nn.Conv2d(192, WIDTH, 2, stride=2),
        nn.Conv2d(WIDTH, WIDTH, 1),
    )
