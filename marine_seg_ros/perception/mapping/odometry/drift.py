"""The odometry's horizontal drift, estimated from animals that are seen again."""

import math
from collections.abc import Sequence

import numpy as np

from marine_seg_ros.perception.mapping.landmarks import Landmark


class DriftEstimator:
    """A Kalman filter whose standard deviation grows linearly, as systematic drift does."""

    def __init__(self) -> None:
        self.offset = np.zeros(3)  # the continuous frame's position minus the corrected one
        self.sigma = 0.0  # of `offset`, relative to the landmarks that were last seen again
        self.total_sigma = 0.0  # the same if nothing had been seen again
        self.jumps: list[tuple[float, float]] = []  # `total_sigma` before and after each
        self._max_offset = 0.0
        self._is_measured = False

    def add_uncertainty(self, sigma: float) -> None:
        self.sigma += sigma
        self.total_sigma += sigma

    def add_jump(self, sigma: float) -> None:
        """Add the uncertainty that a discontinuity of the pose leaves."""
        self.jumps.append((self.total_sigma, self.total_sigma + sigma))
        self.add_uncertainty(sigma)

    def compute_relative_sigmas(self, landmarks: Sequence[Landmark]) -> np.ndarray:
        """Return the offset's standard deviation relative to each landmark."""
        drifts = np.array([landmark.last_seen_drift for landmark in landmarks])
        return np.minimum(self.sigma, self.total_sigma - drifts)

    def correct_offset(self, residual: np.ndarray, variance: float, landmark: Landmark) -> None:
        """Apply one measurement: a visit's position minus `landmark`'s, with `variance`."""
        sigma = float(self.compute_relative_sigmas([landmark])[0])
        gain = sigma**2 / (sigma**2 + variance)
        self.offset = self.offset + gain * residual * (1, 1, 0)
        self._max_offset = max(self._max_offset, math.hypot(*self.offset))
        if gain > 0.5:
            self._is_measured = True
        if gain > 0.5 or sigma >= self.sigma:
            self.sigma = sigma * math.sqrt(1 - gain)

    @property
    def correction_sigma(self) -> float:
        """The error that `offset` itself may add to an axis of a position."""
        return min(self.sigma, self._max_offset) / 3

    @property
    def measured_ratio(self) -> float:
        """The drift that was measured, as a fraction of the expected drift; 1 until it is."""
        return min(1.0, self._max_offset / self.total_sigma) if self._is_measured else 1.0
