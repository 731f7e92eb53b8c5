"""The SciPy names that the pipeline uses, imported on first access.

Importing them takes longer than the rest of `predict` on one image, which needs none. Write
`lazy_scipy.cdist(...)`: a `from` import of the name would load it at once.
"""

from importlib import import_module
from typing import Any

_MODULE_NAMES = {
    "KDTree": "scipy.spatial",
    "Rotation": "scipy.spatial.transform",
    "cdist": "scipy.spatial.distance",
    "linear_sum_assignment": "scipy.optimize",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_NAMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(_MODULE_NAMES[name]), name)
    return value


def import_all() -> None:
    """Import every name now, so that no live frame waits for an import."""
    for name in _MODULE_NAMES:
        __getattr__(name)
