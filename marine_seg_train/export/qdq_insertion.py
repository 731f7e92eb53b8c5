"""Inserting QuantizeLinear and DequantizeLinear nodes, which both backends run in INT8."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper

from marine_seg_ros.inference.graph.editing import (
    add_initializer,
    remove_unused_tensors,
    replace_nodes,
)

# Without VNNI, a CPU adds pairs of products in 16 bits, which larger weights would saturate.
MAX_NARROW_WEIGHT, MAX_WEIGHT = 64, 127


class QuantizedWeights(NamedTuple):
    values: np.ndarray  # int8
    scales: np.ndarray  # float32, one for each index of `axis`
    axis: int


class InputRange(NamedTuple):
    minimum: float
    maximum: float
    channel_gains: np.ndarray | None = None  # applied to the last axis before quantization


def quantize_graph(
    graph: onnx.ModelProto,
    weights: Mapping[str, QuantizedWeights],
    input_ranges: Mapping[str, InputRange],
    name_prefix: str,
) -> None:
    """Quantize the initializers `weights`, and the inputs of the layers in `input_ranges`.

    Both mappings are keyed by the name of a layer's weight tensor, which is the same at every
    input size. The INT8 tensors are named `name_prefix` + that name.
    """
    nodes = []
    for tensor in list(graph.graph.initializer):
        if (name := tensor.name) in weights:
            values, scales, axis = weights[name]
            graph.graph.initializer.remove(tensor)
            inputs = [
                add_initializer(graph, f"{name_prefix}{name}", values),
                add_initializer(graph, f"{name_prefix}{name}:scale", scales),
            ]
            if name in input_ranges:
                zero_points = np.zeros(len(scales), np.int8)
                inputs.append(add_initializer(graph, f"{name_prefix}{name}:zero", zero_points))
            nodes.append(helper.make_node("DequantizeLinear", inputs, [name], axis=axis))
    quantized_names = set()
    for node in graph.graph.node:
        if node.op_type in ("Conv", "MatMul") and node.input[1] in input_ranges:
            if node.input[0] not in quantized_names:
                quantized_names.add(node.input[0])
                nodes += _create_input_nodes(graph, node.input[0], input_ranges[node.input[1]])
            node.input[0] += ":dequantized"
        nodes.append(node)
    replace_nodes(graph, nodes)
    remove_unused_tensors(graph)


def _create_input_nodes(
    graph: onnx.ModelProto, name: str, input_range: InputRange
) -> list[onnx.NodeProto]:
    """uint8 is faster than int8 on a CPU. The TensorRT builder converts it to symmetric int8."""
    minimum, maximum, channel_gains = input_range
    nodes, source_name = [], name
    if channel_gains is not None:
        source_name, gains_name = f"{name}:scaled", f"{name}:gains"
        add_initializer(graph, gains_name, channel_gains)
        nodes.append(helper.make_node("Mul", [name, gains_name], [source_name]))
    minimum, maximum = min(minimum, 0), max(maximum, 1e-6)
    scale = (maximum - minimum) / 255
    zero_point = np.array(round(-minimum / scale), np.uint8)
    parameters = [
        add_initializer(graph, f"{name}:scale", np.array(scale, np.float32)),
        add_initializer(graph, f"{name}:zero", zero_point),
    ]
    quantized_name = f"{name}:quantized"
    return [
        *nodes,
        helper.make_node("QuantizeLinear", [source_name, *parameters], [quantized_name]),
        helper.make_node(
            "DequantizeLinear", [quantized_name, *parameters], [f"{name}:dequantized"]
        ),
    ]
