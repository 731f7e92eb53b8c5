"""The CPU backend: OpenVINO, on x86-64 and ARM."""

import importlib
import io
import sys
from contextlib import suppress
from typing import Any

import numpy as np

from marine_seg_ros.inference.backend import BackendError, BackendUnavailableError
from marine_seg_ros.inference.cache import CacheEntry
from marine_seg_ros.inference.model_file import Model

COMPILE_RECIPE_VERSION = 3  # increment when `_compile_graph` changes
_PRECISION_HINTS = {"fp32": "f32", "fp16": "f16", "bf16": "bf16"}
_CONVERTER_MODULE = "openvino.tools.ovc"


def _import_openvino() -> Any:
    """Import OpenVINO without telemetry, and defer its model converter, which takes 0.1 s."""
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    if "openvino" in sys.modules:
        return sys.modules["openvino"]
    sys.modules[_CONVERTER_MODULE] = None  # type: ignore[assignment]
    try:
        module: Any = importlib.import_module("openvino")
    finally:
        del sys.modules[_CONVERTER_MODULE]
    module.convert_model = lambda *arguments, **options: importlib.import_module(
        _CONVERTER_MODULE
    ).convert_model(*arguments, **options)
    return module


openvino = _import_openvino()
# The only Core of the process. Each one replaces the alternate signal stack, and two that are freed
# in creation order leave it unmapped, so that the next signal kills the process.
core = openvino.Core()


def get_native_precisions() -> list[str]:
    """Return the float types that this CPU computes in, fastest first."""
    capabilities = core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    return [name for name in ("bf16", "fp16", "fp32") if name.upper() in capabilities]


def get_cpu_name() -> str:
    return str(core.get_property("CPU", "FULL_DEVICE_NAME")).strip()


def create_cache_key(model: Model, thread_count: int) -> tuple[object, ...]:
    """Return the inputs, other than the precision, that determine a compiled model."""
    capabilities = core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    runtime = openvino.__version__, COMPILE_RECIPE_VERSION, get_cpu_name(), capabilities
    return model.sha256, model.info.input_size, thread_count, runtime


class OpenVinoBackend:
    name = "cpu"

    def __init__(
        self, model: Model, precision: str, thread_count: int = 0, *, use_cache: bool = True
    ) -> None:
        """Compile `model`. `precision` is not "auto"; a `thread_count` of 0 uses every core."""
        native_precisions = get_native_precisions()
        if precision not in (*native_precisions, "int8"):
            raise BackendUnavailableError(
                f"this CPU has no {precision}; it has {', '.join(native_precisions)} and int8"
            )
        self.precision, self.device = precision, get_cpu_name()
        model = model.select_precision(precision)
        float_precision = native_precisions[0] if precision == "int8" else precision
        config = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": _PRECISION_HINTS[float_precision],
            "INFERENCE_NUM_THREADS": thread_count,
            "ENABLE_CPU_PINNING": False,  # two nodes would pin themselves to the same cores
        }
        key = (*create_cache_key(model, thread_count), precision)
        cache_entry = CacheEntry(f"{model.path.stem}-{precision}", ".blob", key)
        compiled_model = None
        if use_cache and (blob := cache_entry.read()):
            with suppress(RuntimeError):  # a blob that OpenVINO rejects is compiled again
                compiled_model = core.import_model(io.BytesIO(blob), "CPU", config)
        if compiled_model is None:
            compiled_model = _compile_graph(model, config)
            if use_cache:
                cache_entry.try_write(compiled_model.export_model().getvalue())
        self._request = compiled_model.create_infer_request()
        self._input = self._request.get_input_tensor().data[0]

    def __call__(self, image: np.ndarray) -> np.ndarray:
        self._input[...] = image
        try:
            self._request.infer(share_outputs=True)
        except RuntimeError as error:
            raise BackendError(f"OpenVINO inference failed: {_get_cause(error)}") from error
        return self._request.get_output_tensor().data[0].copy()

    def close(self) -> None:
        """Do nothing: OpenVINO frees its memory with this object."""


def _compile_graph(model: Model, config: dict[str, Any]) -> Any:
    from marine_seg_ros.inference.graph.fp16_conversion import prevent_fp16_overflow
    from marine_seg_ros.inference.graph.input_cast import defer_input_cast
    from marine_seg_ros.inference.graph.matmul_conversion import convert_int8_matmuls

    try:
        graph = model.load_graph()
        defer_input_cast(graph)
        convert_int8_matmuls(graph)
        if config["INFERENCE_PRECISION_HINT"] == "f16":
            prevent_fp16_overflow(graph)
        return core.compile_model(core.read_model(graph.SerializeToString()), "CPU", config)
    except (RuntimeError, LookupError, ValueError) as error:
        raise BackendError(
            f"model {model.path} is corrupt; copy it again ({_get_cause(error)})"
        ) from error


def _get_cause(error: Exception) -> str:
    """Return the last line of an OpenVINO error; the lines before it are source locations."""
    return str(error).strip().rpartition("\n")[2]
