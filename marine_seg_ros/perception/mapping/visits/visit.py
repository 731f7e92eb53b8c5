"""What one track contributes to the map, and its fusion with earlier tracks of the animal."""

from dataclasses import dataclass, field

import numpy as np

from marine_seg_ros.perception.mapping.landmarks import Landmark
from marine_seg_ros.perception.mapping.odometry.drift_smoothing import Revisit
from marine_seg_ros.perception.mapping.visits.reidentification import REVISIT_SIGMA_RATIO
from marine_seg_ros.perception.mapping.visits.triangulation import PositionEstimate

MIN_OBSERVATION_COUNT = 3
MIN_PARTIAL_OBSERVATION_COUNT = 10
PARTIAL_SIZE_WEIGHT = 1e-3
PRIOR_COVARIANCE_RATIO = 1.3  # so that old visits do not outweigh new ones without limit


@dataclass
class Visit:
    """One track's measurements, in the continuous frame."""

    id: str  # as published: the track's, or the landmark's that it is matched to
    class_id: int
    first_time: float
    estimate: PositionEstimate | None = None
    is_mapped: bool = False  # it owns the landmark `id`; until then, a landmark's id is tentative
    is_taken: bool = False
    has_moved: bool = False  # on the seabed, so the prior's position is obsolete
    prior: Landmark | None = None  # that landmark as earlier visits left it
    last_seen_time: float = 0.0
    last_seen_drift: float = 0.0
    observation_count: int = 0
    estimate_count: int = 0  # the observations since `estimate` was created
    outlier_count: int = 0  # consecutive observations that contradict `estimate`
    score_sum: float = 0.0
    max_distance: float = 0.0
    size_sum: np.ndarray = field(default_factory=lambda: np.zeros(3))
    size_weight: float = 0.0
    yaw: float = 0.0

    @property
    def is_confirmed(self) -> bool:
        if self.is_taken or not (self.estimate and self.estimate.is_known):
            return False
        is_partial = self.estimate.is_partial
        min_count = MIN_PARTIAL_OBSERVATION_COUNT if is_partial else MIN_OBSERVATION_COUNT
        return self.estimate_count >= min_count

    def add_size(self, size: np.ndarray, yaw: float, is_partial: bool) -> None:
        weight = PARTIAL_SIZE_WEIGHT if is_partial else 1.0
        if not is_partial or self.size_weight < 1:
            self.yaw = yaw
        self.size_sum, self.size_weight = self.size_sum + weight * size, self.size_weight + weight


def create_landmark(visit: Visit, offset: np.ndarray, prior: Landmark | None) -> Landmark:
    """Fuse a confirmed visit with `prior`. `offset` is the odometry's drift, in metres."""
    assert visit.estimate is not None
    position, covariance = visit.estimate.position - offset, visit.estimate.covariance
    size_sum, size_weight = visit.size_sum, visit.size_weight
    score_sum, count, max_distance = visit.score_sum, visit.observation_count, visit.max_distance
    if prior:
        if not visit.has_moved:
            prior_covariance = PRIOR_COVARIANCE_RATIO * prior.covariance
            gain = covariance @ np.linalg.inv(covariance + prior_covariance)
            position = position + gain @ (prior.position - position)
            covariance = gain @ prior_covariance
        size_sum = size_sum + prior.size_weight * prior.size
        size_weight += prior.size_weight
        score_sum += prior.score * prior.observation_count
        count += prior.observation_count
        max_distance = max(max_distance, prior.max_distance)
    return Landmark(
        visit.id,
        visit.class_id,
        position,
        covariance,
        size_sum / size_weight,
        visit.yaw,
        score_sum / count,
        count,
        size_weight,
        max_distance,
        visit.last_seen_time,
        visit.last_seen_drift,
        offset,
    )


def measure_revisit(visit: Visit, prior: Landmark) -> Revisit:
    assert visit.estimate is not None
    x, y, _ = (visit.estimate.position - prior.position - prior.offset).tolist()
    variance = float((visit.estimate.covariance + prior.covariance)[:2, :2].trace()) / 2
    variance += (REVISIT_SIGMA_RATIO / 2 * prior.size[0]) ** 2
    return Revisit(prior.last_seen_drift, visit.last_seen_drift, x, y, variance)
