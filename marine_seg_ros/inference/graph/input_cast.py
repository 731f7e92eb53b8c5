"""Deferring the cast of the input image to float."""

import onnx
from onnx import helper

from marine_seg_ros.inference.graph.editing import remove_unused_tensors, replace_nodes

_DATA_MOVEMENT_OPERATORS = ("Reshape", "Split")


def defer_input_cast(model: onnx.ModelProto) -> None:
    """Reshape and split the image as uint8, so that OpenVINO fuses each cast into its consumer.

    Results don't change. Model files cast first, because TensorRT accepts no other order.
    """
    image_name = model.graph.input[0].name
    uint8_names: dict[str, str] = {}  # by the name of the equal float tensor
    nodes, float_type = [], onnx.TensorProto.FLOAT
    for node in model.graph.node:
        if node.op_type == "Cast" and node.input[0] == image_name:
            uint8_names[node.output[0]] = image_name
            float_type = helper.get_node_attr_value(node, "to")
        if node.op_type not in _DATA_MOVEMENT_OPERATORS or node.input[0] not in uint8_names:
            nodes.append(node)
            continue
        float_names = list(node.output)
        uint8_names |= {name: f"{name}/uint8" for name in float_names}
        node.input[0] = uint8_names[node.input[0]]
        node.output[:] = [uint8_names[name] for name in float_names]
        nodes.append(node)
        for name in float_names:
            nodes.append(helper.make_node("Cast", [uint8_names[name]], [name], to=float_type))
    replace_nodes(model, nodes)
    remove_unused_tensors(model)
