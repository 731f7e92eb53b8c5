"""Building an engine from a model, on TensorRT 8.6, 10, 11 and TensorRT-RTX."""

import importlib
from typing import TYPE_CHECKING, Any

from marine_seg_ros.inference.backend import BackendError, BackendUnavailableError
from marine_seg_ros.inference.model_file import Model

if TYPE_CHECKING:
    import onnx

BUILD_RECIPE_VERSION = 2  # increment when the build or the validation of engines changes
WORKSPACE_BYTES = 1 << 30
_BUILDER_FLAGS = {"fp32": [], "fp16": ["FP16"], "int8": ["FP16", "INT8"]}


def import_tensorrt() -> Any:
    """Return the TensorRT module, or TensorRT-RTX if only that is installed."""
    for names in (["tensorrt"], ["tensorrt_rtx"], ["tensorrt_rtx_libs", "tensorrt_rtx_bindings"]):
        try:
            trt = [importlib.import_module(name) for name in names][-1]
        except (ImportError, OSError):
            continue
        if hasattr(trt, "Builder"):  # a package of type stubs has none
            return trt
    raise BackendUnavailableError("TensorRT is not installed; see docs/jetson.md")


def is_rtx(trt: Any) -> bool:
    return "rtx" in trt.__name__


def describe_tensorrt(trt: Any) -> str:
    return f"{'TensorRT-RTX' if is_rtx(trt) else 'TensorRT'} {trt.__version__}"


def list_engine_precisions(model: Model, precision: str) -> list[str]:
    """Return the precisions to try, in order, for the setting `precision`."""
    if precision == "bf16":
        raise BackendUnavailableError("the tensorrt backend has fp32, fp16 and int8, but no bf16")
    if precision != "auto":
        return [precision]
    return ["int8"] if model.info.quantized_from else ["fp16", "fp32"]


def build_engine(trt: Any, model: Model, precision: str, has_gpu: bool) -> bytes:
    """Return the serialized engine for `model` at its input size."""
    return build_graph_engine(
        trt, model.select_precision(precision).load_graph(), precision, has_gpu
    )


def build_graph_engine(trt: Any, graph: "onnx.ModelProto", precision: str, has_gpu: bool) -> bytes:
    """Return the serialized engine for `graph`, which is modified."""
    from marine_seg_ros.inference.graph.fp16_conversion import (
        convert_to_fp16,
        prevent_fp16_overflow,
    )
    from marine_seg_ros.inference.graph.signed_activations import convert_to_signed_activations

    # 8.6 and 10 take the precision as a builder flag. 11 and RTX take it from the graph's types.
    has_precision_flags = not is_rtx(trt) and hasattr(trt.BuilderFlag, "FP16")
    if precision != "fp32":
        prevent_fp16_overflow(graph)
    if precision == "int8":
        convert_to_signed_activations(graph)
    if precision == "fp16" and not has_precision_flags:
        convert_to_fp16(graph)

    creation_flag = trt.NetworkDefinitionCreationFlag
    network_flags = 0
    if trt.__version__.startswith("8."):
        network_flags = 1 << int(creation_flag.EXPLICIT_BATCH)
    elif not has_precision_flags and hasattr(creation_flag, "STRONGLY_TYPED"):
        network_flags = 1 << int(creation_flag.STRONGLY_TYPED)
    trt_logger = trt.Logger(trt.Logger.ERROR)
    builder = trt.Builder(trt_logger)
    network = builder.create_network(network_flags)
    parser = trt.OnnxParser(network, trt_logger)
    if not parser.parse(graph.SerializeToString()):
        errors = "; ".join(str(parser.get_error(index)) for index in range(parser.num_errors))
        raise BackendError(f"{describe_tensorrt(trt)} can't parse the model: {errors}")

    config = builder.create_builder_config()
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, WORKSPACE_BYTES)
    if has_gpu and is_rtx(trt):  # its portable engines exclude some GPUs, such as Turing
        config.num_compute_capabilities = 1
        config.set_compute_capability(trt.ComputeCapability.CURRENT, 0)
    if has_precision_flags:
        for flag_name in _BUILDER_FLAGS[precision]:
            config.set_flag(getattr(trt.BuilderFlag, flag_name))
    if precision == "fp32" and not is_rtx(trt):
        config.clear_flag(trt.BuilderFlag.TF32)  # on by default, with FP16's mantissa
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise BackendError(
            f"{describe_tensorrt(trt)} failed to build a {precision} engine; see its log above"
        )
    return bytes(plan)
