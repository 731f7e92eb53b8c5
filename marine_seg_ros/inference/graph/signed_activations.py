"""Converting unsigned 8-bit activations, which CPUs run faster, to the signed ones of TensorRT."""

import numpy as np
import onnx
from onnx import numpy_helper

from marine_seg_ros.inference.graph.editing import (
    add_initializer,
    get_initializers,
    remove_unused_tensors,
)


def convert_to_signed_activations(model: onnx.ModelProto) -> None:
    """Replace each uint8 quantization by a symmetric int8 one that covers the same range."""
    tensors = get_initializers(model)
    for node in model.graph.node:
        if node.op_type not in ("QuantizeLinear", "DequantizeLinear") or len(node.input) < 3:
            continue
        scale, zero_point = (numpy_helper.to_array(tensors[name]) for name in node.input[1:])
        if zero_point.dtype == np.uint8:
            step_count = max(int(zero_point) - 1, 255 - int(zero_point))
            signed_scale = np.array(scale * step_count / 127, np.float32)
            node.input[1] = add_initializer(model, f"{node.output[0]}/scale", signed_scale)
            node.input[2] = add_initializer(model, f"{node.output[0]}/zero", np.zeros((), np.int8))
    remove_unused_tensors(model)
