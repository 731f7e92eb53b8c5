"""A camera that moves over an image laid flat at z = 0, with the vehicle's sensor messages."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from marine_seg_ros import topics
from marine_seg_ros.perception.decoding import Frame
from marine_seg_ros.perception.localization.transform_buffer import Transform
from marine_seg_ros.perception.result import Result
from marine_seg_ros.pipeline import Pipeline
from marine_seg_ros.rosbag.typestore import BAG_MESSAGES
from marine_seg_ros.sources.synthetic import (
    make_altitude_message,
    make_camera_info,
    make_odometry_message,
    make_tf_message,
    make_transform,
)

IMAGE_SIZE = (640, 480)
INTRINSICS = np.array([[500, 0, 319.5], [0, 500, 239.5], [0, 0, 1]])
METRES_PER_PIXEL = 0.0025  # of the flat image: a 400x300 frame covers 1 m by 0.75 m
PIXEL_NOISE_SIGMA, ALTITUDE_NOISE_SIGMA_M = 2.0, 0.005
START_TIME_S = 1000.0
CAMERA_FRAME = "camera_optical_frame"
_BODY_FROM_OPTICAL = Rotation.from_matrix([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])


@dataclass(frozen=True)
class VehicleState:
    """The camera and the altimeter are both at the vehicle's origin."""

    time: float  # seconds from the start
    position: np.ndarray
    attitude: Rotation
    camera_pitch: float  # degrees below the vehicle's x axis

    @property
    def mounting(self) -> Rotation:
        return Rotation.from_euler("y", self.camera_pitch, degrees=True) * _BODY_FROM_OPTICAL

    @property
    def camera_pose(self) -> Transform:
        return Transform((self.attitude * self.mounting).as_matrix(), self.position)


def convert_to_world(pixel: Any) -> np.ndarray:
    """Return the position of a pixel of the flat image."""
    return np.array([pixel[0], -pixel[1], 0.0]) * METRES_PER_PIXEL


def render_image(scene: np.ndarray, state: VehicleState, rng: np.random.Generator) -> np.ndarray:
    plane = np.column_stack([convert_to_world((1, 0)), convert_to_world((0, 1)), -state.position])
    homography = INTRINSICS @ state.camera_pose.rotation.T @ plane
    pixels = cv2.warpPerspective(scene, homography, IMAGE_SIZE, borderValue=cv2.mean(scene))
    noise = PIXEL_NOISE_SIGMA * rng.standard_normal(pixels.shape, np.float32)
    return cv2.add(pixels, noise, dtype=cv2.CV_8U)


def process_view(
    pipeline: Pipeline,
    pixels: np.ndarray,
    state: VehicleState,
    altitude_error: float | None,
    pose_topic: str | None,
    ignore_mask: np.ndarray | None = None,
) -> Result:
    """Send the sensor messages of `state`, and process `pixels`.

    Args:
        altitude_error: Metres added to the altimeter's range. None: there is no altimeter.
        pose_topic: `topics.TF`; `topics.ODOMETRY`, which leaves the mounting to the settings; or
            None for no vehicle pose.
    """
    time = START_TIME_S + state.time

    def make_header(frame_id: str) -> Any:
        return BAG_MESSAGES.make_header(round(time * 1e9), frame_id)

    camera_header = make_header(CAMERA_FRAME)
    messages = {topics.CAMERA_INFO: make_camera_info(camera_header, IMAGE_SIZE, INTRINSICS)}
    vehicle_pose = make_header("odom"), "base_link", state.position, state.attitude
    if pose_topic == topics.ODOMETRY:
        messages[pose_topic] = make_odometry_message(*vehicle_pose)
    elif pose_topic == topics.TF:
        beam = Rotation.from_euler("y", 90, degrees=True)
        messages[pose_topic] = make_tf_message(
            make_transform(*vehicle_pose),
            make_transform(make_header("base_link"), CAMERA_FRAME, np.zeros(3), state.mounting),
            make_transform(make_header("base_link"), "altimeter", np.zeros(3), beam),
        )
    if altitude_error is not None:
        beam_length = state.position[2] / state.attitude.as_matrix()[2, 2] + altitude_error
        messages[topics.ALTITUDE] = make_altitude_message(make_header("altimeter"), beam_length)
    if ignore_mask is not None:
        messages[topics.IGNORE_MASK] = BAG_MESSAGES.make_image(camera_header, ignore_mask)
    for topic, message in messages.items():
        pipeline.sensors.add_message(topic, message, time)
    return pipeline.process(Frame.of(pixels), time, CAMERA_FRAME)
