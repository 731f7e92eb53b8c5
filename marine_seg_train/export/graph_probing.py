"""Reading the intermediate tensors of a graph."""

from collections.abc import Iterable, Iterator

import numpy as np
import onnx

from marine_seg_ros.inference.openvino_backend import core


def iter_tensor_values(
    graph: onnx.ModelProto, tensor_names: Iterable[str], images: Iterable[np.ndarray]
) -> Iterator[dict[str, np.ndarray]]:
    """Run `graph` in FP32 on each image, and yield the named tensors.

    The arrays are valid until the next iteration.
    """
    names = list(dict.fromkeys(tensor_names))
    probe = onnx.ModelProto()
    probe.CopyFrom(graph)
    del probe.graph.output[:]
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    config = {"INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
    compiled_model = core.compile_model(core.read_model(probe.SerializeToString()), "CPU", config)
    request = compiled_model.create_infer_request()
    for image in images:
        outputs = request.infer(image[None], share_outputs=True)
        yield dict(zip(names, outputs.to_tuple(), strict=True))
