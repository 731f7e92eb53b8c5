"""The camera model, pose, attitude and range sources that the optional inputs give one image."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from marine_seg_ros import topics
from marine_seg_ros.errors import UserError
from marine_seg_ros.perception.localization.camera_model import CameraModel
from marine_seg_ros.perception.localization.range_estimation import (
    RangeSource,
    SeabedPlane,
)
from marine_seg_ros.perception.localization.range_sources import RangeSourceFactory
from marine_seg_ros.perception.localization.sensor_buffer import SensorBuffer
from marine_seg_ros.perception.localization.transform_buffer import (
    Transform,
    normalize_frame_id,
)
from marine_seg_ros.perception.localization.vehicle_geometry import (
    ImuAxesError,
    VehicleGeometry,
    compute_angle_degrees,
    get_down_axis,
)
from marine_seg_ros.perception.resizing import Size
from marine_seg_ros.settings import Settings

MAX_ATTITUDE_DIFFERENCE_DEG = 10.0  # between the IMU and the vehicle's pose
MAX_LOST_TILT_SIGMAS = 1.5  # of unknown_tilt: a vehicle that was tilted more is not taken as level
MIN_MOTION = 0.005  # metres, and radians
RANGE_TOPICS = (topics.DEPTH, topics.DISPARITY, topics.ALTITUDE)


@dataclass(frozen=True)
class RangeContext:
    """What the optional inputs say about one image."""

    camera: CameraModel | None = None
    ranges: dict[str, RangeSource] = field(default_factory=dict)  # by name, best first
    camera_pose: Transform | None = None  # optical frame to fixed frame
    down: np.ndarray | None = None  # measured unit gravity vector in the optical frame
    warnings: tuple[str, ...] = ()  # why a range source is unused
    transform_warnings: tuple[str, ...] = ()  # why `camera_pose` is None

    def has_moved_since(self, earlier: "RangeContext") -> bool:
        pose, earlier_pose = self.camera_pose, earlier.camera_pose
        if pose is None or earlier_pose is None:
            return False
        displacement = math.dist(pose.translation, earlier_pose.translation)
        return max(displacement, np.abs(pose.rotation - earlier_pose.rotation).max()) > MIN_MOTION

    def has_identical_readings(self, earlier: "RangeContext") -> bool:
        """Return whether altitude and attitude are both exactly unchanged, as in a simulator."""
        plane, earlier_plane = self.ranges.get("altimeter"), earlier.ranges.get("altimeter")
        return (
            self.down is not None
            and isinstance(plane, SeabedPlane)
            and isinstance(earlier_plane, SeabedPlane)
            and np.array_equal(plane.footprint, earlier_plane.footprint)
            and np.array_equal(plane.down, earlier_plane.down)
            and not self.has_moved_since(earlier)
        )


class RangeContextBuilder:
    def __init__(self, sensors: SensorBuffer) -> None:
        self._sensors = sensors
        self._last_tilt_degrees = 0.0
        self._cached_camera: tuple[object, CameraModel] | None = None

    def resolve_frame_id(self, image_frame_id: str) -> str:
        """Return the image's frame, or CameraInfo's if the image names none."""
        info = self._sensors.get_nearest_message(topics.CAMERA_INFO, 0)
        return normalize_frame_id(image_frame_id or (info.header.frame_id if info else ""))

    def build_context(
        self, image_size: Size, time: float, settings: Settings, frame_id: str = ""
    ) -> RangeContext:
        sensors = self._sensors
        geometry = VehicleGeometry(
            sensors.transforms, self.resolve_frame_id(frame_id), time, settings
        )
        warnings: list[str] = []
        transform_warnings: list[str] = []
        camera, camera_pose, down = None, None, None
        has_range_input = any(map(sensors.has_messages, RANGE_TOPICS))

        altitude = sensors.get_nearest_message(topics.ALTITUDE, time)
        if not sensors.transforms.is_empty:
            with _collect_warning(transform_warnings):
                altimeter_frame = normalize_frame_id(altitude.header.frame_id) if altitude else ""
                camera_pose = geometry.compute_camera_pose(altimeter_frame)
                down = get_down_axis(settings.fixed_frame) @ camera_pose.rotation
        if not (has_range_input or camera_pose):
            if settings.camera_pitch is not None or settings.min_size or settings.max_size:
                warnings.append("no depth or altitude has arrived")
            return RangeContext(
                warnings=tuple(warnings), transform_warnings=tuple(transform_warnings)
            )

        imu_attitude, is_attitude_usable, attitude_age = None, True, 0.0
        try:
            if sensors.has_messages(topics.IMU):
                stamp, imu = sensors.get_fresh_message(topics.IMU, time, settings.altitude_timeout)
                imu_attitude = geometry.compute_imu_down(imu)
        except UserError as error:
            warnings += [str(error)] if altitude else []
            is_attitude_usable = down is not None or not isinstance(error, ImuAxesError)
        if imu_attitude:
            (imu_down, is_mounting_known), attitude_age = imu_attitude, abs(time - stamp)
            difference = 0 if down is None else compute_angle_degrees(down, imu_down)
            if difference > MAX_ATTITUDE_DIFFERENCE_DEG:
                transform_warnings.append(
                    f"the attitude in {settings.fixed_frame!r} contradicts imu in frame "
                    f"{imu.header.frame_id!r} by over {MAX_ATTITUDE_DIFFERENCE_DEG:g} degrees"
                )
                camera_pose, is_attitude_usable = None, is_mounting_known
            down = imu_down if is_attitude_usable else None

        ranges: dict[str, RangeSource] = {}
        factory = RangeSourceFactory(sensors, geometry, time, settings)
        with _collect_warning(warnings):
            camera = self._create_camera_model(geometry, image_size, settings)
        if camera and sensors.has_messages(topics.DEPTH):
            with _collect_warning(warnings):
                ranges["depth"] = factory.create_depth_image(camera)
        if camera and sensors.has_messages(topics.DISPARITY):
            with _collect_warning(warnings):
                ranges["disparity"] = factory.create_disparity_image(camera)
        if camera and altitude:
            with _collect_warning(warnings):
                if not is_attitude_usable:
                    raise UserError("altitude is unused: the vehicle's attitude is contradictory")
                self._check_level_assumption(geometry, down, settings)
                ranges["altimeter"] = factory.create_seabed_plane(down, attitude_age)
        return RangeContext(
            camera, ranges, camera_pose, down, tuple(warnings), tuple(transform_warnings)
        )

    def _check_level_assumption(
        self, geometry: VehicleGeometry, down: np.ndarray | None, settings: Settings
    ) -> None:
        """Record the tilt, or check that it was small before the attitude was lost."""
        if down is not None:
            level_down = geometry.compute_level_down()
            tilt = 0.0 if level_down is None else compute_angle_degrees(down, level_down)
            self._last_tilt_degrees = tilt
        elif self._last_tilt_degrees > MAX_LOST_TILT_SIGMAS * settings.unknown_tilt:
            raise UserError(
                "altitude is unused: the vehicle's attitude is unknown, and it was not level when "
                "last measured"
            )

    def _create_camera_model(
        self, geometry: VehicleGeometry, image_size: Size, settings: Settings
    ) -> CameraModel:
        if (info := self._sensors.get_nearest_message(topics.CAMERA_INFO, 0)) is None:
            raise UserError("no CameraInfo has arrived")
        geometry.check_registration("CameraInfo", info.header.frame_id)
        is_rectified = topics.is_rectified_topic(self._sensors.image_topic)
        key = (
            np.concatenate([info.k, info.d, info.r, info.p]).tobytes(),
            (info.width, info.height, info.binning_x, info.binning_y, info.distortion_model),
            (info.roi, image_size, settings, is_rectified),
        )
        if self._cached_camera is None or self._cached_camera[0] != key:
            self._cached_camera = key, CameraModel(info, image_size, settings, is_rectified)
        return self._cached_camera[1]


@contextmanager
def _collect_warning(warnings: list[str]) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        warnings.append(str(error))
