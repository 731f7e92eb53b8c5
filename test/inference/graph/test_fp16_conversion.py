from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator

from marine_seg_ros.inference.agreement import compute_agreement
from marine_seg_ros.inference.graph.fp16_conversion import convert_to_fp16, prevent_fp16_overflow
from marine_seg_ros.inference.model_file import load_model
from marine_seg_ros.inference.openvino_backend import OpenVinoBackend
from marine_seg_ros.inference.tensorrt.engine_validation import load_validation_images


@pytest.mark.parametrize(
    ("shape", "operator", "attributes"),
    [
        ((1, 3, 6912), "ReduceMean", {"axes": [2]}),  # as in model formats 1 and 2
        ((1, 3, 19200), "ReduceMean", {"axes": [1, 2]}),
        ((1, 2, 31, 37), "ReduceMean", {"axes": [-2, -1], "keepdims": 0}),
        ((1, 2, 48, 64), "GlobalAveragePool", {}),
    ],
)
def test_prevent_fp16_overflow_gives_the_mean_in_fp16(shape, operator, attributes):
    nodes = [
        helper.make_node("Cast", ["image"], ["pixels"], to=TensorProto.FLOAT),
        helper.make_node(operator, ["pixels"], ["maps"], **attributes),
    ]
    inputs = [helper.make_tensor_value_info("image", TensorProto.UINT8, shape)]
    outputs = [helper.make_tensor_value_info("maps", TensorProto.FLOAT, None)]
    graph = helper.make_model(
        helper.make_graph(nodes, "mean", inputs, outputs),
        opset_imports=[helper.make_opsetid("", 17)],
    )
    feeds = {"image": np.random.default_rng(0).integers(200, 256, shape, np.uint8)}
    (expected,) = ReferenceEvaluator(graph).run(None, feeds)
    prevent_fp16_overflow(graph)
    convert_to_fp16(graph)
    assert operator not in {node.op_type for node in graph.graph.node}
    (means,) = ReferenceEvaluator(graph).run(None, feeds)
    assert means.shape == expected.shape and np.allclose(means, expected, 0.003)


def test_convert_to_fp16_keeps_the_output_of_the_default_model():
    model = load_model("multnet-rt")
    graph = model.load_graph()
    float_byte_count = graph.ByteSize()
    convert_to_fp16(graph)
    onnx.checker.check_model(graph, full_check=True)
    assert graph.ByteSize() < 0.55 * float_byte_count
    converted_model = replace(model, file_content=graph.SerializeToString())
    image = load_validation_images(model.info.input_size)[0]
    maps = OpenVinoBackend(converted_model, "fp32", use_cache=False)(image)
    assert maps.dtype == np.float32
    assert compute_agreement(maps, OpenVinoBackend(model, "fp32")(image)) > 0.998
