"""Underwater animal segmentation and grasp targets for ROS 2."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from marine_seg_ros.perception.decoding import Frame
    from marine_seg_ros.pipeline import Pipeline
    from marine_seg_ros.settings import Settings

__all__ = ["Frame", "Pipeline", "Settings"]

# Imported on first access, so that `marine-seg --help` does not load numpy or OpenCV.
_DEFINING_MODULES = {"Frame": "perception.decoding", "Pipeline": "pipeline", "Settings": "settings"}

if not TYPE_CHECKING:  # A visible __getattr__ would make type checkers accept any name.

    def __getattr__(name: str) -> type:
        if name not in _DEFINING_MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_DEFINING_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
