"""Exporting weights to the vehicle's model file, checked against PyTorch."""

import io
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn

from marine_seg_ros.errors import UserError
from marine_seg_ros.inference.agreement import MIN_AGREEMENT, compute_agreement
from marine_seg_ros.inference.graph.fp16_conversion import prevent_fp16_overflow
from marine_seg_ros.inference.graph.input_sizes import merge_input_sizes
from marine_seg_ros.inference.model_file import (
    INPUT,
    OUTPUT,
    Model,
    format_size,
    load_model,
    serialize_model,
)
from marine_seg_ros.inference.openvino_backend import OpenVinoBackend
from marine_seg_ros.perception.resizing import Size, resize_image
from marine_seg_ros.perception.segmentation.output_maps import MARGIN
from marine_seg_ros.utils.files import write_atomically
from marine_seg_train.networks.inference_wrapper import InferenceWrapper, run_network
from marine_seg_train.networks.weights_file import MODEL_FILE, TrainedModel

OPSET = 17  # the newest that TensorRT 8.6 takes
RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE = 0.01, 0.02


def export_onnx(trained: TrainedModel, path: Path, image: np.ndarray) -> float:
    """Write every input size to one file, if each agrees with PyTorch on `image`.

    Returns:
        The lowest fraction of cells with PyTorch's class.
    """
    sizes = [variant.input_size for variant in trained.info.variants]
    images = {size: resize_image(image, size) for size in sizes}
    graph = merge_input_sizes([_trace_network(trained.network, item) for item in images.values()])
    agreements = []
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(serialize_model(graph, trained.info))
        model = load_model(temporary_path)
        for size, resized_image in images.items():
            maps = OpenVinoBackend(model.select_size(size), "fp32", use_cache=False)(resized_image)
            expected_maps = run_network(trained.network, resized_image)
            agreements.append(compute_agreement(maps, expected_maps))
            if agreements[-1] < MIN_AGREEMENT or not np.allclose(
                maps[MARGIN:], expected_maps[MARGIN:], RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE
            ):
                raise UserError(
                    f"the exported graph disagrees with PyTorch at {format_size(size)}; "
                    f"{path} was not written"
                )
    return min(agreements)


def compile_network(trained: TrainedModel, input_size: Size) -> OpenVinoBackend:
    """Return the network on the CPU runtime, in FP32. It is about twice as fast as PyTorch."""
    graph = _trace_network(trained.network, np.zeros((*input_size[::-1], 3), np.uint8))
    info = replace(trained.info, input_size=input_size, other_sizes=())
    model = Model(Path(MODEL_FILE), graph.SerializeToString(), "", info)
    return OpenVinoBackend(model, "fp32", use_cache=False)


def _trace_network(network: nn.Module, image: np.ndarray) -> onnx.ModelProto:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        # The TorchScript exporter is deprecated, but its successor starts at opset 18.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            InferenceWrapper(network).eval(),
            (torch.tensor(image[None]),),
            buffer,  # type: ignore[arg-type]
            input_names=[INPUT],
            output_names=[OUTPUT],
            opset_version=OPSET,
            dynamo=False,
        )
    graph = onnx.load_from_string(buffer.getvalue())
    prevent_fp16_overflow(graph)
    return graph
