"""The INT8 form of a model: its convolutions and large matrices quantized, at every input size."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import onnx
from onnx.numpy_helper import to_array

from marine_seg_ros.inference.graph.editing import get_initializers, set_tensor_values
from marine_seg_ros.inference.graph.input_sizes import merge_input_sizes
from marine_seg_ros.inference.model_file import Model, serialize_model
from marine_seg_ros.inference.openvino_backend import OpenVinoBackend
from marine_seg_ros.perception.segmentation.output_maps import CLASS_ID, MARGIN
from marine_seg_train.export.gptq_rounding import (
    compute_input_moments,
    round_with_error_compensation,
)
from marine_seg_train.export.graph_probing import iter_tensor_values
from marine_seg_train.export.matrix_quantization import calibrate_matrix_inputs, round_weights
from marine_seg_train.export.qdq_insertion import (
    MAX_NARROW_WEIGHT,
    MAX_WEIGHT,
    InputRange,
    QuantizedWeights,
    quantize_graph,
)

MIN_MATRIX_SIDE = 128  # a smaller MatMul gains less than the quantization of its input costs
INPUT_HEADROOM = 2  # without it, a dark urchin on pale sand is clipped to the average contrast
MAX_UNCERTAIN_MARGIN = 3.0  # logits; quantization does not change the class of other cells


def quantize_model(model: Model, images: Sequence[np.ndarray]) -> bytes:
    """Return the INT8 model file, calibrated on `images`, which have the default input size."""
    info = replace(
        model.info, quantized_from=model.sha256, narrow_weights=True, embedded_int8=False
    )
    graphs = [model.select_size(variant.input_size).load_graph() for variant in info.variants]
    weights, input_ranges = _calibrate_convolutions(graphs[0], images)
    tensors = get_initializers(graphs[0])
    for name, input_range in calibrate_matrix_inputs(graphs[0], images, MIN_MATRIX_SIDE).items():
        weights[name] = round_weights(to_array(tensors[name]), 1, input_range)
        input_ranges[name] = input_range
    for graph in graphs:
        quantize_graph(graph, weights, input_ranges, "int8:")
    merged = merge_input_sizes(graphs)
    uncorrected = Model(model.path.with_suffix(".onnx"), merged.SerializeToString(), "", info)
    margin_drift = compute_margin_drift(model, uncorrected, images)
    for tensor in merged.graph.initializer:
        if tensor.name.endswith(".classifier.bias"):
            set_tensor_values(tensor, to_array(tensor) - margin_drift)
    return serialize_model(merged, info)


def compute_margin_drift(
    model: Model, quantized_model: Model, images: Sequence[np.ndarray]
) -> np.ndarray:
    """Return, by class, the mean change of uncertain margins, which would bias the scores."""
    float_backend = OpenVinoBackend(model, "fp32", use_cache=False)
    int8_backend = OpenVinoBackend(quantized_model, "int8", use_cache=False)
    class_count = len(model.info.classes)
    drift_sums, cell_counts = np.zeros((2, class_count), np.float32)
    for image in images:
        float_maps, int8_maps = float_backend(image), int8_backend(image)
        is_uncertain = np.abs(float_maps[MARGIN]) < MAX_UNCERTAIN_MARGIN
        class_ids = float_maps[CLASS_ID, is_uncertain].astype(int)
        drifts = (int8_maps - float_maps)[MARGIN, is_uncertain]
        drift_sums += np.bincount(class_ids, drifts, class_count)
        cell_counts += np.bincount(class_ids, minlength=class_count)
    return drift_sums / np.maximum(cell_counts, 1)


def _calibrate_convolutions(
    graph: onnx.ModelProto, images: Sequence[np.ndarray]
) -> tuple[dict[str, QuantizedWeights], dict[str, InputRange]]:
    tensors = get_initializers(graph)
    # A convolution with its own bias is a head, whose logits need full precision.
    convolutions = {
        node.input[1]: node
        for node in graph.graph.node
        if node.op_type == "Conv"
        and node.input[1] in tensors
        and not node.input[-1].endswith(".bias")
    }
    rng = np.random.default_rng(0)
    moments = {name: np.zeros(()) for name in convolutions}
    extrema: dict[str, list[tuple[float, float]]] = {name: [] for name in convolutions}
    input_names = [node.input[0] for node in convolutions.values()]
    for values in iter_tensor_values(graph, input_names, images):
        for name, node in convolutions.items():
            features = values[node.input[0]]
            moments[name] = moments[name] + compute_input_moments(node, features, rng)
            extrema[name].append((features.min(), features.max()))

    weights, input_ranges = {}, {}
    for index, name in enumerate(convolutions):
        headroom = INPUT_HEADROOM if index == 0 else 1
        input_ranges[name] = InputRange(*(headroom * np.mean(extrema[name], axis=0)))
        kernels = to_array(tensors[name])
        is_depthwise = len(moments[name]) == len(kernels) > 1
        limit = MAX_WEIGHT if is_depthwise else MAX_NARROW_WEIGHT
        scales = np.abs(kernels).max((1, 2, 3), keepdims=True) / limit + np.float32(1e-12)
        rounded = round_with_error_compensation(kernels / scales, moments[name], limit)
        weights[name] = QuantizedWeights(rounded, scales.ravel(), 0)
    return weights, input_ranges
