"""Lifecycle, parameters and start-up of the real node."""

import subprocess
import sys

import pytest
from helpers.node_client import make_image
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import GetParameters

from marine_seg_ros.ros.diagnostics import WARN
from marine_seg_ros.ros.node import SegNode
from marine_seg_ros.ros.tools.node_process import build_node_command, wait_until
from marine_seg_ros.settings import Settings


def change_state(client, name):
    transition = Transition(id=getattr(Transition, f"TRANSITION_{name}"))
    return client.call_service(ChangeState, "change_state", transition=transition).success


def test_node_applies_live_parameters_in_its_own_namespace(start_node, dive_image):
    client, other_client = start_node(tracking=False), start_node(tracking=False)
    camera = client.create_matched_publisher()
    for name, value, reason in (
        ("score_threshold", 2.0, "0 to 1"),
        ("classes", ["cod"], "cod"),
        ("backend", "cpu", "unconfigured"),
        ("min_size", None, "a number"),
    ):
        response = client.set_node_parameter(name, value)
        assert not response.successful and reason in response.reason
    assert client.set_node_parameter("backend", "auto").successful  # as `ros2 param load` does
    assert client.set_node_parameter("score_threshold", 1).successful
    assert not client.wait_for_result(camera, make_image(dive_image)).detections
    other_camera = other_client.create_matched_publisher()
    assert other_client.wait_for_result(other_camera, make_image(dive_image)).detections

    assert client.set_node_parameter("score_threshold", None).successful
    assert client.wait_for_result(camera, make_image(dive_image)).detections
    assert client.set_node_parameter("score_threshold", 0.7).successful
    response = client.call_service(GetParameters, "get_parameters", names=["score_threshold"])
    assert response.values[0].double_value == 0.7


def test_node_loads_dumped_and_vehicle_wide_parameter_file(start_node, tmp_path):
    start_node(node=False)
    path = tmp_path / "vehicle.yaml"
    path.write_text(
        "/**:\n  ros__parameters:\n    base_frame: base_link\n    min_size: 1\n"
        "/sonar/**:\n  ros__parameters:\n    max_size: 2.0\n"
        "/seg_node:\n  ros__parameters:\n    camera_pitch: null\n    classes: ''\n"
        "    use_sim_time: false\n    qos_overrides:\n      /targets:\n        publisher:\n"
        "          depth: 10\n"
    )
    node = SegNode(cli_args=["--ros-args", "--params-file", str(path)])
    assert node.settings == Settings(min_size=1.0)
    assert node.get_parameter("camera_pitch").value is None
    node.destroy_node()


def test_node_lifecycle_never_reuses_id_and_refuses_invalid_transition(start_node, dive_image):
    client, ids = start_node(autostart=False, tracking=False), []
    assert client.wait_for_diagnostic("camera", "not active")[0] == WARN
    for _ in range(2):
        assert change_state(client, "CONFIGURE") and change_state(client, "ACTIVATE")
        assert not change_state(client, "CONFIGURE")
        camera = client.create_matched_publisher()
        result = client.wait_for_result(camera, make_image(dive_image))
        ids += [detection.id for detection in result.detections]
        assert change_state(client, "DEACTIVATE") and change_state(client, "CLEANUP")
        wait_until(lambda c=camera: not c.get_subscription_count(), "the node to unsubscribe")
    assert len(set(ids)) == len(ids) >= 4


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"model": "missing.onnx"}, "not found"),
        ({"model": __file__}, "corrupt"),
        ({"min_size": -1}, "min_size must"),
        ({"min_sise": 1}, "did you mean"),
    ],
)
def test_main_prints_one_error_for_invalid_parameter(parameters, cause):
    command = build_node_command(**parameters)
    process = subprocess.run(command, capture_output=True, text=True, timeout=120)
    [line] = process.stderr.splitlines()
    assert process.returncode == 1 and cause in line


@pytest.mark.parametrize("package", ["rclpy", "cv2", "tf2_msgs"])
def test_main_names_missing_package(package):
    code = (
        f"import sys; sys.modules[{package!r}] = None; "
        "from marine_seg_ros.ros.main import main; sys.exit(main())"
    )
    command = [sys.executable, "-c", code]
    process = subprocess.run(command, capture_output=True, text=True, timeout=120)
    [line] = process.stderr.splitlines()
    assert process.returncode == 1 and package in line
