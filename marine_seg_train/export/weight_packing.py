"""The packed form of a model: 8-bit weights in a gzip file, with INT8 scales for wide matrices."""

import gzip
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from onnx.numpy_helper import to_array

from marine_seg_ros.inference.graph.input_sizes import merge_input_sizes
from marine_seg_ros.inference.graph.packed_weights import PACKED_PREFIX
from marine_seg_ros.inference.model_file import Model, serialize_model
from marine_seg_train.export.matrix_quantization import calibrate_matrix_inputs, round_weights
from marine_seg_train.export.qdq_insertion import (
    QuantizedWeights,
    quantize_graph,
)

MIN_PACKED_SIZE = 2_000  # values; a smaller tensor stays float
# Wide matrices tolerate coarse rounding, which compresses well. Other tensors need all 8 bits.
MIN_WIDE_SIDE = 256
COARSE_SCALE = 0.2  # standard deviations


def pack_model(model: Model, images: Sequence[np.ndarray]) -> bytes:
    """Return the packed model file.

    Args:
        images: Calibration images of the default input size. If there are none, or the model has
            no wide matrix, the file has no INT8 form.
    """
    graphs = [model.select_size(variant.input_size).load_graph() for variant in model.info.variants]
    input_ranges = calibrate_matrix_inputs(graphs[0], images, MIN_WIDE_SIDE) if images else {}
    weights: dict[str, QuantizedWeights] = {}
    for graph in graphs:
        matrix_names = {node.input[1] for node in graph.graph.node if node.op_type == "MatMul"}
        for tensor in graph.graph.initializer:
            values, name = to_array(tensor), tensor.name
            is_large = values.ndim >= 2 and values.size >= MIN_PACKED_SIZE
            if name not in weights and values.dtype == np.float32 and is_large:
                axis = values.ndim - 1 if name in matrix_names else 0
                min_scale_ratio = COARSE_SCALE if min(values.shape) >= MIN_WIDE_SIDE else 0
                weights[name] = round_weights(values, axis, input_ranges.get(name), min_scale_ratio)
        quantize_graph(graph, weights, input_ranges, PACKED_PREFIX)
    info = replace(model.info, embedded_int8=bool(input_ranges))
    return gzip.compress(serialize_model(merge_input_sizes(graphs), info), 6, mtime=0)
