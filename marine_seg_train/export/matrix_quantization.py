"""Quantizing the weights and inputs of linear layers."""

from collections.abc import Sequence

import numpy as np
import onnx

from marine_seg_ros.inference.graph.editing import get_initializers
from marine_seg_train.export.graph_probing import iter_tensor_values
from marine_seg_train.export.qdq_insertion import (
    MAX_NARROW_WEIGHT,
    MAX_WEIGHT,
    InputRange,
    QuantizedWeights,
)

MAX_CALIBRATION_IMAGES = 24
SMOOTHING_EXPONENT = 0.5  # the part of each channel's range that moves into the weights


def round_weights(
    values: np.ndarray, axis: int, input_range: InputRange | None, min_scale_ratio: float = 0
) -> QuantizedWeights:
    """Use one scale for each output, so that outputs with small weights keep their precision.

    Args:
        min_scale_ratio: The smallest scale, as a fraction of an output's standard deviation.
    """
    limit = MAX_WEIGHT
    if input_range is not None and input_range.channel_gains is not None:
        values, limit = values / input_range.channel_gains[:, None], MAX_NARROW_WEIGHT
    other_axes = tuple(index for index in range(values.ndim) if index != axis)
    scales = np.abs(values).max(other_axes, keepdims=True) / np.float32(limit) + np.float32(1e-20)
    scales = np.maximum(scales, min_scale_ratio * values.std(other_axes, keepdims=True))
    return QuantizedWeights((values / scales).round().astype(np.int8), scales.ravel(), axis)


def calibrate_matrix_inputs(
    graph: onnx.ModelProto, images: Sequence[np.ndarray], min_side: int
) -> dict[str, InputRange]:
    """Return the input range of each MatMul with sides of `min_side` or more, by weight name.

    A few channels of a vision transformer are far larger than the rest. As in SmoothQuant, each
    input channel is scaled down and its weights up, so that one INT8 scale suits all channels.
    """
    tensors = get_initializers(graph)
    input_names = {
        node.input[1]: node.input[0]
        for node in graph.graph.node
        if node.op_type == "MatMul"
        and node.input[1] in tensors
        and len(dimensions := tensors[node.input[1]].dims) == 2
        and min(dimensions) >= min_side
    }
    if not input_names:
        return {}
    images = images[:: 1 + (len(images) - 1) // MAX_CALIBRATION_IMAGES]
    channel_extrema: dict[str, list[np.ndarray]] = {name: [] for name in input_names}
    for values in iter_tensor_values(graph, input_names.values(), images):
        for name, input_name in input_names.items():
            features = values[input_name].reshape(-1, values[input_name].shape[-1])
            channel_extrema[name].append(np.stack([features.min(0), features.max(0)]))
    input_ranges = {}
    for name, extrema in channel_extrema.items():
        typical_maxima = np.abs(extrema).max(1).mean(0)
        # The floor bounds the gain of a channel that the calibration images do not activate.
        relative_maxima = np.maximum(typical_maxima / (np.median(typical_maxima) + 1e-12), 0.25)
        gains = (relative_maxima**-SMOOTHING_EXPONENT).astype(np.float32)
        scaled_extrema = np.array(extrema) * gains
        minimum, maximum = scaled_extrema.min((1, 2)).mean(), scaled_extrema.max((1, 2)).mean()
        input_ranges[name] = InputRange(float(minimum), float(maximum), gains)
    return input_ranges
