"""Measuring how close the intermediate values of a graph come to the FP16 limit."""

from collections.abc import Iterable

import numpy as np
import onnx
from onnx import TensorProto, helper

from marine_seg_ros.inference.graph.editing import add_initializer
from marine_seg_ros.inference.graph.fp16_conversion import FP16_MAX
from marine_seg_train.export.graph_probing import iter_tensor_values

MAX_SAFE_VALUE = FP16_MAX / 2


def measure_value_ranges(graph: onnx.ModelProto, images: Iterable[np.ndarray]) -> dict[str, float]:
    """Return the largest magnitude of each float tensor of `graph` on `images`, in FP32.

    For a reduction with output NAME, `NAME:sum` is the sum of magnitudes that it accumulates,
    which bounds every partial sum. For a LayerNormalization, `NAME:sum_of_squares` is added too.
    """
    probe = onnx.shape_inference.infer_shapes(graph)
    float_names = {
        value.name
        for value in probe.graph.value_info
        if value.type.tensor_type.elem_type == TensorProto.FLOAT
    }
    last_axis = add_initializer(probe, "probe:last_axis", np.array([-1], np.int64))
    measured_names, nodes = [], []
    for node in probe.graph.node:
        if node.op_type in ("Constant", "Identity", "Reshape", "Transpose"):  # no new values
            continue
        name = node.output[0]
        measured_names += [output for output in node.output if output in float_names]
        if node.op_type in ("ReduceMean", "ReduceSum", "GlobalAveragePool", "LayerNormalization"):
            axes = [_get_axes_name(probe, node) if node.op_type[0] != "L" else last_axis]
            nodes.append(helper.make_node("Abs", node.input[:1], [f"{name}:terms"]))
            nodes.append(helper.make_node("ReduceSum", [f"{name}:terms", *axes], [f"{name}:sum"]))
            measured_names.append(f"{name}:sum")
        if node.op_type == "LayerNormalization":
            measured_names.append(f"{name}:sum_of_squares")
            nodes.append(
                helper.make_node("ReduceSumSquare", node.input[:1], measured_names[-1:], axes=[-1])
            )
    for name in measured_names:
        nodes.append(helper.make_node("Abs", [name], [f"{name}:abs"]))
        nodes.append(helper.make_node("ReduceMax", [f"{name}:abs"], [f"{name}:max"], keepdims=0))
    probe.graph.node.extend(nodes)
    maxima = np.zeros(len(measured_names))
    for values in iter_tensor_values(probe, (f"{name}:max" for name in measured_names), images):
        maxima = np.maximum(maxima, [value.item() for value in values.values()])
    return dict(zip(measured_names, maxima.tolist(), strict=True))


def _get_axes_name(graph: onnx.ModelProto, node: onnx.NodeProto) -> str:
    """Return the name of a tensor with the axes that `node` reduces, or "" for all axes."""
    if len(node.input) > 1:
        return node.input[1]
    axes = next((item.ints for item in node.attribute if item.name == "axes"), None)
    if node.op_type == "GlobalAveragePool":
        axes = [2, 3]
    return (
        add_initializer(graph, f"{node.output[0]}:axes", np.array(axes, np.int64)) if axes else ""
    )
