"""A track's position, by least squares over its rays and any measured distances."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from marine_seg_ros.perception.localization.range_estimation import MAX_RANGE_M, Distance
from marine_seg_ros.perception.mapping.visits.observations import Observations
from marine_seg_ros.perception.segmentation.animal import Animal

CENTROID_SIGMA_RATIO = 0.04  # of the animal's length, in one frame
PARTIAL_CENTROID_SIGMA_RATIO = 0.3
BEARING_SIGMA_RAD = 0.002
# Errors of nearby viewpoints are correlated, so further keyframes do not reduce the covariance.
MAX_INDEPENDENT_COUNT = 3
KEYFRAME_BASELINE_RATIO = 0.01  # of the distance
KEYFRAME_INTERVAL_S = 0.5  # with a range sensor, a stationary camera adds keyframes too
MIN_TRIANGULATION_COUNT = 4
MIN_BASELINE_M = 0.04
MIN_BASELINE_RATIO = 0.1  # of the distance
MAX_RELATIVE_SIGMA = 0.04  # of a triangulated distance

# Sums over the keyframes. With P = I - d d' and W = d d' / variance for a ray (o, d) and its
# measured point p, they are: P, P o, o' P o, 1, W, W p, and 1 if there is a measured point.
_LATERAL_MATRIX, _LATERAL_VECTOR, _LATERAL_SCALAR, _COUNT = slice(0, 9), slice(9, 12), 12, 13
_RANGE_MATRIX, _RANGE_VECTOR, _RANGE_COUNT = slice(14, 23), slice(23, 26), 26
_SUM_COUNT = 27
_EYE = np.eye(3)
_UNKNOWN_POINT = np.full(3, np.nan)


@dataclass
class PositionEstimate:
    """Coordinates in `sums` are relative to `reference`, which keeps their precision."""

    is_partial: bool  # built from views in which part of the body is hidden
    reference: np.ndarray  # the first ray's origin
    keyframe_origin: np.ndarray
    keyframe_time: float = -math.inf
    distance: float = 1.0  # from the latest keyframe; nominal until it is observable
    sums: np.ndarray = field(default_factory=lambda: np.zeros(_SUM_COUNT))
    is_known: bool = False
    position: np.ndarray = field(default_factory=lambda: _UNKNOWN_POINT)
    covariance: np.ndarray = field(default_factory=lambda: _EYE)

    def needs_keyframe(self, origin: Sequence[float], has_distance: bool, time: float) -> bool:
        if has_distance and (
            self.sums[_COUNT] < 3 or time - self.keyframe_time > KEYFRAME_INTERVAL_S
        ):
            return True
        baseline = math.dist(origin, self.keyframe_origin)
        return not self.sums[_COUNT] or baseline > KEYFRAME_BASELINE_RATIO * self.distance


def add_keyframes(
    estimates: Sequence[PositionEstimate], observations: Observations, rows: list[int], time: float
) -> None:
    """Add row `rows[i]` of `observations` to `estimates[i]`, and solve for its position."""
    references = np.array([estimate.reference for estimate in estimates])
    keyframe_origins = observations.origins[rows]
    origins, directions = keyframe_origins - references, observations.directions[rows]
    distances = observations.distances[rows]
    has_distance = distances > 0
    distances = np.where(has_distance, distances, [estimate.distance for estimate in estimates])
    weights = np.where(has_distance, 1 / observations.distance_variances[rows], 0)
    along = (origins * directions).sum(axis=1)
    lateral = origins - along[:, None] * directions
    squared_baselines = (lateral * lateral).sum(axis=1)
    outer = (directions[:, :, None] * directions[:, None]).reshape(-1, 9)

    sums = np.array([estimate.sums for estimate in estimates])
    sums[:, _LATERAL_MATRIX] += _EYE.ravel() - outer
    sums[:, _LATERAL_VECTOR] += lateral
    sums[:, _LATERAL_SCALAR] += squared_baselines
    sums[:, _COUNT] += 1
    sums[:, _RANGE_MATRIX] += weights[:, None] * outer
    sums[:, _RANGE_VECTOR] += (weights * (along + distances))[:, None] * directions
    sums[:, _RANGE_COUNT] += has_distance

    is_partial = np.array([estimate.is_partial for estimate in estimates])
    ratios = np.where(is_partial, PARTIAL_CENTROID_SIGMA_RATIO, CENTROID_SIGMA_RATIO)
    angular_variances = (ratios * observations.angular_lengths[rows]) ** 2 + BEARING_SIGMA_RAD**2
    positions, covariances = _solve_positions(sums, angular_variances * distances**2)

    solved_distances = (positions * directions).sum(axis=1) - along
    range_variances = (directions[:, None] @ covariances @ directions[:, :, None]).ravel()
    has_baseline = (squared_baselines > MIN_BASELINE_M**2) & (solved_distances > MIN_BASELINE_M)
    has_baseline &= solved_distances < MAX_RANGE_M
    # The covariance is scaled by the previous distance, so that must have converged.
    is_triangulated = (
        has_baseline
        & ~is_partial
        & (sums[:, _COUNT] >= MIN_TRIANGULATION_COUNT)
        & (squared_baselines > (MIN_BASELINE_RATIO * solved_distances) ** 2)
        & (range_variances < (MAX_RELATIVE_SIGMA * solved_distances) ** 2)
        & (solved_distances < 1.3 * distances)
    )
    is_known = is_triangulated | (sums[:, _RANGE_COUNT] > 0)
    distances = np.where(has_baseline & ~has_distance, solved_distances, distances)
    for estimate, *values, distance, is_now_known in zip(
        estimates,
        sums,
        keyframe_origins,
        positions + references,
        covariances,
        distances.tolist(),
        is_known.tolist(),
        strict=True,
    ):
        estimate.sums, estimate.keyframe_origin, position, estimate.covariance = values
        estimate.keyframe_time, estimate.distance = time, distance
        estimate.is_known |= is_now_known
        if estimate.is_known:
            estimate.position = position


def _solve_positions(sums: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return positions (count, 3) and covariances. `variances` are lateral, for one keyframe.

    Measured distances count as one measurement, because their error is mostly systematic.
    """
    counts = sums[:, _COUNT]
    lateral = (
        sums[:, :_COUNT] * (np.minimum(counts, MAX_INDEPENDENT_COUNT) / counts / variances)[:, None]
    )
    ranged = sums[:, _RANGE_MATRIX.start : _RANGE_COUNT] / np.maximum(sums[:, _RANGE_COUNT:], 1)
    total = lateral[:, :12] + ranged
    covariances = np.linalg.inv(total[:, :9].reshape(-1, 3, 3) + _EYE / MAX_RANGE_M**2)
    positions = (covariances @ total[:, 9:, None])[:, :, 0]
    # Rays that miss the point by more than the model expects widen the covariance.
    projected = (sums[:, _LATERAL_MATRIX].reshape(-1, 3, 3) @ positions[:, :, None])[:, :, 0]
    residuals = ((projected - 2 * sums[:, _LATERAL_VECTOR]) * positions).sum(axis=1)
    residual_variances = (residuals + sums[:, _LATERAL_SCALAR]) / np.maximum(2 * counts - 3, 1)
    return positions, covariances * np.maximum(residual_variances / variances, 1)[:, None, None]


@dataclass(frozen=True)
class TriangulatedRanges:
    """A range source for the animals of one frame whose tracks have a position."""

    points: Mapping[int, tuple[np.ndarray, np.ndarray]]  # by id(animal): position and covariance
    odometry_drift: float  # also the relative error of the baseline, and so of the distance

    def measure_distance(
        self, animal: Animal, origin: np.ndarray, direction: np.ndarray
    ) -> Distance | None:
        if id(animal) not in self.points:
            return None
        position, covariance = self.points[id(animal)]
        distance = float((position - origin) @ direction)
        variance = direction @ covariance @ direction + (self.odometry_drift * distance) ** 2
        return (
            (distance, math.sqrt(variance)) if distance**2 > 9 * variance and distance > 0 else None
        )
