"""Running INT8 matrix products as 1x1 convolutions."""

from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.numpy_helper import to_array

from marine_seg_ros.inference.graph.editing import (
    add_initializer,
    get_initializers,
    remove_unused_tensors,
    replace_nodes,
)


def convert_int8_matmuls(model: onnx.ModelProto) -> None:
    """Replace each quantized MatMul, with the Add of its bias, by an equivalent Conv.

    On AVX2, OpenVINO's INT8 MatMul is no faster than FP32, and its INT8 Conv is twice as fast.
    """
    tensors = get_initializers(model)
    producers = {name: node for node in model.graph.node for name in node.output}
    nodes = []
    for node in model.graph.node:
        # The exporter writes a linear layer as Add(bias, MatMul(input, weights)).
        has_bias = node.op_type == "Add" and node.input[0] in tensors
        matmul = producers.get(node.input[1]) if has_bias else None
        if matmul is None or matmul.op_type != "MatMul":
            nodes.append(node)
            continue
        dequantizers = [producers.get(name, matmul) for name in matmul.input]
        if any(dequantizer.op_type != "DequantizeLinear" for dequantizer in dequantizers):
            nodes.append(node)
            continue
        input_dequantizer, weight_dequantizer = dequantizers
        quantizer = producers[input_dequantizer.input[0]]
        weights = to_array(tensors[weight_dequantizer.input[0]])
        nodes += _create_convolution(model, node, quantizer, weight_dequantizer, weights)
    replace_nodes(model, nodes)
    remove_unused_tensors(model)


def _create_convolution(
    model: onnx.ModelProto,
    bias_add: onnx.NodeProto,
    quantizer: onnx.NodeProto,
    weight_dequantizer: onnx.NodeProto,
    weights: np.ndarray,
) -> list[onnx.NodeProto]:
    """`weights` has shape (in_channels, out_channels). The transposes cost nothing at run time."""
    nodes: list[onnx.NodeProto] = []
    prefix = bias_add.output[0]

    def add_node(operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{prefix}/{len(nodes)}"
        nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    source, *parameters = quantizer.input
    in_channels, out_channels = weights.shape
    row_shape = add_initializer(model, f"{prefix}/shape", np.array([1, 1, -1, in_channels]))
    channels = add_initializer(model, f"{prefix}/channels", np.array([out_channels]))
    kernels = add_initializer(model, f"{prefix}/kernels", weights.T[:, :, None, None])
    kernels = add_node("DequantizeLinear", kernels, *weight_dequantizer.input[1:], axis=0)
    features = add_node("Transpose", add_node("Reshape", source, row_shape), perm=[0, 3, 1, 2])
    features = add_node("QuantizeLinear", features, *parameters)
    features = add_node("DequantizeLinear", features, *parameters)
    features = add_node("Conv", features, kernels, bias_add.input[0])
    features = add_node("Transpose", features, perm=[0, 2, 3, 1])
    output_shape = add_node("Concat", add_node("Shape", source, end=-1), channels, axis=0)
    return [*nodes, helper.make_node("Reshape", [features, output_shape], bias_add.output)]
