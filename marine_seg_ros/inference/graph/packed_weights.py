"""Unpacking the weights of a packed model.

Decompressed, a packed file is valid ONNX. Each large weight tensor is INT8, named `packed:NAME`,
and followed by a DequantizeLinear node. In a file with `embedded_int8`, the layers that can run in
INT8 also have a QuantizeLinear and a DequantizeLinear node on their input.
"""

import numpy as np
import onnx
from onnx import numpy_helper

from marine_seg_ros.inference.graph.editing import (
    get_initializers,
    remove_unused_tensors,
    replace_nodes,
)

PACKED_PREFIX = "packed:"  # stored in model files


def restore_float_weights(model: onnx.ModelProto, keep_int8_layers: bool = False) -> None:
    """Convert packed weights to float32; a runtime would otherwise dequantize them per frame.

    Args:
        keep_int8_layers: Whether the layers with a quantized input stay quantized. If False,
            the quantization of their inputs is removed.
    """
    nodes, tensors = list(model.graph.node), get_initializers(model)
    dequantizers = [node for node in nodes if node.op_type == "DequantizeLinear"]
    packed_nodes = [node for node in dequantizers if node.input[0].startswith(PACKED_PREFIX)]
    if not packed_nodes:
        return
    sources = {node.output[0]: node.input[0] for node in nodes if node.op_type == "QuantizeLinear"}
    float_inputs = {
        node.output[0]: sources[node.input[0]] for node in dequantizers if node.input[0] in sources
    }
    int8_weight_names = set()
    for node in nodes:
        if node.input and node.input[0] in float_inputs:
            if keep_int8_layers:
                int8_weight_names.add(node.input[1])
            else:
                node.input[0] = float_inputs[node.input[0]]
    restored_names = set()
    for node in packed_nodes:
        if node.output[0] not in int8_weight_names:
            quantized, scale = (numpy_helper.to_array(tensors[name]) for name in node.input[:2])
            axis = node.attribute[0].i
            weights: np.ndarray = (quantized.swapaxes(axis, -1) * scale).swapaxes(axis, -1)
            tensors[node.input[0]].CopyFrom(numpy_helper.from_array(weights, node.output[0]))
            restored_names.add(node.output[0])
    replace_nodes(model, [node for node in nodes if node.output[0] not in restored_names])
    remove_unused_tensors(model)
