"""The map's storage: landmarks in a spatial hash, so that a query's cost is local."""

import itertools
import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

CELL_SIZE_M = 1.0


@dataclass(frozen=True)
class Landmark:
    """A mapped animal, in the drift-corrected frame."""

    id: str
    class_id: int
    position: np.ndarray
    covariance: np.ndarray  # of the measurements alone, without drift
    size: np.ndarray  # length, width, height
    yaw: float
    score: float
    observation_count: int
    size_weight: float
    max_distance: float  # the farthest from which it was detected
    last_seen_time: float
    last_seen_drift: float  # `DriftEstimator.total_sigma` at that time
    offset: np.ndarray  # `DriftEstimator.offset`, as it was subtracted from `position`
    absent_duration: float = 0.0  # seconds in clear view and undetected, since then


class LandmarkStore:
    def __init__(self) -> None:
        self.by_id: dict[str, Landmark] = {}
        self._cells: defaultdict[tuple[int, int], dict[str, Landmark]] = defaultdict(dict)

    def put_landmark(self, landmark: Landmark) -> None:
        """Add `landmark`, or replace the one with its id."""
        if previous := self.by_id.get(landmark.id):
            del self._cells[_get_cell(previous.position)][landmark.id]
        self.by_id[landmark.id] = self._cells[_get_cell(landmark.position)][landmark.id] = landmark

    def remove_landmark(self, landmark_id: str) -> None:
        if landmark := self.by_id.pop(landmark_id, None):
            del self._cells[_get_cell(landmark.position)][landmark_id]

    def find_landmarks(self, center: np.ndarray, radius: float) -> list[Landmark]:
        """Return at least the landmarks within `radius` of `center`, horizontally."""
        (left, bottom), (right, top) = _get_cell(center - radius), _get_cell(center + radius)
        cells = itertools.product(range(left, right + 1), range(bottom, top + 1))
        return [
            landmark
            for cell in cells
            if cell in self._cells
            for landmark in self._cells[cell].values()
        ]


def _get_cell(position: np.ndarray) -> tuple[int, int]:
    x, y, _ = position.tolist()
    return math.floor(x / CELL_SIZE_M), math.floor(y / CELL_SIZE_M)
