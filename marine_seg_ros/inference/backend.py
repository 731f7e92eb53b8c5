"""The interface of an inference runtime, and its errors."""

from typing import Protocol

import numpy as np

from marine_seg_ros.errors import UserError


class BackendUnavailableError(UserError):
    """The requested backend or precision does not exist on this machine or for this model."""


class BackendError(UserError):
    """A backend failed to build, load or run a model, or its output is invalid."""


class Backend(Protocol):
    name: str
    precision: str  # never "auto"
    device: str

    def __call__(self, image: np.ndarray) -> np.ndarray:
        """Map a (height, width, 3) BGR image to a new float32 (channels, rows, columns) array."""

    def close(self) -> None: ...
