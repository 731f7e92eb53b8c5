"""seg.launch.py under `ros2 launch`, from a colcon workspace."""

import os
import re
import shutil
import signal
import subprocess

import pytest
from helpers.ros_arguments import format_sections

from marine_seg_ros import topics
from marine_seg_ros.ros.tools.node_process import wait_until

LAUNCH_COMMAND = ["ros2", "launch", "marine_seg_ros", "seg.launch.py"]
pytestmark = pytest.mark.skipif(
    not shutil.which("ros2"),
    reason="needs ros2launch, launch and launch_ros from a sourced ROS 2; "
    "PyPI, Debian and conda-forge do not have them",
)


@pytest.fixture
def run_launch(sourced_environment, tmp_path):
    return lambda *arguments: subprocess.run(
        [*LAUNCH_COMMAND, *arguments],
        env=sourced_environment,
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
    )


def test_launch_applies_arguments_over_vehicle_parameter_file(
    sourced_environment, start_node, dive_image, tmp_path
):
    from helpers.node_client import make_image

    client = start_node(node=False)
    namespace = client.get_namespace()
    (tmp_path / "vehicle.yaml").write_text(
        format_sections(
            ("/**", "base_frame: base_link"),
            (f"{namespace}/seg_node", "model: missing.onnx\n    score_threshold: null"),
        )
    )
    arguments = [f"namespace:={namespace}", "params_file:=vehicle.yaml", "model:=multnet-rt"]
    arguments += ["backend:=cpu", "precision:=fp32", "image_topic:=down/image", "imu_topic:=ahrs"]
    with subprocess.Popen(
        [*LAUNCH_COMMAND, *arguments],
        env=sourced_environment,
        cwd=tmp_path,
        start_new_session=True,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            publisher = client.create_matched_publisher(topic="down/image")
            assert (
                client.wait_for_result(publisher, make_image(dive_image), topics.MASK).width == 640
            )
            assert client.wait_for_diagnostic("inference")[1]["precision"] == "fp32"
            for topic in ("down/camera_info", "ahrs"):
                wait_until(lambda topic=topic: client.count_subscribers(topic), topic)
        finally:
            os.killpg(process.pid, signal.SIGINT)
        assert "finished cleanly" in process.stdout.read()
    assert process.returncode == 0


def test_launch_bag_publishes_nothing_on_current_domain(run_launch, start_node, dive_bag):
    client, seen_topics = start_node(node=False), set()
    live_topics = (topics.TARGETS, topics.IMAGE, topics.ALTITUDE, topics.TF, "/clock")
    client.create_timer(
        0.05, lambda: seen_topics.update(filter(client.count_publishers, live_topics))
    )
    process = run_launch(f"namespace:={client.get_namespace()}", f"bag:={dive_bag}")
    assert process.returncode == 0 and "played 12 frames" in process.stdout
    assert re.search(r"ROS_DOMAIN_ID=(\d+)", process.stdout)[1] != os.environ["ROS_DOMAIN_ID"]
    assert not seen_topics and not client.received[topics.TARGETS]


def test_launch_bag_publishes_on_current_domain_on_request(run_launch, start_node, dive_bag):
    client = start_node(node=False)
    arguments = f"namespace:={client.get_namespace()}", f"bag:={dive_bag}", "isolate_bag:=false"
    assert run_launch(*arguments).returncode == 0
    messages = client.received[topics.TARGETS]
    wait_until(lambda: any(message.detections for message in messages), "targets")
    assert messages[0].header.stamp.sec in (1000, 1001)


@pytest.mark.parametrize(
    "argument", ["model:=missing.onnx", "params_file:=missing.yaml", "bag:=missing.mcap"]
)
def test_launch_fails_on_missing_file(run_launch, argument):
    process = run_launch(argument)
    assert process.returncode and argument.partition(":=")[2] in process.stdout
