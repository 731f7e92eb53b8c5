"""The owner of the backend: selects it, runs it, validates its output and reopens it."""

import logging
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from marine_seg_ros.errors import UserError
from marine_seg_ros.inference.backend import Backend, BackendError, BackendUnavailableError
from marine_seg_ros.inference.model_file import Model, format_size
from marine_seg_ros.inference.tensorrt.engine_builder import list_engine_precisions
from marine_seg_ros.inference.tensorrt.engine_loader import open_engine, require_gpu

logger = logging.getLogger(__name__)


class Candidate(NamedTuple):
    backend_name: str
    precision: str

    def __str__(self) -> str:
        return f"{self.backend_name} {self.precision}"


def select_model_size(model: Model, input_size: str, backend_name: str) -> Model:
    """Return `model` at the setting `input_size`, which is "auto" or "WxH"."""
    if sides := re.fullmatch(r"\s*(\d{1,6})\s*[xX\u00d7]\s*(\d{1,6})\s*", input_size):
        return model.select_size((int(sides[1]), int(sides[2])))
    if input_size.strip().lower() != "auto":
        raise UserError(
            f"input_size is {input_size!r}; expected auto or a size of model {model.path}: "
            f"{model.describe_sizes()}"
        )
    if backend_name == "cpu":
        return model.select_size(model.info.input_size)
    sizes = [variant.input_size for variant in model.info.variants]
    return model.select_size(max(sizes, key=lambda size: size[0] * size[1]))


class ModelRunner:
    """Runs a model on the first backend and precision that work.

    Only a setting of "auto" is ever replaced: a precision by a safer one, TensorRT by the CPU.

    Attributes:
        name, precision, device: Those of the open backend.
        input_size, calibration: Those in use. `reopen` can change them.
        fallback_reasons: Why each preferred backend and precision failed; normally empty.
    """

    def __init__(
        self,
        model: Model,
        backend: str = "auto",
        precision: str = "auto",
        threads: int = 0,
        input_size: str = "auto",
    ) -> None:
        self._models = {
            name: select_model_size(model, input_size, name) for name in ("tensorrt", "cpu")
        }
        self._requested, self._thread_count = Candidate(backend, precision), threads
        self._backend: Backend | None = None
        # `reopen` skips these, since a repeated engine build takes minutes.
        self._rejections: dict[Candidate, UserError] = {}
        self._open_first_candidate()

    def __call__(self, image: np.ndarray) -> np.ndarray:
        """Map a (height, width, 3) BGR image to finite maps, or raise BackendError."""
        if self._backend is None:
            raise BackendError("the backend is closed")
        maps = self._backend(image)
        if not np.isfinite(maps).all():
            error = BackendError(f"the {self.name} {self.precision} output has NaN or infinity")
            self._rejections[self._candidate] = error
            raise error
        return maps

    def __str__(self) -> str:
        reason = "; ".join((self._selection_reason, *self.fallback_reasons))
        size = format_size(self.input_size)
        return f"{self.name} {self.precision} on {self.device} at {size} ({reason})"

    def reopen(self) -> None:
        """Open a new backend after a BackendError, or raise BackendError if none opens."""
        self.close()
        try:
            self._open_first_candidate()
        except UserError as error:
            raise BackendError(str(error)) from error

    def close(self) -> None:
        backend, self._backend = self._backend, None
        if backend is not None:
            backend.close()

    def _open_first_candidate(self) -> None:
        failures: list[tuple[Candidate, UserError]] = []
        candidates = list(self._iter_candidates(failures))
        for candidate in candidates:
            if candidate in self._rejections and candidate != candidates[-1]:
                failures.append((candidate, self._rejections[candidate]))
                continue
            try:
                backend = self._open_candidate(candidate)
            except UserError as error:
                failures.append((candidate, error))
                continue
            info = self._models[candidate.backend_name].info
            self._backend = backend
            self._candidate: Candidate = candidate
            self.input_size, self.calibration = info.input_size, info.calibration
            self.name, self.precision, self.device = backend.name, backend.precision, backend.device
            self._rejections.update(failures)
            self.fallback_reasons = _describe_failures(failures)
            for reason in self.fallback_reasons:
                logger.warning("using %s, since %s", candidate, reason)
            return
        if len({str(error) for _, error in failures}) == 1:
            raise failures[0][1]
        raise BackendError("; ".join(_describe_failures(failures)))

    def _iter_candidates(self, failures: list[tuple[Candidate, UserError]]) -> Iterator[Candidate]:
        """Yield candidates, preferred first. A CUDA failure is appended to `failures`."""
        backend_name, precision = self._requested
        self._selection_reason = "as requested"
        if backend_name != "cpu":
            try:
                self._gpu = require_gpu()
                precisions = list_engine_precisions(self._models["tensorrt"], precision)
            except (BackendUnavailableError, BackendError) as error:
                if backend_name == "tensorrt":
                    raise
                self._selection_reason = f"auto: {error}"
                if isinstance(error, BackendError):
                    self._selection_reason = "auto: a GPU driver is installed"
                    failures.append((Candidate("tensorrt", precision), error))
            else:
                if backend_name == "auto":
                    self._selection_reason = "auto: a GPU and TensorRT are installed"
                yield from (Candidate("tensorrt", name) for name in precisions)
        if backend_name != "tensorrt":
            yield from (Candidate("cpu", name) for name in self._list_cpu_precisions())

    def _list_cpu_precisions(self) -> list[str]:
        if self._requested.precision != "auto" or self._models["cpu"].info.quantized_from:
            return [self._requested.precision]
        return ["auto", "fp32"]

    def _open_candidate(self, candidate: Candidate) -> Backend:
        model, precision = self._models[candidate.backend_name], candidate.precision
        if candidate.backend_name == "tensorrt":
            return open_engine(*self._gpu, model, precision)
        from marine_seg_ros.inference.cpu_precision import select_cpu_precision
        from marine_seg_ros.inference.openvino_backend import OpenVinoBackend

        if precision == "auto":
            precision = select_cpu_precision(model, self._thread_count)
        backend = OpenVinoBackend(model, precision, self._thread_count)
        if precision == "fp16":  # the only type whose range a network can exceed
            white_image = np.full((*model.info.input_size[::-1], 3), 255, np.uint8)
            if not np.isfinite(backend(white_image)).all():
                raise BackendError("fp16 gave NaN or infinity; try precision fp32")
        return backend


def _describe_failures(failures: list[tuple[Candidate, UserError]]) -> tuple[str, ...]:
    return tuple(f"{candidate} failed: {error}" for candidate, error in failures)
