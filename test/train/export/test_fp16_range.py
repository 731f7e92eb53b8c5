import cv2
import numpy as np
import pytest
from helpers.support import DATA, ROOT
from onnx import TensorProto, helper

from marine_seg_ros.inference.graph.fp16_conversion import prevent_fp16_overflow
from marine_seg_ros.inference.model_file import load_model
from marine_seg_ros.inference.tensorrt.engine_validation import (
    create_extreme_images,
    load_validation_images,
)
from marine_seg_train.export.fp16_range import MAX_SAFE_VALUE, measure_value_ranges


@pytest.mark.parametrize("path", sorted(ROOT.glob("models/*.onnx*")), ids=lambda path: path.name)
def test_shipped_graphs_stay_below_half_of_the_fp16_range(path):
    model = load_model(path)
    real_images = [cv2.imread(str(item)) for item in sorted(DATA.glob("seabed/images/*"))[:1]]
    for variant in model.info.variants:
        size = variant.input_size
        images = [*create_extreme_images(size), load_validation_images(size)[0]]
        images += [cv2.resize(image, size) for image in real_images]
        graph = model.select_size(size).load_graph()
        if model.format_version < 3:  # as both backends do before they run such a file in FP16
            prevent_fp16_overflow(graph)
        maxima = measure_value_ranges(graph, images)
        assert len(maxima) > 100
        assert {name: value for name, value in maxima.items() if not value < MAX_SAFE_VALUE} == {}


def test_measure_value_ranges_includes_the_sum_inside_a_mean():
    nodes = [
        helper.make_node("Cast", ["image"], ["pixels"], to=TensorProto.FLOAT),
        helper.make_node("ReduceMean", ["pixels"], ["maps"], axes=[1, 2, 3]),
    ]
    inputs = [helper.make_tensor_value_info("image", TensorProto.UINT8, (1, 72, 96, 3))]
    outputs = [helper.make_tensor_value_info("maps", TensorProto.FLOAT, (1, 1, 1, 1))]
    graph = helper.make_model(
        helper.make_graph(nodes, "mean", inputs, outputs),
        opset_imports=[helper.make_opsetid("", 17)],
    )
    images = [np.full((72, 96, 3), 255, np.uint8)]
    assert measure_value_ranges(graph, images)["maps:sum"] == 72 * 96 * 3 * 255
    prevent_fp16_overflow(graph)
    assert max(measure_value_ranges(graph, images).values()) == 255
