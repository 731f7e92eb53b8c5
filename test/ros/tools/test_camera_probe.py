import subprocess
import sys

import pytest
from helpers.node_client import make_image
from sensor_msgs.msg import Image


@pytest.mark.parametrize(
    ("topic", "exit_code", "expected_text"), [("front", 0, "640x480 bgr8"), ("rear", 1, "/front")]
)
def test_doctor_probes_camera_topic(start_node, dive_image, topic, exit_code, expected_text):
    client = start_node(node=False)
    camera = client.create_publisher(Image, "front", 1)
    client.create_timer(0.1, lambda: camera.publish(make_image(dive_image)))
    arguments = ["doctor", "--topic", f"{client.get_namespace()}/{topic}"]
    command = [sys.executable, "-m", "marine_seg_ros.cli", *arguments]
    process = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert process.returncode == exit_code and expected_text in process.stdout
