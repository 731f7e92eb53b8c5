"""Sensor messages for one camera at one instant, and the poses that they give."""

from dataclasses import replace

import numpy as np
from helpers.support import draw_ellipse, make_animal
from scipy.spatial.transform import Rotation

from marine_seg_ros import topics
from marine_seg_ros.perception.localization.pose_estimation import estimate_poses
from marine_seg_ros.perception.localization.range_context import RangeContextBuilder
from marine_seg_ros.perception.localization.sensor_buffer import SensorBuffer
from marine_seg_ros.rosbag.typestore import BAG_MESSAGES
from marine_seg_ros.settings import Settings
from marine_seg_ros.sources.synthetic import (
    make_altitude_message,
    make_camera_info,
    make_imu_message,
    make_tf_message,
    make_transform,
)

IMAGE_SIZE, IMAGE_TIME, IMAGE_FRAME = (640, 480), 50.0, "camera_optical"
INTRINSICS = np.array([[500.0, 0, 320], [0, 500, 240], [0, 0, 1]])
DEFAULT_SETTINGS, DOWNWARD_SETTINGS = Settings(), Settings(camera_pitch=90)
CENTERED_ANIMAL = make_animal(draw_ellipse((320, 240), (50, 10)))
NO_ROTATION = Rotation.identity()


def make_header(frame=IMAGE_FRAME, time=IMAGE_TIME):
    return BAG_MESSAGES.make_header(round(time * 1e9), frame)


CAMERA_INFO = make_camera_info(make_header(), IMAGE_SIZE, INTRINSICS)


def make_rotation(yaw=0, pitch=0, roll=0):
    return Rotation.from_euler("ZYX", (yaw, pitch, roll), degrees=True)


def make_depth_input(metres, frame=IMAGE_FRAME, time=IMAGE_TIME):
    samples = np.broadcast_to(np.float32(metres), IMAGE_SIZE[::-1]).copy()
    return topics.DEPTH, BAG_MESSAGES.make_image(make_header(frame, time), samples)


def make_altitude_input(metres, frame="altimeter", time=IMAGE_TIME):
    return topics.ALTITUDE, make_altitude_message(make_header(frame, time), metres)


def make_imu_input(attitude, frame="imu_link", time=IMAGE_TIME):
    return topics.IMU, make_imu_message(make_header(frame, time), attitude)


def make_tf_input(parent, child, translation=(0, 0, 0), rotation=NO_ROTATION, time=None):
    """The transform is static if `time` is None."""
    transform = make_transform(make_header(parent, time or 0), child, translation, rotation)
    return topics.TF_STATIC if time is None else topics.TF, make_tf_message(transform)


def create_sensor_buffer(*inputs):
    sensors = SensorBuffer()
    for topic, message in ((topics.CAMERA_INFO, CAMERA_INFO), *inputs):
        sensors.add_message(topic, message, IMAGE_TIME)
    return sensors


def build_context(*inputs, settings=DEFAULT_SETTINGS, time=IMAGE_TIME, frame=IMAGE_FRAME):
    builder = RangeContextBuilder(create_sensor_buffer(*inputs))
    return builder.build_context(IMAGE_SIZE, time, settings, frame)


def estimate_pose(context, animal=CENTERED_ANIMAL):
    return estimate_poses([animal], context)[0]


def make_animal_grasped_at(pixel):
    animal = replace(CENTERED_ANIMAL)
    vars(animal)["grasp"] = replace(CENTERED_ANIMAL.grasp, point=tuple(pixel))
    return animal
