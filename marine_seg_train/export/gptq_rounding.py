"""Rounding a convolution's weights so that their errors cancel on real images, as in GPTQ."""

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from onnx.helper import get_attribute_value

WINDOWS_PER_IMAGE = 512
DAMPING = 0.01  # of the mean variance, so that directions absent from the images keep a weight


def compute_input_moments(
    convolution: onnx.NodeProto, features: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return the second moments of a sample of the kernel's input windows.

    Args:
        features: The input of `convolution`, shape (1, channels, rows, columns).

    Returns:
        Shape (groups, kernel_size, kernel_size), where kernel_size counts one kernel's weights.
    """
    attributes = {item.name: get_attribute_value(item) for item in convolution.attribute}
    top, left, bottom, right = attributes["pads"]
    strides, dilations = attributes["strides"], attributes["dilations"]
    extent = (np.array(attributes["kernel_shape"]) - 1) * dilations + 1
    padded = np.pad(features[0], ((0, 0), (top, bottom), (left, right)))
    windows = sliding_window_view(padded, tuple(extent), (1, 2))  # type: ignore[call-overload]
    windows = windows[:, :: strides[0], :: strides[1], :: dilations[0], :: dilations[1]]
    row_count, column_count = windows.shape[1:3]
    indices = rng.permutation(row_count * column_count)[:WINDOWS_PER_IMAGE]
    samples = np.moveaxis(windows[:, indices // column_count, indices % column_count], 1, -1)
    samples = samples.reshape(attributes["group"], -1, len(indices))
    return samples @ samples.transpose(0, 2, 1)


def round_with_error_compensation(
    weights: np.ndarray, moments: np.ndarray, limit: int
) -> np.ndarray:
    """Round `weights` to integers within +-`limit`. Later weights compensate for each error."""
    group_count, kernel_size, _ = moments.shape
    damping = DAMPING * moments.diagonal(0, 1, 2).mean(1) + 1e-12
    hessian = moments + damping[:, None, None] * np.eye(kernel_size)
    cholesky = np.linalg.cholesky(np.linalg.inv(hessian))
    rounded = weights.reshape(group_count, -1, kernel_size).astype(np.float64)
    errors = np.zeros_like(rounded)
    for index in range(kernel_size):
        accumulated_error = (errors[..., :index] @ cholesky[:, index, :index, None])[..., 0]
        compensated = rounded[..., index] - accumulated_error
        rounded[..., index] = compensated.round().clip(-limit, limit)
        errors[..., index] = (compensated - rounded[..., index]) / cholesky[:, index, index, None]
    return rounded.reshape(weights.shape).astype(np.int8)
