"""Where the camera, the altimeter and the IMU are at an image's stamp, from TF or the settings."""

import math
import re
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from marine_seg_ros.errors import UserError
from marine_seg_ros.perception.localization.transform_buffer import (
    IDENTITY,
    MAX_SPEED_M_S,
    MAX_STEP_M,
    MissingTransformError,
    Transform,
    TransformBuffer,
    TransformError,
    compute_rotation_matrix,
    normalize_frame_id,
)
from marine_seg_ros.settings import Settings
from marine_seg_ros.utils import lazy_scipy

MAX_MOUNTING_DIFFERENCE_DEG = 5.0  # between the camera_pitch settings and TF
MAX_BEAM_TILT_DEG = 45.0  # from the vehicle's down axis
MAX_VEHICLE_TILT_DEG = 60.0  # a larger one means that the IMU's axes are not the vehicle's
MAX_REGISTRATION_ERROR = 0.002  # metres, and radians
GRAVITY_LIMITS = (8.0, 11.5)  # m/s^2: outside them, an acceleration does not indicate "up"
DOWN = np.array([0.0, 0.0, -1.0])
_BODY_FROM_OPTICAL = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
_FRD_FROM_FLU = Transform(np.diag([1.0, -1.0, -1.0]), np.zeros(3))
_Z_DOWN_FRAME = re.compile(r"(^|[_/])(ned|frd)$", re.IGNORECASE)
_CAMERA_FRAME = re.compile(r"cam|optical|zed|oak|realsense|d4\d\d", re.IGNORECASE)
_ALTIMETER_FRAME = re.compile(r"alti|down|dvl|bottom", re.IGNORECASE)
_HORIZONTAL_FRAME = re.compile(
    r"(^|[_/])(forward|fwd|front|obstacle|fls|rear|left|right|side|up|upward)([_/\d]|$)",
    re.IGNORECASE,
)


class ImuAxesError(UserError):
    """An IMU's orientation does not follow the convention that its frame implies."""


def compute_angle_degrees(first: np.ndarray, second: np.ndarray) -> float:
    """Return the angle between two unit vectors."""
    return math.degrees(math.acos(min(1.0, max(-1.0, float(first @ second)))))


def get_down_axis(frame: str) -> np.ndarray:
    """Return "down" in a level frame: -z, or +z if the name ends in `_ned` (REP 103) or `_frd`."""
    return -DOWN if _Z_DOWN_FRAME.search(frame) else DOWN


class VehicleGeometry:
    """The geometry at one instant. "Vehicle" axes are x forward, y left and z up.

    Methods raise UserError, with the frames' names, where the answer is unknown.
    """

    def __init__(
        self, transforms: TransformBuffer, image_frame: str, time: float, settings: Settings
    ) -> None:
        self._transforms, self._time, self._settings = transforms, time, settings
        self._image_frame = image_frame
        ancestors = transforms.list_ancestors(image_frame)
        self._body_frame = next(
            (frame for frame in ancestors if "base_link" in frame),
            transforms.odometry_child_frame or "base_link",
        )

    def check_registration(self, topic: str, frame_id: str) -> None:
        """Check that a message on `topic` describes the image's camera."""
        frame = normalize_frame_id(frame_id)
        if not frame or not self._image_frame or frame == self._image_frame:
            return
        offset = self._find_transform(self._image_frame, frame)
        if offset is None or (
            max(np.abs(offset.translation).max(), np.abs(offset.rotation - np.eye(3)).max())
            > MAX_REGISTRATION_ERROR
        ):
            raise UserError(
                f"{topic} is in frame {frame!r} and the image in {self._image_frame!r}; publish "
                "one that is registered to the image, or an identity transform if they coincide"
            )

    def compute_camera_pose(self, altimeter_frame: str) -> Transform:
        """Return the transform from the optical frame to `fixed_frame`."""
        fixed_frame = normalize_frame_id(self._settings.fixed_frame)
        if self._stated_mounting is None:
            return self._transforms.lookup_pose(fixed_frame, self._optical_frame, self._time)
        if self._tf_mounting is not None:
            self._check_stated_mounting(self._stated_mounting, self._tf_mounting)
        fixed_from_body = self._transforms.lookup_pose(fixed_frame, self._body_frame, self._time)
        # Odometry in NED has a z-down body, whatever its child frame is called.
        is_z_down = fixed_from_body.rotation[:, 2] @ get_down_axis(fixed_frame) > 0
        body_from_vehicle = _FRD_FROM_FLU if is_z_down else IDENTITY
        return fixed_from_body @ body_from_vehicle @ self._get_stated_camera(altimeter_frame)

    def shift_time(self, time: float) -> "VehicleGeometry":
        return VehicleGeometry(self._transforms, self._image_frame, time, self._settings)

    def compute_camera_motion(self, other_time: float, altimeter_frame: str) -> Transform | None:
        """Return the transform from the optical frame at `other_time` to the present one.

        Returns None if a pose is unknown, or the two differ by more than the vehicle can move.
        """
        if other_time == self._time:
            return IDENTITY
        try:
            other_pose = self.shift_time(other_time).compute_camera_pose(altimeter_frame)
            motion = self.compute_camera_pose(altimeter_frame).invert() @ other_pose
        except TransformError:
            return None
        max_distance = MAX_STEP_M + MAX_SPEED_M_S * abs(other_time - self._time)
        return motion if math.hypot(*motion.translation) <= max_distance else None

    def compute_beam(self, frame_id: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the origin and unit direction of the altimeter's beam, in the optical frame."""
        frame = normalize_frame_id(frame_id)
        is_named_altimeter = _ALTIMETER_FRAME.search(frame)
        if self._stated_mounting is not None:
            if not is_named_altimeter:
                self._check_stated_beam(frame)
            camera_from_vehicle = self._get_stated_camera(frame).invert()
            origin = camera_from_vehicle.apply(self._get_altimeter_position(frame))
            return origin, camera_from_vehicle.rotation @ DOWN
        is_own_frame = frame not in ("", self._image_frame)
        beam = self._find_transform(self._optical_frame, frame) if is_own_frame else None
        if beam is None:
            raise UserError(
                "altitude is unused until camera_pitch, or a transform between the altimeter's "
                f"frame {frame!r} and the image's {self._image_frame!r}, states the mounting"
            )
        if frame == self._body_frame:
            return beam.translation, beam.rotation @ get_down_axis(frame)
        return beam.translation, beam.rotation[:, 0]  # sensor_msgs/Range measures along +x

    def compute_level_down(self) -> np.ndarray | None:
        """Return the vehicle's down axis in the optical frame, or None without a mounting."""
        mounting = self._stated_mounting or self._tf_mounting
        return None if mounting is None else DOWN @ mounting.rotation

    def compute_imu_down(self, imu: Any) -> tuple[np.ndarray, bool] | None:
        """Return gravity in the optical frame, and whether the IMU's mounting came from TF.

        Returns None if the IMU gives no orientation.
        """
        quaternion = [getattr(imu.orientation, axis) for axis in "xyzw"]
        if imu.orientation_covariance[0] == -1 or not abs(math.hypot(*quaternion) - 1) < 0.1:
            return None
        frame = normalize_frame_id(imu.header.frame_id)
        down = get_down_axis(frame) @ compute_rotation_matrix(quaternion)
        acceleration = np.array([getattr(imu.linear_acceleration, axis) for axis in "xyz"])
        magnitude = math.hypot(*acceleration)
        if GRAVITY_LIMITS[0] < magnitude < GRAVITY_LIMITS[1] and acceleration @ down > 0:
            raise ImuAxesError(
                f"imu in frame {frame!r} has an orientation that contradicts its acceleration; "
                "publish it in ENU (REP 145), or end its frame_id in _ned"
            )
        if self._stated_mounting is None:
            camera_from_imu = self._find_transform(self._optical_frame, frame) if frame else None
            if camera_from_imu is not None:
                return camera_from_imu.rotation @ down, True
        elif frame != self._body_frame and (mounting := self._find_mounting(frame)):
            return mounting.rotation @ down @ self._stated_mounting.rotation, True
        if _CAMERA_FRAME.search(frame):
            raise MissingTransformError(
                f"imu is unused: its frame {frame!r} belongs to a camera, and no transform "
                f"connects it to {self._body_frame!r}"
            )
        if (mounting := self._stated_mounting or self._tf_mounting) is None:
            return None
        down = down @ _get_body_from_vehicle(frame).rotation
        if compute_angle_degrees(down, DOWN) > MAX_VEHICLE_TILT_DEG:
            raise ImuAxesError(
                f"imu in frame {frame!r} is tilted by over {MAX_VEHICLE_TILT_DEG:g} degrees; "
                f"publish its transform from {self._body_frame!r}"
            )
        return down @ mounting.rotation, False

    @cached_property
    def _optical_frame(self) -> str:
        """Some drivers label images with the camera's x-forward `_link` frame."""
        frame = self._image_frame
        if "optical" in frame or not frame.endswith("_link"):
            return frame
        children = [name for name in self._transforms.list_children(frame) if "optical" in name]
        if len(children) == 1:
            return children[0]
        if self._transforms.list_ancestors(frame) and self._stated_mounting is None:
            raise TransformError(
                f"the image's frame {frame!r} is not an optical frame (REP 103); set its frame_id "
                "to one with z forward and y down"
            )
        return ""

    @cached_property
    def _stated_mounting(self) -> Transform | None:
        """`vehicle_from_optical` by the settings, relative to the altimeter."""
        settings = self._settings
        if settings.camera_pitch is None:
            return None
        return Transform(
            _compute_rotation(settings.camera_yaw, settings.camera_pitch, settings.camera_roll),
            np.array([settings.camera_x, settings.camera_y, settings.camera_z]),
        )

    @cached_property
    def _tf_mounting(self) -> Transform | None:
        return self._find_mounting(self._optical_frame)

    def _find_transform(self, target: str, source: str) -> Transform | None:
        try:
            return self._transforms.lookup_transform(target, source, self._time)
        except MissingTransformError:
            return None

    def _find_mounting(self, frame: str) -> Transform | None:
        """Return `vehicle_from_frame` by TF. With camera_pitch set, TF's errors do not matter."""
        try:
            body_from_frame = self._find_transform(self._body_frame, frame)
        except TransformError:
            if self._stated_mounting is None:
                raise
            return None
        return body_from_frame and _get_body_from_vehicle(self._body_frame) @ body_from_frame

    def _get_altimeter_position(self, frame: str) -> np.ndarray:
        mounting = self._find_mounting(frame)
        return np.zeros(3) if mounting is None else mounting.translation

    def _get_stated_camera(self, altimeter_frame: str) -> Transform:
        """Return `vehicle_from_optical`. TF supplies the position if the settings leave it at 0."""
        stated = self._stated_mounting
        assert stated is not None
        if self._tf_mounting is not None and not stated.translation.any():
            return Transform(stated.rotation, self._tf_mounting.translation)
        position = self._get_altimeter_position(altimeter_frame) + stated.translation
        return Transform(stated.rotation, position)

    def _check_stated_beam(self, frame: str) -> None:
        is_own_frame = frame not in (self._image_frame, self._body_frame)
        if is_own_frame and (mounting := self._find_mounting(frame)):
            is_downward = compute_angle_degrees(mounting.rotation[:, 0], DOWN) < MAX_BEAM_TILT_DEG
        else:
            is_downward = not (is_own_frame and _HORIZONTAL_FRAME.search(frame))
        if not is_downward:
            raise create_beam_direction_error(frame)

    def _check_stated_mounting(self, stated: Transform, from_tf: Transform) -> None:
        cosine = (np.trace(stated.rotation.T @ from_tf.rotation) - 1) / 2
        if cosine < math.cos(math.radians(MAX_MOUNTING_DIFFERENCE_DEG)):
            raise TransformError(
                f"the transform from {self._body_frame!r} to {self._optical_frame!r} contradicts "
                "camera_pitch, camera_roll and camera_yaw; unset camera_pitch to use TF"
            )


def create_beam_direction_error(frame: str) -> UserError:
    return UserError(
        f"altitude is unused: the beam of frame {frame!r} does not point down. Use the "
        "altimeter's topic, or publish a transform whose x axis is the beam"
    )


def _get_body_from_vehicle(frame: str) -> Transform:
    return _FRD_FROM_FLU if _Z_DOWN_FRAME.search(frame) else IDENTITY


@lru_cache(maxsize=1)
def _compute_rotation(yaw: float, pitch: float, roll: float) -> np.ndarray:
    rotation = lazy_scipy.Rotation.from_euler("ZYX", (yaw, pitch, roll), degrees=True)
    return rotation.as_matrix() @ _BODY_FROM_OPTICAL
