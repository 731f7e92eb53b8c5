"""The output type and layers that all networks use."""

from typing import NamedTuple

from torch import Tensor, nn
from torch.nn import functional

OFFSET_UNIT = 4.0  # cells per unit of predicted offset, which keeps the outputs near 1


class Prediction(NamedTuple):
    """A network's output. Each tensor has shape (batch, channels, rows, columns)."""

    logits: Tensor  # one channel for each class
    instances: Tensor | None = None  # centre logit, then x and y offset to the centre
    coarse: Tensor | None = None  # a foreground logit that is supervised in training only
    features: Tensor | None = None  # at stride 16, for distillation
    class_centres: Tensor | None = None  # a centre logit for each foreground class
    auxiliary: "Prediction | None" = None  # a second branch's output, supervised in training only

    @property
    def centre_logits(self) -> Tensor:
        """One channel for each foreground class, or one for all of them."""
        assert self.instances is not None
        return self.instances[:, :1] if self.class_centres is None else self.class_centres


def create_conv_block(in_channels: int, out_channels: int, kernel: int = 3) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, kernel, padding=kernel // 2, bias=False),
        nn.BatchNorm2d(out_channels),
        nn.ReLU(inplace=True),
    )


def resize_like(features: Tensor, reference: Tensor) -> Tensor:
    return functional.interpolate(features, size=reference.shape[-2:], mode="bilinear")


def add_upsampled(fine: Tensor, coarse: Tensor) -> Tensor:
    """Return `fine + upsample_2x(coarse)` by broadcasting, which OpenVINO runs faster."""
    _, channels, rows, columns = map(int, coarse.shape)
    blocks = fine.permute(0, 2, 3, 1).reshape(-1, 2, columns, 2, channels)
    total = blocks + coarse.permute(0, 2, 3, 1).reshape(-1, 1, columns, 1, channels)
    return total.reshape(-1, 2 * rows, 2 * columns, channels).permute(0, 3, 1, 2)


def upsample_2x(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0, mode="nearest")
