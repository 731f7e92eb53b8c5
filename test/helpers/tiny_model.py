"""A one-layer model file with two input sizes, which compiles in milliseconds."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from marine_seg_ros.inference.graph.input_sizes import merge_input_sizes
from marine_seg_ros.inference.model_file import InputVariant, ModelInfo, load_model, serialize_model
from marine_seg_ros.perception.segmentation.score_calibration import ScoreCalibration

CPU_SIZE, GPU_SIZE = (32, 24), (64, 48)


def create_tiny_graph(size):
    width, height = size
    kernels = np.random.default_rng(0).normal(0, 0.01, (5, 3, 4, 4)).astype(np.float32)
    kernels[0] = 0
    tensors = {
        "kernels": kernels,
        "bias": np.array([1, 0, 0, 0, 0], np.float32),
        "shape": np.array([1, 5, height // 4, width // 4]),
    }
    nodes = [
        helper.make_node("Cast", ["image"], ["pixels"], to=TensorProto.FLOAT),
        helper.make_node("Transpose", ["pixels"], ["planes"], perm=[0, 3, 1, 2]),
        helper.make_node("Conv", ["planes", "kernels", "bias"], ["features"], strides=[4, 4]),
        helper.make_node("Reshape", ["features", "shape"], ["maps"]),
    ]
    graph = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info("image", TensorProto.UINT8, (1, height, width, 3))],
        [helper.make_tensor_value_info("maps", TensorProto.FLOAT, tensors["shape"].tolist())],
        [numpy_helper.from_array(values, name) for name, values in tensors.items()],
    )
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def create_tiny_info(**fields):
    cpu_calibration = ScoreCalibration.create_default(2)
    gpu_calibration = ScoreCalibration(**vars(cpu_calibration) | {"threshold": 0.75})
    other_sizes = (InputVariant(GPU_SIZE, gpu_calibration),)
    classes = "background", "sea_urchin"
    return ModelInfo("tiny", classes, CPU_SIZE, cpu_calibration, other_sizes=other_sizes, **fields)


def write_tiny_model(path, **fields):
    graph = merge_input_sizes([create_tiny_graph(size) for size in (CPU_SIZE, GPU_SIZE)])
    path.write_bytes(serialize_model(graph, create_tiny_info(**fields)))
    return load_model(path)


def create_image(size):
    return np.random.default_rng(0).integers(0, 256, (size[1], size[0], 3), np.uint8)
