import cv2
import numpy as np
import pytest
from helpers.node_client import make_next_header
from helpers.support import run_cli
from rclpy.serialization import deserialize_message

from marine_seg_ros.ros.message_types import ROS_MESSAGES, get_message_type
from marine_seg_ros.rosbag.reader import Bag
from marine_seg_ros.rosbag.typestore import load_typestore

UPSTREAM_TYPE_HASHES = {
    "Detection2DArray": "RIHS01_214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968",
    "LabelInfo": "RIHS01_3d37df4015cdf660cc851c51897f2acd957e1ca6205ba0a99aebffb9406b0783",
}


def test_make_image_is_readable_by_cv_bridge(dive_image):
    if np.__version__ >= "2":
        pytest.skip("cv_bridge needs numpy 1; the Python 3.10 environment has it")
    bridge = pytest.importorskip("cv_bridge", reason="cv_bridge is not installed").CvBridge()
    image = dive_image[:101, :333]
    for pixels in (image, image[..., 0], image[..., 0] * np.uint16(200)):
        message = ROS_MESSAGES.make_image(make_next_header(), pixels)
        assert np.array_equal(bridge.imgmsg_to_cv2(message), pixels)
    jpeg = ROS_MESSAGES.make_jpeg(make_next_header(), cv2.imencode(".jpg", image)[1])
    assert np.abs(bridge.compressed_imgmsg_to_cv2(jpeg).astype(int) - image).mean() < 2


@pytest.mark.parametrize(("name", "expected_hash"), UPSTREAM_TYPE_HASHES.items())
def test_vision_msgs_have_upstream_type_hashes(name, expected_hash):
    assert load_typestore().hash_rihs01(f"vision_msgs/msg/{name}") == expected_hash


def test_output_bag_is_readable_by_rclpy(dive_bag, tmp_path):
    assert run_cli("replay", dive_bag, "--out", tmp_path / "out", "--output-bag") == 0
    bag = Bag(tmp_path / "out/bag")
    latest = {
        record.topic: deserialize_message(record.data, get_message_type(record.message_type))
        for record in bag.read(bag.topics)
    }
    for topic in ("/targets", "/targets/graspable"):
        position = latest[topic].detections[0].results[0].pose.pose.position
        assert position.z == pytest.approx(1, abs=0.1)
    assert latest["/segmentation/mask"].header == latest["/targets"].header
    assert latest["/targets/map"].detections[0].bbox.center.position.z == pytest.approx(0, abs=0.02)
