"""Per-frame update of the tracks' positions, in a frame without pose jumps."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from marine_seg_ros.perception.localization.camera_model import CameraModel
from marine_seg_ros.perception.localization.transform_buffer import Transform
from marine_seg_ros.perception.mapping.visits.observations import Observations, create_observations
from marine_seg_ros.perception.mapping.visits.triangulation import PositionEstimate, add_keyframes
from marine_seg_ros.perception.mapping.visits.visit import Visit
from marine_seg_ros.perception.target import Target

OUTLIER_LENGTH_RATIO = 0.35  # a ray that misses the position by more is an outlier
OUTLIER_BEARING_RAD = 0.01
MAX_OUTLIER_COUNT = 4  # in a row, after which the animal is taken to have moved
MIN_SHIFT_COUNT = 3  # animals that must agree on an unexplained shift of the pose
_UNKNOWN_POINT = (math.nan,) * 3


class VisitFrame:
    """The visits that one frame observes. Row i of every argument is one animal."""

    def __init__(
        self, visits: Sequence[Visit], targets: Sequence[Target], camera: CameraModel
    ) -> None:
        self.visits, self.targets, self._camera = visits, targets, camera

    @cached_property
    def observations(self) -> Observations:
        """In the optical frame."""
        return create_observations(self.targets, self._camera)

    @cached_property
    def _positions(self) -> np.ndarray:
        """Shape (count, 3). NaN unless both the position and this frame's centroid are reliable."""
        positions = [
            visit.estimate.position
            if visit.estimate and not (visit.estimate.is_partial or target.is_partial)
            else _UNKNOWN_POINT
            for visit, target in zip(self.visits, self.targets, strict=True)
        ]
        return np.array(positions).reshape(-1, 3)

    @property
    def _has_position(self) -> np.ndarray:
        return np.isfinite(self._positions[:, 0] + self.observations.directions[:, 0])

    def count_observations(self, time: float, drift_sigma: float) -> None:
        for visit, target in zip(self.visits, self.targets, strict=True):
            visit.last_seen_time, visit.last_seen_drift = time, drift_sigma
            visit.observation_count += 1
            visit.score_sum += target.animal.score

    def compute_error(self, camera_pose: Transform) -> float | None:
        """Return the median distance between the rays and the known positions, in metres."""
        if not self._has_position.any():
            return None
        offsets = self.observations.transform(camera_pose).compute_lateral_offsets(self._positions)
        return float(np.median(np.linalg.norm(offsets[self._has_position], axis=1)))

    def find_outliers(self, rays: Observations) -> np.ndarray:
        errors = (rays.compute_lateral_offsets(self._positions) ** 2).sum(axis=1)
        limits = OUTLIER_LENGTH_RATIO * rays.angular_lengths + OUTLIER_BEARING_RAD
        return errors > limits**2 * ((self._positions - rays.origins) ** 2).sum(axis=1)

    def estimate_shift(self, rays: Observations, is_outlier: np.ndarray) -> np.ndarray | None:
        """Return a translation of the camera that explains why most rays are outliers, if any."""
        outlier_count = np.count_nonzero(is_outlier)
        if outlier_count < MIN_SHIFT_COUNT or outlier_count < 0.7 * self._has_position.sum():
            return None
        directions = rays.directions[is_outlier]
        matrix = (outlier_count + 1e-3) * np.eye(3) - directions.T @ directions
        offsets = rays.compute_lateral_offsets(self._positions)[is_outlier]
        shift = np.linalg.solve(matrix, offsets.sum(axis=0))
        remaining = self.find_outliers(rays.transform(Transform(np.eye(3), shift)))
        return shift if np.count_nonzero(remaining) <= outlier_count // 4 else None

    def update_estimates(
        self, rays: Observations, is_outlier: np.ndarray, time: float
    ) -> list[int]:
        """Add this frame's rays to the estimates. Return the rows whose estimate is new."""
        new_rows, keyframe_rows, estimates = [], [], []
        for row, (visit, target, origin, length, is_row_outlier) in enumerate(
            zip(
                self.visits,
                self.targets,
                rays.origins.tolist(),
                rays.angular_lengths.tolist(),
                is_outlier.tolist(),
                strict=True,
            )
        ):
            visit.outlier_count = visit.outlier_count + 1 if is_row_outlier else 0
            if math.isnan(length) or 0 < visit.outlier_count < MAX_OUTLIER_COUNT:
                continue
            estimate = visit.estimate
            if visit.outlier_count or not estimate or estimate.is_partial > target.is_partial:
                reference = rays.origins[row]
                estimate = visit.estimate = PositionEstimate(
                    target.is_partial, reference, reference
                )
                visit.has_moved |= visit.outlier_count > 0
                visit.estimate_count = visit.outlier_count = 0
                new_rows.append(row)
            if target.is_partial and not estimate.is_partial:
                continue
            visit.estimate_count += 1
            if estimate.is_known:
                visit.max_distance = max(visit.max_distance, estimate.distance)
            if estimate.needs_keyframe(origin, target.pose is not None, time):
                keyframe_rows.append(row)
                estimates.append(estimate)
        if estimates:
            add_keyframes(estimates, rays, keyframe_rows, time)
        return new_rows

    def get_optical_positions(
        self, camera_pose: Transform
    ) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """Return `TriangulatedRanges.points` for the targets that no sensor has ranged."""
        estimates = {
            id(target.animal): visit.estimate
            for visit, target in zip(self.visits, self.targets, strict=True)
            if not target.pose and visit.estimate and visit.estimate.is_known
            if not visit.outlier_count
        }
        if not estimates:
            return {}
        rotation = camera_pose.rotation
        positions = camera_pose.invert().apply(np.array([e.position for e in estimates.values()]))
        covariances = rotation.T @ np.array([e.covariance for e in estimates.values()]) @ rotation
        return dict(zip(estimates, zip(positions, covariances, strict=True), strict=True))
