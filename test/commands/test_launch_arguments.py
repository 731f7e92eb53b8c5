"""The launch file's logic, checked with rclpy. test/installation runs it under `ros2 launch`."""

import tempfile

import pytest
from helpers.ros_arguments import create_reference_node, format_sections, get_parameter_values

from marine_seg_ros.commands.launch_arguments import (
    LAUNCH_ARGUMENTS,
    PARAMETER_ARGUMENTS,
    plan_nodes,
)
from marine_seg_ros.errors import UserError
from marine_seg_ros.settings import SETTING_SPECS

VEHICLE_ENVIRONMENT = {"ROS_DOMAIN_ID": "61", "ROS_DISCOVERY_SERVER": "127.0.0.1", "HOME": "/auv"}


@pytest.fixture
def plan_launch(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    defaults = {name: default for name, (default, _) in LAUNCH_ARGUMENTS.items()}
    return lambda **arguments: plan_nodes(defaults | arguments, VEHICLE_ENVIRONMENT)


def test_parameter_arguments_are_string_settings():
    assert {SETTING_SPECS[name].value_type for name in PARAMETER_ARGUMENTS} == {str}


@pytest.mark.parametrize(
    "patterns",
    [
        ["/**"],
        ["/**", "/front/seg_node"],
        ["/front/seg_node", "/**", "/**/seg_node", "front/seg_node", "/front/*"],
    ],
)
def test_plan_nodes_arguments_override_every_section(plan_launch, tmp_path, patterns):
    lines = "model: a.onnx\n    backend: tensorrt\n    use_sim_time: true"
    path = tmp_path / "vehicle.yaml"
    path.write_text(format_sections(*[(pattern, lines) for pattern in patterns]))
    (options,) = plan_launch(params_file=str(path), model="2024", use_sim_time="False")
    with create_reference_node(options["parameters"], "front") as node:
        values = get_parameter_values(node)
    assert (values["model"], values["use_sim_time"]) == ("2024", False)
    assert values["backend"] == "tensorrt"


def test_plan_nodes_remaps_every_input(plan_launch):
    sensors = ("depth", "disparity", "altitude", "imu", "odometry")
    (options,) = plan_launch(
        image_topic="/down/image/compressed", **{f"{name}_topic": f"/in/{name}" for name in sensors}
    )
    expected = {
        "camera/image_raw": "/down/image/compressed",
        "camera/camera_info": "/down/camera_info",
        "camera/depth": "/in/depth",
        "camera/disparity": "/in/disparity",
        "altitude": "/in/altitude",
        "imu": "/in/imu",
        "odometry": "/in/odometry",
    }
    with create_reference_node([], "front", options["remappings"]) as node:
        assert {topic: node.resolve_topic_name(topic) for topic in expected} == expected


def test_plan_nodes_moves_bag_playback_to_one_private_domain(plan_launch):
    nodes = plan_launch(bag="dive", rviz="true")
    assert [node["executable"] for node in nodes] == ["seg_node", "bag_player", "rviz2"]
    environment = nodes[0]["env"]
    assert all(node["env"] == environment for node in nodes)
    assert environment["ROS_DOMAIN_ID"] not in ("0", VEHICLE_ENVIRONMENT["ROS_DOMAIN_ID"])
    assert environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "LOCALHOST"
    assert environment["HOME"] == "/auv" and "ROS_DISCOVERY_SERVER" not in environment


@pytest.mark.parametrize("arguments", [{}, {"bag": "dive", "isolate_bag": "false"}])
def test_plan_nodes_keeps_current_domain(plan_launch, arguments):
    assert not any("env" in node for node in plan_launch(**arguments))


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({"params_file": "missing.yaml"}, "missing.yaml does not exist"),
        ({"bag": "dive", "isolate_bag": "ture"}, "isolate_bag must be true or false"),
    ],
)
def test_plan_nodes_rejects_invalid_argument(plan_launch, arguments, expected_message):
    with pytest.raises(UserError, match=expected_message):
        plan_launch(**arguments)
