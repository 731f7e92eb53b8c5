"""The map as it is published."""

from dataclasses import dataclass

import numpy as np

from marine_seg_ros.perception.localization.transform_buffer import IDENTITY, Transform
from marine_seg_ros.perception.mapping.landmarks import Landmark
from marine_seg_ros.perception.mapping.odometry.drift_smoothing import Revisit, smooth_drift
from marine_seg_ros.perception.mapping.odometry.pose_continuity import compute_yaw

# The scores' summed excess over the threshold, in observations with a score of 1, that an entry
# needs. A stone that passes the threshold for a few frames stays below it.
MIN_EVIDENCE = 2.8
# Standard deviations of the errors that every view of an animal shares.
OUTLINE_SIGMA_RATIO = 0.03  # of its length: the detected outline differs from the body's
HEIGHT_SIGMA_RATIO = 0.1  # of its height


@dataclass(frozen=True)
class MapEntry:
    id: str
    class_id: int
    position: np.ndarray  # (3,), the body's centroid in the fixed frame, in metres
    covariance: np.ndarray  # (3, 3), of `position`
    size: np.ndarray  # length, width and height in metres
    orientation: np.ndarray  # quaternion x, y, z, w: a yaw that turns x along the body
    score: float  # the mean over the observations
    observation_count: int  # frames


@dataclass(frozen=True)
class MapSnapshot:
    """An immutable copy of the map, which another thread can convert while frames go on."""

    landmarks: list[Landmark]
    threshold: float  # of a target's score
    fixed_from_corrected: Transform
    total_drift_sigma: float
    drift_ratio: float  # measured over expected
    correction_sigma: float
    revisits: list[Revisit]
    jumps: list[tuple[float, float]]

    def create_entries(self, drift_corrected: bool) -> list[MapEntry]:
        """Return the entries in the odometry's current coordinates, or in its initial ones."""
        min_evidence = MIN_EVIDENCE * (1 - self.threshold)
        landmarks = [
            landmark
            for landmark in self.landmarks
            if landmark.observation_count * (landmark.score - self.threshold) >= min_evidence
        ]
        if not landmarks:
            return []
        transform = IDENTITY if drift_corrected else self.fixed_from_corrected
        rotation = transform.rotation
        positions = transform.apply(np.array([landmark.position for landmark in landmarks]))
        covariances = rotation @ np.array([item.covariance for item in landmarks]) @ rotation.T
        sizes = np.array([landmark.size for landmark in landmarks])
        drifts, yaws = np.array([(item.last_seen_drift, item.yaw) for item in landmarks]).T
        if drift_corrected:
            positions += [landmark.offset for landmark in landmarks]
            positions -= smooth_drift(self.revisits, self.jumps, self.total_drift_sigma, drifts)
        drift_sigmas = drifts if drift_corrected else self.total_drift_sigma - drifts
        horizontal = (OUTLINE_SIGMA_RATIO * sizes[:, 0]) ** 2
        horizontal += (self.drift_ratio * drift_sigmas) ** 2 / 4  # drift is two sigmas of an axis
        if not drift_corrected:
            horizontal += np.minimum(drift_sigmas, self.correction_sigma) ** 2
        vertical = (HEIGHT_SIGMA_RATIO * sizes[:, 2]) ** 2
        covariances += np.column_stack([horizontal, horizontal, vertical])[:, None] * np.eye(3)
        half_yaws = (yaws + compute_yaw(rotation)) / 2
        orientations = np.zeros((len(landmarks), 4))
        orientations[:, 2], orientations[:, 3] = np.sin(half_yaws), np.cos(half_yaws)
        return [
            MapEntry(
                item.id,
                item.class_id,
                position,
                covariance,
                item.size,
                orientation,
                item.score,
                item.observation_count,
            )
            for item, position, covariance, orientation in zip(
                landmarks, positions, covariances, orientations, strict=True
            )
        ]
