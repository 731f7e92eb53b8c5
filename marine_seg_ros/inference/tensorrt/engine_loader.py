"""Obtaining a validated engine, from the cache or by building it."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np

from marine_seg_ros.inference.backend import BackendError
from marine_seg_ros.inference.model_file import INPUT, OUTPUT, Model
from marine_seg_ros.inference.tensorrt.backend import TensorRTBackend
from marine_seg_ros.inference.tensorrt.cuda_runtime import Cuda
from marine_seg_ros.inference.tensorrt.engine_builder import (
    build_engine,
    build_graph_engine,
    import_tensorrt,
)
from marine_seg_ros.inference.tensorrt.engine_cache import get_engine_cache
from marine_seg_ros.inference.tensorrt.engine_validation import (
    EngineValidationError,
    validate_engine,
)

logger = logging.getLogger(__name__)


class ValidatedEngine(NamedTuple):
    backend: TensorRTBackend
    plan: bytes
    agreement: float  # the fraction of cells with the CPU's class


def require_gpu() -> tuple[Any, Cuda]:
    """Return the TensorRT module and the CUDA runtime."""
    cuda = Cuda()  # first, since TensorRT's libraries are slow to load and need a GPU
    return import_tensorrt(), cuda


def open_engine(trt: Any, cuda: Cuda, model: Model, precision: str) -> TensorRTBackend:
    """Load the cached engine, or build, validate and cache one."""
    # A faulted CUDA context fails every call; find that out before a build of several minutes.
    stream = cuda.call("cudaStreamCreateWithFlags", cuda.api.cudaStreamNonBlocking)
    cuda.call("cudaStreamDestroy", stream)
    cache = get_engine_cache(trt, model, precision, cuda.gpu_name)
    if plan := cache.plan.read():
        # An engine that no longer loads, as after a driver upgrade, is built again.
        with suppress(BackendError), _convert_tensorrt_errors():
            return TensorRTBackend(trt, cuda, plan, precision)
    elif rejection := cache.rejection.read():
        raise EngineValidationError(
            f"{rejection.decode()} (cached result; `marine-seg build-engine` tries again)"
        )
    engine = build_validated_engine(trt, cuda, model, precision)
    if not cache.plan.try_write(engine.plan):
        logger.warning("the engine can't be written to %s; set XDG_CACHE_HOME", cache.plan.path)
    return engine.backend


def build_validated_engine(trt: Any, cuda: Cuda, model: Model, precision: str) -> ValidatedEngine:
    """Build, load and validate an engine. The caller closes its backend."""
    logger.warning("building a %s TensorRT engine, which can take minutes", precision)
    with _convert_tensorrt_errors(), ExitStack() as resources:
        try:
            plan = build_engine(trt, model, precision, has_gpu=True)
            backend = resources.enter_context(closing(TensorRTBackend(trt, cuda, plan, precision)))
            agreement = validate_engine(backend, model)
        except EngineValidationError as error:
            cache = get_engine_cache(trt, model, precision, cuda.gpu_name)
            cache.rejection.try_write(str(error).encode())
            raise
        resources.pop_all()
    return ValidatedEngine(backend, plan, agreement)


def run_probe_engine(trt: Any, cuda: Cuda) -> None:
    """Build and run a one-layer engine. Raises BackendError if TensorRT can't use this GPU."""
    from onnx import TensorProto, helper

    image = np.arange(8 * 8 * 3, dtype=np.uint8).reshape(8, 8, 3)
    graph = helper.make_graph(
        [helper.make_node("Cast", [INPUT], [OUTPUT], to=TensorProto.FLOAT)],
        "probe",
        [helper.make_tensor_value_info(INPUT, TensorProto.UINT8, (1, *image.shape))],
        [helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, (1, *image.shape))],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    with _convert_tensorrt_errors():
        plan = build_graph_engine(trt, model, "fp32", has_gpu=True)
        with closing(TensorRTBackend(trt, cuda, plan, "fp32")) as backend:
            if not np.array_equal(backend(image), image):
                raise BackendError(f"a one-layer engine gives wrong output on {cuda.gpu_name}")


@contextmanager
def _convert_tensorrt_errors() -> Iterator[None]:
    """The bindings raise built-in exceptions, such as TypeError if a constructor fails."""
    try:
        yield
    except (RuntimeError, TypeError, ValueError, MemoryError) as error:
        raise BackendError(f"TensorRT raised {error!r}") from error
