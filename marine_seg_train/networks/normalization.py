"""Per-image input normalization."""

import torch
from torch import Tensor

CONTRAST_OFFSET = 8.0  # grey levels; limits the gain on the noise of empty water


def normalize_images(images: Tensor) -> Tensor:
    """Remove each image's colour cast and haze.

    Subtracts each channel's mean, and divides by the mean absolute deviation of 4x4 blocks.

    Args:
        images: Shape (batch, height, width, 3), 0 to 255. Height and width are multiples of 4.

    Returns:
        Shape (batch, 3, height, width), float32.
    """
    # The last axis is a whole row throughout: runtimes are ten times slower on an axis of 3.
    _, height, width, _ = map(int, images.shape)
    pixels = images.float()
    first, second, third, fourth = pixels.reshape(-1, height // 4, 12 * width).split(3 * width, 2)
    block_weights = torch.tensor([[1 / 16, 0, 0], [0, 1 / 16, 0], [0, 0, 1 / 16]] * 4)
    row_sums = (first + second + third + fourth).reshape(-1, height * width // 16, 12)
    blocks = (row_sums @ block_weights.to(images.device)).transpose(1, 2)
    mean = _compute_staged_mean(blocks.reshape(-1, 3, height // 4, width // 4))
    deviations = (blocks - mean[..., None]).abs().reshape(-1, 3 * height // 4, width // 4)
    gain = 1 / (_compute_staged_mean(deviations) + CONTRAST_OFFSET)
    mean_row = mean.reshape(-1, 1, 3).repeat(1, 1, width)
    normalized = (pixels.reshape(-1, height, 3 * width) - mean_row) * gain.reshape(-1, 1, 1)
    return normalized.reshape(-1, height, width, 3).permute(0, 3, 1, 2)


def _compute_staged_mean(values: Tensor) -> Tensor:
    """Average the last two axes so that no partial sum exceeds the largest value.

    One sum over an image overflows FP16. The scales are powers of two, which are exact in any
    float type, and they keep a runtime from merging the two reductions.
    """
    row_count, column_count = map(int, values.shape[-2:])
    row_scale, column_scale = (2.0 ** -(n - 1).bit_length() for n in (row_count, column_count))
    total = ((values * column_scale).sum(-1) * row_scale).sum(-1)
    return total * (1 / (row_scale * column_scale * row_count * column_count))
