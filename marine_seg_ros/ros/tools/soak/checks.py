"""The soak's checks of positions and memory."""

import math
from array import array
from collections.abc import Sequence
from typing import Any

import numpy as np

from marine_seg_ros.synthetic.dive import ODOM_FROM_SEABED, View

# A position is wrong beyond this error plus this many of its own standard deviations.
POSITION_TOLERANCE_M, POSITION_TOLERANCE_SIGMAS = 0.01, 3.0
MAP_TOLERANCE_M = 0.06
MAP_CELL_SIZE_M = 0.01
MAX_MEMORY_GROWTH = 0.05
MAX_BASELINE_S = 300.0
# Images in flight can exceed the baseline's peak, the more so the shorter the baseline is.
BUFFER_ALLOWANCE_COUNT, SHORT_RUN_BUFFER_ALLOWANCE_COUNT = 2, 10


class PositionChecker:
    """Compares positions with the seabed point at their pixel, so that no label is needed."""

    def __init__(self) -> None:
        self.counts = dict.fromkeys(
            (
                "positions",
                "unknown_positions",
                "wrong_positions",
                "map_entries",
                "wrong_map_entries",
            ),
            0,
        )
        self.errors_mm = array("f")
        self._detected_cells: set[tuple[int, ...]] = set()  # in the fixed frame

    def check_targets(self, message: Any, view: View, intrinsics: np.ndarray) -> None:
        for detection in message.detections:
            center, pose = detection.bbox.center.position, detection.results[0].pose
            direction = np.linalg.solve(intrinsics, (center.x, center.y, 1))
            centroid = view.position + view.rotation @ _intersect_seabed(view, direction)
            cell = np.rint(ODOM_FROM_SEABED @ centroid / MAP_CELL_SIZE_M).astype(int)
            self._detected_cells.add(tuple(cell.tolist()))
            position = _convert_point(pose.pose.position)
            if np.isnan(position).any():
                self.counts["unknown_positions"] += 1
                continue
            error = math.dist(position, _intersect_seabed(view, position))
            sigma = math.sqrt(np.linalg.eigvalsh(np.reshape(pose.covariance, (6, 6))[:3, :3])[-1])
            self.errors_mm.append(1000 * error)
            self.counts["positions"] += 1
            tolerance = POSITION_TOLERANCE_M + POSITION_TOLERANCE_SIGMAS * sigma
            self.counts["wrong_positions"] += not error <= tolerance

    def check_map(self, message: Any) -> None:
        """Each entry must be near a point where an animal was detected."""
        points = MAP_CELL_SIZE_M * np.reshape(list(self._detected_cells), (-1, 3))
        self.counts["map_entries"] = max(self.counts["map_entries"], len(message.detections))
        for detection in message.detections:
            distances = np.linalg.norm(
                points - _convert_point(detection.bbox.center.position), axis=1
            )
            self.counts["wrong_map_entries"] += not (distances <= MAP_TOLERANCE_M).any()


def compute_memory_peaks(samples: Sequence[tuple[float, float]]) -> tuple[float, float]:
    """Return the peak in the first half of the run (at most 5 minutes), and the overall peak.

    `samples` are seconds and megabytes. Peaks are compared because memory follows the image size.
    """
    baseline_s = max(min(MAX_BASELINE_S, samples[-1][0] / 2), samples[0][0])
    baseline_peak = max(megabytes for seconds, megabytes in samples if seconds <= baseline_s)
    return baseline_peak, max(megabytes for _, megabytes in samples)


def has_memory_grown(samples: Sequence[tuple[float, float]], image_mb: float) -> bool:
    baseline_mb, peak_mb = compute_memory_peaks(samples)
    is_short = samples[-1][0] < 2 * MAX_BASELINE_S
    buffer_count = SHORT_RUN_BUFFER_ALLOWANCE_COUNT if is_short else BUFFER_ALLOWANCE_COUNT
    return peak_mb > baseline_mb * (1 + MAX_MEMORY_GROWTH) + buffer_count * image_mb


def _intersect_seabed(view: View, direction: np.ndarray) -> np.ndarray:
    """Return the seabed point along `direction`, both in the optical frame."""
    return direction * view.altitude / (view.rotation[2] @ direction)


def _convert_point(point: Any) -> np.ndarray:
    return np.array((point.x, point.y, point.z))
