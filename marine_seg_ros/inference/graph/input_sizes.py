"""Graphs for several input sizes in one ONNX file, with one copy of the weights.

The main graph has the default size, so any ONNX runtime can run the file. Each further size is a
local function `WxH` that the main graph never calls, whose inputs are the image and initializers.
"""

import hashlib
from collections.abc import Sequence

import onnx
from onnx import helper

from marine_seg_ros.inference.graph.editing import remove_unused_tensors, replace_nodes
from marine_seg_ros.perception.resizing import Size

FUNCTION_DOMAIN = "marine_seg.input_size"
_FIRST_IR_VERSION_WITH_FUNCTIONS = 8


def list_input_sizes(model: onnx.ModelProto) -> list[Size]:
    """Return each (width, height), the main graph's first."""
    shape = [dimension.dim_value for dimension in _get_dimensions(model.graph.input[0])]
    if len(shape) != 4 or shape[::3] != [1, 3] or min(shape) < 1:
        raise ValueError(f"its input has shape {shape}; expected [1, height, width, 3]")
    return [(shape[2], shape[1]), *_get_size_functions(model)]


def merge_input_sizes(models: Sequence[onnx.ModelProto]) -> onnx.ModelProto:
    """Add the single-size graphs `models[1:]` to `models[0]`, and return it."""
    merged, *others = models
    names_by_content = {_hash_tensor(tensor): tensor.name for tensor in merged.graph.initializer}
    for model in others:
        function_name = "{}x{}".format(*list_input_sizes(model)[0])
        merged_names = {}
        for tensor in model.graph.initializer:
            if (content := _hash_tensor(tensor)) not in names_by_content:
                merged.graph.initializer.append(tensor)
                names_by_content[content] = f"{tensor.name}@{function_name}"
                merged.graph.initializer[-1].name = names_by_content[content]
            merged_names[tensor.name] = names_by_content[content]
        for node in model.graph.node:
            node.input[:] = [merged_names.get(name, name) for name in node.input]
        function = helper.make_function(
            FUNCTION_DOMAIN,
            function_name,
            [model.graph.input[0].name, *dict.fromkeys(merged_names.values())],
            [model.graph.output[0].name],
            list(model.graph.node),
            list(model.opset_import),
        )
        merged.functions.append(function)
        merged.ir_version = max(merged.ir_version, _FIRST_IR_VERSION_WITH_FUNCTIONS)
    return merged


def select_input_size(model: onnx.ModelProto, size: Size) -> None:
    """Reduce `model` to the graph for `size`, which must be one of `list_input_sizes`."""
    if not (functions := _get_size_functions(model)):
        return
    if size in functions:
        replace_nodes(model, functions[size].node)
        _, height, width, _ = _get_dimensions(model.graph.input[0])
        width.dim_value, height.dim_value = size
        for index, dimension in enumerate(_get_dimensions(model.graph.output[0])[2:]):
            dimension.dim_param = ("rows", "columns")[index]  # the runtime infers them
        del model.graph.value_info[:]
    del model.functions[:]
    remove_unused_tensors(model)


def _get_size_functions(model: onnx.ModelProto) -> dict[Size, onnx.FunctionProto]:
    functions = {}
    for function in model.functions:
        if function.domain == FUNCTION_DOMAIN:
            width, height = map(int, function.name.split("x"))
            functions[width, height] = function
    return functions


def _get_dimensions(value: onnx.ValueInfoProto) -> Sequence[onnx.TensorShapeProto.Dimension]:
    return value.type.tensor_type.shape.dim


def _hash_tensor(tensor: onnx.TensorProto) -> tuple[object, ...]:
    return tensor.data_type, *tensor.dims, hashlib.sha256(tensor.raw_data).digest()
