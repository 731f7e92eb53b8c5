"""Making a graph safe for FP16 arithmetic, and converting its tensors to FP16."""

import math

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from marine_seg_ros.inference.graph.editing import add_initializer, replace_nodes, set_tensor_values

FP16_MAX = float(np.finfo(np.float16).max)
MAX_SUMMED_PIXELS = int(FP16_MAX / 2 / 255)
LAYER_NORM_INPUT_SCALE = np.array(1 / 16, np.float32)  # a power of two changes no FP32 result


def prevent_fp16_overflow(model: onnx.ModelProto) -> None:
    """Rewrite the reductions whose sums can exceed FP16. A second call changes nothing."""
    _split_large_means(model)
    _scale_layer_norm_inputs(model)


def _scale_layer_norm_inputs(model: onnx.ModelProto) -> None:
    """The sums of squares in MulTNet's transformer reach 350,000; LayerNorm is scale-invariant.

    DINOv2's are left alone: its sums are small, and scaling would make its squares subnormal.
    """
    nodes = []
    for node in model.graph.node:
        is_target = node.op_type == "LayerNormalization" and "transformer" in node.name
        if is_target and node.input[0] != (scaled_name := f"{node.output[0]}/scaled_input"):
            scale = add_initializer(model, f"{scaled_name}/scale", LAYER_NORM_INPUT_SCALE)
            nodes.append(helper.make_node("Mul", [node.input[0], scale], [scaled_name]))
            node.input[0] = scaled_name
            for attribute in node.attribute:
                if attribute.name == "epsilon":
                    attribute.f *= float(LAYER_NORM_INPUT_SCALE) ** 2
        nodes.append(node)
    replace_nodes(model, nodes)


def _split_large_means(model: onnx.ModelProto) -> None:
    """Compute each mean of over `MAX_SUMMED_PIXELS` values in two scaled stages.

    Model files of formats 1 and 2 average a whole image in one ReduceMean, whose sum overflows.
    """
    inferred = onnx.shape_inference.infer_shapes(model, data_prop=True).graph.value_info
    shapes = {
        value.name: [dimension.dim_value for dimension in value.type.tensor_type.shape.dim]
        for value in inferred
    }
    nodes: list[onnx.NodeProto] = []
    for node in model.graph.node:
        is_mean = node.op_type in ("ReduceMean", "GlobalAveragePool")
        nodes += _split_mean(model, node, shapes.get(node.input[0], [])) if is_mean else [node]
    replace_nodes(model, nodes)


def _split_mean(
    model: onnx.ModelProto, node: onnx.NodeProto, shape: list[int]
) -> list[onnx.NodeProto]:
    """Return the nodes that replace `node`. In `shape`, 0 is an unknown dimension."""
    attributes = {item.name: helper.get_attribute_value(item) for item in node.attribute}
    default_axes = range(2 if node.op_type == "GlobalAveragePool" else 0, len(shape))
    axes = sorted(axis % len(shape) for axis in attributes.get("axes", default_axes) if shape)
    kept_count = len(shape) - len(axes)
    value_count = math.prod(shape[kept_count:])
    if axes != list(range(kept_count, len(shape))) or value_count <= MAX_SUMMED_PIXELS:
        return [node]
    row_count = max(n for n in range(1, math.isqrt(value_count) + 1) if value_count % n == 0)
    column_count = value_count // row_count
    # Scaling first bounds each partial sum by the largest value. It also keeps a runtime from
    # merging the two reductions into one.
    column_scale, row_scale = (2.0 ** -(n - 1).bit_length() for n in (column_count, row_count))
    steps: list[tuple[str, np.ndarray]] = [
        ("Reshape", np.array([0] * kept_count + [row_count, column_count], np.int64)),
        ("Mul", np.array(column_scale, np.float32)),
        ("ReduceSum", np.array([-1], np.int64)),
        ("Mul", np.array(row_scale, np.float32)),
        ("ReduceSum", np.array([-2], np.int64)),
        ("Mul", np.array(1 / (column_scale * row_scale * value_count), np.float32)),
        (
            "Reshape",
            np.array([0] * kept_count + [1] * len(axes) * attributes.get("keepdims", 1), np.int64),
        ),
    ]
    names = [node.input[0], *(f"{node.output[0]}/{i}" for i in range(1, len(steps))), *node.output]
    return [
        helper.make_node(
            operator, [source, add_initializer(model, f"{output}/operand", operand)], [output]
        )
        for (operator, operand), source, output in zip(steps, names, names[1:], strict=False)
    ]


def convert_to_fp16(model: onnx.ModelProto) -> None:
    """Change float32 tensors to float16. The input and the output keep their types."""
    graph = model.graph
    # Resize takes its scales in float32 only. The exporter shares equal constants by Identity.
    scales = {name for node in graph.node if node.op_type == "Resize" for name in node.input[2:3]}
    for node in reversed(graph.node):
        if node.op_type == "Identity" and node.output[0] in scales:
            scales.add(node.input[0])
    tensors = [tensor for tensor in graph.initializer if tensor.name not in scales]
    for node in graph.node:
        for attribute in node.attribute:
            if (node.op_type, attribute.name, attribute.i) == ("Cast", "to", TensorProto.FLOAT):
                attribute.i = TensorProto.FLOAT16
            elif attribute.HasField("t") and node.output[0] not in scales:
                tensors.append(attribute.t)
    for tensor in tensors:
        if tensor.data_type == TensorProto.FLOAT:
            values = np.clip(numpy_helper.to_array(tensor), -FP16_MAX, FP16_MAX)
            set_tensor_values(tensor, np.asarray(values, np.float16))
    output_name = graph.output[0].name
    producer = next(node for node in graph.node if output_name in node.output)
    producer.output[0] = f"{output_name}_fp16"
    graph.node.append(
        helper.make_node("Cast", producer.output, [output_name], to=TensorProto.FLOAT)
    )
    del graph.value_info[:]
