"""The parameters that turn a candidate's features into a score."""

from dataclasses import dataclass, field

import numpy as np

FEATURES = ("constant", "mean probability", "root of highest centre", "log of cells", "mean margin")
DEFAULT_WEIGHTS = (-9.0, 10.0, 1.0, 0.3, 0.0)


@dataclass(frozen=True)
class ScoreCalibration:
    """Fitted on the validation frames. The field names are stored in model files."""

    threshold: float = 0.5  # the lowest score of a target
    margins: list[float] = field(default_factory=list)  # by class: the foreground margin threshold
    weights: list[list[float]] = field(default_factory=list)  # by class: logistic, over FEATURES
    mask_threshold: float = 0.0  # the lowest score of a candidate in the class mask

    @classmethod
    def create_default(cls, class_count: int) -> "ScoreCalibration":
        return cls(0.5, [0.0] * class_count, [list(DEFAULT_WEIGHTS)] * class_count)

    def check(self, class_count: int) -> None:
        """Raise ValueError unless this is a valid calibration for `class_count` classes."""
        shapes = np.shape(self.margins), np.shape(self.weights)
        expected_shapes = (class_count,), (class_count, len(FEATURES))
        if shapes != expected_shapes:
            raise ValueError(
                f"calibration margins and weights have shapes {shapes}; "
                f"expected {expected_shapes} for {class_count} classes"
            )
        if not (np.isfinite(self.margins).all() and np.isfinite(self.weights).all()):
            raise ValueError("calibration margins or weights contain NaN or infinity")
        if not 0 <= self.mask_threshold <= self.threshold <= 1:
            raise ValueError(
                f"calibration has mask_threshold {self.mask_threshold} and threshold "
                f"{self.threshold}; expected 0 <= mask_threshold <= threshold <= 1"
            )
