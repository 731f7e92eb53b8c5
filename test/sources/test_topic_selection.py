from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from marine_seg_ros import topics
from marine_seg_ros.rosbag.reader import Bag
from marine_seg_ros.rosbag.typestore import BAG_MESSAGES
from marine_seg_ros.rosbag.writer import create_bag
from marine_seg_ros.sources import synthetic
from marine_seg_ros.sources.topic_selection import select_topics

LEVEL = Rotation.identity()


def make_header(frame_id):
    return BAG_MESSAGES.make_header(1, frame_id)


def make_color(frame_id):
    return BAG_MESSAGES.make_image(make_header(frame_id), np.zeros((4, 4, 3), np.uint8))


def make_jpeg(frame_id):
    return BAG_MESSAGES.make_jpeg(make_header(frame_id), np.zeros(4, np.uint8))


def make_depth(frame_id):
    return BAG_MESSAGES.make_image(make_header(frame_id), np.ones((4, 4), np.float32))


def make_info(frame_id, focal_length=4.0):
    return synthetic.make_camera_info(make_header(frame_id), (4, 4), focal_length * np.eye(3))


def make_range(frame_id):
    return synthetic.make_altitude_message(make_header(frame_id), 1.0)


def make_imu(frame_id):
    return synthetic.make_imu_message(make_header(frame_id), LEVEL)


def make_odometry(frame_id):
    return synthetic.make_odometry_message(make_header(frame_id), "base_link", np.zeros(3), LEVEL)


def make_tf(child_frame):
    transform = synthetic.make_transform(make_header("base_link"), child_frame, np.zeros(3), LEVEL)
    return synthetic.make_tf_message(transform)


def run_selection(path, messages, requested_topics):
    with create_bag(path) as writer:
        writer.write(messages, 1)
    bag = Bag(path)
    return select_topics(bag, requested_topics), " ".join(bag.warnings)


RAW_IMU = replace(make_imu("imu"), orientation_covariance=np.full(9, -1.0))


@pytest.mark.parametrize(
    ("role", "messages", "expected_topic", "is_warned"),
    [
        (topics.DEPTH, {"front/depth": make_depth("front")}, None, True),
        (
            topics.DEPTH,
            {"front/depth": make_depth("front"), "rgbd/z": make_depth("down")},
            "/rgbd/z",
            False,
        ),
        (topics.DEPTH, {"down/depth": make_depth("")}, "/down/depth", False),
        (topics.DEPTH, {"front/image": make_color(""), "front/depth": make_depth("")}, None, True),
        (
            topics.DEPTH,
            {"front/image": make_color("down"), "front/depth": make_depth("down")},
            None,
            True,
        ),
        (
            topics.DEPTH,
            {
                "down/camera_info": make_info("down"),
                "ir/camera_info": make_info("down", 3),
                "ir/raw": make_depth("down"),
            },
            None,
            True,
        ),
        (
            topics.CAMERA_INFO,
            {"a/info": make_info("front"), "b/info": make_info("down")},
            "/b/info",
            False,
        ),
        (topics.ALTITUDE, {"sonar/forward_obstacle": make_range("sonar")}, None, True),
        (topics.ALTITUDE, {"range": make_range("front_sonar")}, None, True),
        (topics.ALTITUDE, {"range": make_range("sonar")}, "/range", True),
        (topics.ALTITUDE, {"a": make_range("a"), "b": make_range("b")}, None, True),
        (
            topics.ALTITUDE,
            {"range": make_range("sonar"), "dvl/altitude": make_range("dvl")},
            "/dvl/altitude",
            False,
        ),
        (topics.IMU, {"zed/imu/data": make_imu("zed_imu_link")}, None, True),
        (topics.IMU, {"zed/imu": make_imu("zed"), "/tf_static": make_tf("zed")}, "/zed/imu", False),
        (topics.IMU, {"imu/a": RAW_IMU, "imu/b": make_imu("imu")}, "/imu/b", False),
        (
            topics.ODOMETRY,
            {"dvl/odom": make_odometry("odom"), "odometry/filtered": make_odometry("odom")},
            "/odometry/filtered",
            False,
        ),
        (
            topics.ODOMETRY,
            {"ground_truth/odom": make_odometry("odom"), "nav": make_odometry("odom")},
            "/nav",
            False,
        ),
        (topics.TF, {"auv/tf": make_tf("camera")}, "/auv/tf", False),
    ],
)
def test_select_topics_chooses_sensor_or_warns(role, messages, expected_topic, is_warned, tmp_path):
    messages = messages | {"down/image": make_color("down")}
    selected_topics, warnings = run_selection(tmp_path, messages, {topics.IMAGE: "down/image"})
    assert selected_topics.get(role) == expected_topic
    assert bool(warnings) == is_warned


def test_select_topics_treats_transports_as_one_camera(tmp_path):
    messages = {f"image_raw/{name}": make_jpeg("camera") for name in ("zstd", "compressed")}
    assert run_selection(tmp_path, messages, {})[0] == {topics.IMAGE: "/image_raw/compressed"}


def test_select_topics_follows_requests(tmp_path):
    messages = {"image": make_color("camera"), "front": make_range("front"), "imu": make_imu("imu")}
    selected_topics, _ = run_selection(
        tmp_path, messages, {topics.ALTITUDE: "front", topics.IMU: "none"}
    )
    assert selected_topics == {topics.IMAGE: "/image", topics.ALTITUDE: "/front"}
