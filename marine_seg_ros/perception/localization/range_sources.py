"""Validation of depth, disparity and altitude messages, and compensation for their age."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from marine_seg_ros import topics
from marine_seg_ros.errors import UserError
from marine_seg_ros.perception.localization.camera_model import CameraModel
from marine_seg_ros.perception.localization.depth_decoding import decode_depth
from marine_seg_ros.perception.localization.range_estimation import (
    MAX_RANGE_M,
    DepthImage,
    DisparityImage,
    SeabedPlane,
)
from marine_seg_ros.perception.localization.sensor_buffer import SensorBuffer
from marine_seg_ros.perception.localization.transform_buffer import normalize_frame_id
from marine_seg_ros.perception.localization.vehicle_geometry import (
    MAX_BEAM_TILT_DEG,
    VehicleGeometry,
    compute_angle_degrees,
    create_beam_direction_error,
)
from marine_seg_ros.perception.resizing import Size, get_size
from marine_seg_ros.settings import Settings

# Standard deviations.
MEASURED_TILT_SIGMA_DEG = 1.0
TILT_RATE_SIGMA_DEG_S = 10.0
UNKNOWN_SPEED_SIGMA_M_S = 0.2

MAX_ALTITUDE_RATE_M_S = 1.0  # a faster change is a step in the seabed, and is not extrapolated
MAX_ALTITUDE_INTERVAL_S = 1.1
MAX_DEPTH_MOTION_FRACTION = 0.05  # of the range, between the stamps of the depth and the image
SUBSAMPLING_STEP = 16  # pixels


@dataclass(frozen=True)
class RangeSourceFactory:
    """Creates the range sources of the image at `time`. Methods raise UserError with the cause."""

    sensors: SensorBuffer
    geometry: VehicleGeometry
    time: float
    settings: Settings

    def create_depth_image(self, camera: CameraModel) -> DepthImage:
        stamp, message = self._get_registered_message(topics.DEPTH)
        samples, metres_per_unit = decode_depth(message)
        _check_aspect_ratio(topics.DEPTH, get_size(samples), camera.image_size)
        depths = _subsample_positive_values(samples) * metres_per_unit
        if len(depths) and depths.min() >= MAX_RANGE_M:
            raise UserError(
                f"{topics.DEPTH} has no reading under {MAX_RANGE_M:g} m: it is saturated, or not "
                "in metres (32FC1) or millimetres (16UC1)"
            )
        relative_sigma = self._compute_depth_sigma(topics.DEPTH, stamp, depths)
        return DepthImage(samples, metres_per_unit, relative_sigma)

    def create_disparity_image(self, camera: CameraModel) -> DisparityImage:
        stamp, message = self._get_registered_message(topics.DISPARITY)
        if self.settings.port == "flat":
            raise UserError(
                f"{topics.DISPARITY} is unused with port flat: refraction invalidates a stereo "
                "calibration made in air. Calibrate under water, and set port to none"
            )
        focal_baseline = float(message.f * abs(message.t))
        if message.image.encoding.upper() != "32FC1" or not 0 < focal_baseline < math.inf:
            raise UserError(
                f"{topics.DISPARITY} has encoding {message.image.encoding!r}, f {message.f:g} and "
                f"t {message.t:g}; expected 32FC1, and a positive focal length and baseline"
            )
        samples, _ = decode_depth(message.image)
        _check_aspect_ratio(topics.DISPARITY, get_size(samples), camera.image_size)
        limits = float(message.min_disparity), float(message.max_disparity or math.inf)
        depths = focal_baseline / _subsample_positive_values(samples)
        relative_sigma = self._compute_depth_sigma(topics.DISPARITY, stamp, depths)
        return DisparityImage(samples, focal_baseline, limits, camera, relative_sigma)

    def create_seabed_plane(self, down: np.ndarray | None, attitude_age: float) -> SeabedPlane:
        """`down` is gravity in the optical frame, measured `attitude_age` seconds ago, or None."""
        geometry, settings = self.geometry, self.settings
        stamp, reading = self.sensors.get_fresh_message(
            topics.ALTITUDE, self.time, settings.altitude_timeout
        )
        frame = normalize_frame_id(reading.header.frame_id)
        origin, direction = geometry.compute_beam(frame)
        if (level_down := geometry.compute_level_down()) is None:
            level_down = direction
        gravity = level_down if down is None else down
        beam_tilt = max(compute_angle_degrees(direction, axis) for axis in (level_down, gravity))
        if beam_tilt > MAX_BEAM_TILT_DEG:
            raise create_beam_direction_error(frame)
        if not _is_valid_reading(reading):
            raise UserError(
                "the altimeter has no valid reading: expected a range strictly between "
                f"{reading.min_range:g} and {_get_max_range(reading):g} m"
            )
        altitude, age_sigma = float(reading.range), 0.0
        if motion := geometry.compute_camera_motion(stamp, frame):
            if stamp != self.time:
                origin, direction = geometry.shift_time(stamp).compute_beam(frame)
            footprint = motion.apply(origin + altitude * direction)
        else:
            altitude, age_sigma = self._predict_altitude(stamp, altitude)
            footprint = origin + altitude * direction
        tilt_sigma = math.hypot(MEASURED_TILT_SIGMA_DEG, TILT_RATE_SIGMA_DEG_S * attitude_age)
        if down is None:
            tilt_sigma = settings.unknown_tilt
        return SeabedPlane(
            footprint,
            gravity,
            math.hypot(settings.range_error * altitude, age_sigma),
            math.radians(math.hypot(tilt_sigma, settings.seabed_slope)),
        )

    def _get_registered_message(self, topic: str) -> tuple[float, Any]:
        stamp, message = self.sensors.get_fresh_message(
            topic, self.time, self.settings.depth_timeout
        )
        self.geometry.check_registration(topic, message.header.frame_id)
        return stamp, message

    def _compute_depth_sigma(self, topic: str, stamp: float, depths: np.ndarray) -> float:
        """Return `range_error`, widened by the camera's motion between `stamp` and the image."""
        depths = depths[depths < MAX_RANGE_M]
        if stamp == self.time or not len(depths):
            return self.settings.range_error
        typical_depth = float(np.median(depths))
        motion_fraction = UNKNOWN_SPEED_SIGMA_M_S * abs(self.time - stamp) / typical_depth
        if motion := self.geometry.compute_camera_motion(stamp, ""):
            point = np.array([0, 0, typical_depth])
            motion_fraction = math.dist(motion.apply(point), point) / typical_depth
            if motion_fraction > MAX_DEPTH_MOTION_FRACTION:
                raise UserError(f"{topic} is stale: the camera has moved since its stamp")
        return math.hypot(self.settings.range_error, motion_fraction)

    def _predict_altitude(self, stamp: float, altitude: float) -> tuple[float, float]:
        """Return the altitude at the image's stamp, and the standard deviation that this adds.

        The second reading is at least as far from `stamp` as the image, which bounds the noise.
        """
        age = self.time - stamp
        candidates = [
            (other_stamp - stamp, float(reading.range))
            for other_stamp, reading in self.sensors.list_messages(topics.ALTITUDE)
            if 0.9 * abs(age) <= abs(other_stamp - stamp) <= MAX_ALTITUDE_INTERVAL_S
            and _is_valid_reading(reading)
        ]
        if candidates:
            interval, other_altitude = min(candidates, key=lambda item: abs(item[0] - age))
            rate = (other_altitude - altitude) / interval
            if abs(rate) <= MAX_ALTITUDE_RATE_M_S and altitude + rate * age > 0:
                return altitude + rate * age, abs(rate * age) / 2
        return altitude, UNKNOWN_SPEED_SIGMA_M_S * abs(age)


def _get_max_range(reading: Any) -> float:
    return min(float(reading.max_range) or math.inf, MAX_RANGE_M)


def _is_valid_reading(reading: Any) -> bool:
    """Many altimeters report a limit of their range when they receive no echo."""
    return bool(max(reading.min_range, 0) < reading.range < _get_max_range(reading))


def _subsample_positive_values(samples: np.ndarray) -> np.ndarray:
    subsamples = samples[::SUBSAMPLING_STEP, ::SUBSAMPLING_STEP]
    return subsamples[subsamples > 0]


def _check_aspect_ratio(topic: str, size: Size, image_size: Size) -> None:
    if not math.isclose(size[0] / size[1], image_size[0] / image_size[1], rel_tol=0.01):
        raise UserError(
            "{} is {}x{} and the image is {}x{}: the aspect ratios differ by more than 1%. "
            "Publish one that is registered to the image".format(topic, *size, *image_size)
        )
