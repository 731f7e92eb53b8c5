from dataclasses import replace

import numpy as np
from onnx import TensorProto
from onnx.numpy_helper import to_array

from marine_seg_ros.inference.graph.signed_activations import convert_to_signed_activations
from marine_seg_ros.inference.model_file import load_model
from marine_seg_ros.inference.openvino_backend import OpenVinoBackend
from marine_seg_ros.inference.tensorrt.engine_validation import validate_engine


def test_convert_to_signed_activations_passes_engine_validation():
    model = load_model("multnet-rt")
    int8_model = model.load_int8()
    graph = int8_model.load_graph()
    convert_to_signed_activations(graph)
    assert TensorProto.UINT8 not in {tensor.data_type for tensor in graph.graph.initializer}
    signed_model = replace(int8_model, file_content=graph.SerializeToString())
    assert validate_engine(OpenVinoBackend(signed_model, "int8", use_cache=False), model) > 0.99


def test_default_int8_weights_cannot_saturate_16_bit_sums():
    model = load_model("multnet-rt").load_int8()
    tensors = map(to_array, model.load_graph().graph.initializer)
    kernels = [t for t in tensors if t.dtype == np.int8 and t.ndim == 4 and t.shape[1] > 1]
    largest_weight = max(np.abs(kernel.astype(int)).max() for kernel in kernels)
    assert model.info.narrow_weights and 2 * 255 * largest_weight < 1 << 15
