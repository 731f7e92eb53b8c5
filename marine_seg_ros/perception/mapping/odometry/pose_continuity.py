"""Removes jumps from the camera's pose, such as those of a position fix or an odometry restart."""

import math
from collections.abc import Callable

import numpy as np

from marine_seg_ros.perception.localization.transform_buffer import IDENTITY, Transform

MAX_ACCELERATION = 2.0  # m/s^2, and rad/s^2 in yaw
MAX_PREDICTION_S = 1.0
# Deviations from constant velocity, as (metres, radians).
MIN_JUMP = (0.02, math.radians(2))  # tested against the tracked animals
CERTAIN_JUMP = (0.12, math.radians(15))  # accepted with none, if the image shows the same scene
JUMP_SIGMA_M = 0.015  # the error that remains after a jump
GAP_SIGMA_M = 0.05  # the error after a gap in the poses


class PoseContinuityFilter:
    """Maintains a continuous frame, which is the fixed frame until the first jump."""

    def __init__(self) -> None:
        self.continuous_from_fixed = IDENTITY
        self._pose = IDENTITY
        self._time = math.nan
        self._velocity: np.ndarray | None = None  # x, y, z and yaw, per second
        self._rejected_velocity = np.full(4, np.inf)

    def filter_pose(
        self,
        camera_pose: Transform,
        time: float,
        is_scene_continuous: bool,
        compute_error: Callable[[Transform], float | None],
    ) -> tuple[Transform, float, float]:
        """Return the pose in the continuous frame, the distance moved, and any added error (m).

        Args:
            compute_error: Gives the tracked animals' reprojection error for a pose, in metres, or
                None if no tracked animal has a position.
        """
        pose = self.continuous_from_fixed @ camera_pose
        previous_pose, interval = self._pose, time - self._time
        self._pose, self._time = pose, time
        if math.isnan(interval):
            return pose, 0.0, 0.0
        step = _compute_step(previous_pose, pose)
        if not 0 < interval <= MAX_PREDICTION_S:
            self._velocity = None
            return pose, math.hypot(*step[:3]), GAP_SIGMA_M if interval else 0.0

        is_jump = False
        if self._velocity is not None:
            deviation = step - self._velocity * interval
            # A velocity that lasts for a second frame is real motion.
            is_new = _exceeds(step - self._rejected_velocity * interval, MIN_JUMP, interval)
            if _exceeds(deviation, MIN_JUMP, 0):
                predicted_pose = _remove_deviation(pose, deviation)
                error, predicted_error = compute_error(pose), compute_error(predicted_pose)
                if error is not None and predicted_error is not None:
                    is_jump = error > 2 * predicted_error + MIN_JUMP[0] / 2
                elif is_scene_continuous and is_new:
                    is_jump = _exceeds(deviation, CERTAIN_JUMP, interval)
        if not is_jump:
            self._velocity, self._rejected_velocity = step / interval, np.full(4, np.inf)
            return pose, math.hypot(*step[:3]), 0.0
        self._rejected_velocity = step / interval
        self.correct_pose(predicted_pose, camera_pose)
        return predicted_pose, math.hypot(*(step - deviation)[:3]), JUMP_SIGMA_M

    def correct_pose(self, continuous_pose: Transform, camera_pose: Transform) -> None:
        """Record a jump: the latest `camera_pose` is `continuous_pose` in the continuous frame."""
        self.continuous_from_fixed = continuous_pose @ camera_pose.invert()
        self._pose = continuous_pose


def compute_yaw(rotation: np.ndarray) -> float:
    """Return the angle of the rotation about z that is nearest to `rotation`."""
    return math.atan2(rotation[1, 0] - rotation[0, 1], rotation[0, 0] + rotation[1, 1])


def _compute_step(previous: Transform, current: Transform) -> np.ndarray:
    yaw = compute_yaw(current.rotation @ previous.rotation.T)
    return np.array([*(current.translation - previous.translation).tolist(), yaw])


def _exceeds(deviation: np.ndarray, limits: tuple[float, float], interval: float) -> bool:
    allowance = MAX_ACCELERATION * interval**2
    x, y, z, yaw = deviation.tolist()
    return math.hypot(x, y, z) > limits[0] + allowance or abs(yaw) > limits[1] + allowance


def _remove_deviation(pose: Transform, deviation: np.ndarray) -> Transform:
    # A yaw deviation within the limit is real rotation. Removing it would turn the whole map.
    yaw = deviation[3] if abs(deviation[3]) > MIN_JUMP[1] else 0.0
    cos, sin = math.cos(yaw), math.sin(yaw)
    rotation = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    return Transform(rotation @ pose.rotation, pose.translation - deviation[:3])
