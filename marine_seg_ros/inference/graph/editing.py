"""Primitives for editing an ONNX graph."""

from collections.abc import Iterable

import numpy as np
import onnx
from onnx import numpy_helper


def add_initializer(model: onnx.ModelProto, name: str, values: np.ndarray) -> str:
    model.graph.initializer.append(numpy_helper.from_array(values, name))
    return name


def get_initializers(model: onnx.ModelProto) -> dict[str, onnx.TensorProto]:
    return {tensor.name: tensor for tensor in model.graph.initializer}


def set_tensor_values(tensor: onnx.TensorProto, values: np.ndarray) -> None:
    tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))


def replace_nodes(model: onnx.ModelProto, nodes: Iterable[onnx.NodeProto]) -> None:
    """Replace the node list. `nodes` may refer to the current nodes."""
    copies = onnx.GraphProto(node=nodes).node
    del model.graph.node[:]
    model.graph.node.extend(copies)


def remove_unused_tensors(model: onnx.ModelProto) -> None:
    """Remove the nodes and initializers that no output depends on."""
    graph = model.graph
    used_names = {output.name for output in graph.output}
    for index in reversed(range(len(graph.node))):
        if used_names.isdisjoint(graph.node[index].output):
            del graph.node[index]
        else:
            used_names.update(graph.node[index].input)
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in used_names:
            del graph.initializer[index]
