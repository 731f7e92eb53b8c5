import runpy
import subprocess
import sys
import time

import numpy as np
import pytest
from helpers.support import ROOT

pytest.importorskip("rclpy", reason="rclpy is not installed; run `make env`")

from helpers.node_client import convert_bag_message
from rosgraph_msgs.msg import Clock
from vision_msgs.msg import Detection3D, Detection3DArray, ObjectHypothesisWithPose

from marine_seg_ros import topics
from marine_seg_ros.ros.message_types import ROS_MESSAGES
from marine_seg_ros.ros.publishers import LATCHED_QOS
from marine_seg_ros.ros.tools.node_process import wait_until
from marine_seg_ros.rosbag.typestore import BAG_MESSAGES
from marine_seg_ros.sources.frame_source import CAMERA_FRAME
from marine_seg_ros.sources.synthetic import make_dive_messages
from marine_seg_ros.synthetic.dive import ODOM_FROM_SEABED

PLANNER = ROOT / "examples" / "planner.py"
CRUISE_ALTITUDE_M, STEP_M, FRAME_INTERVAL_NS = 0.9, 0.04, 10**8


class SimulatedVehicle:
    """A level, downward camera over the rendered dive, which follows the planner's goals."""

    def __init__(self, client, dive):
        self.client, self.dive, self.nanoseconds = client, dive, 10**12
        self.position = self.goal = np.array([1.4, 1.4, -CRUISE_ALTITUDE_M])  # seabed frame
        self.positions_by_stamp, self.grasp_position = {}, None
        self.camera = client.create_matched_publisher()
        self.clock = client.create_publisher(Clock, "/clock", 10)

    def run_step(self):
        self._update_goal()
        offset = self.goal - self.position
        self.position = self.position + offset * min(1, STEP_M / (np.linalg.norm(offset) + 1e-9))
        self.nanoseconds += FRAME_INTERVAL_NS
        header = BAG_MESSAGES.make_header(self.nanoseconds, CAMERA_FRAME)
        self.positions_by_stamp[header.stamp.sec, header.stamp.nanosec] = self.position
        view = self.dive.render_pose(self.position, np.eye(3))
        image = convert_bag_message(BAG_MESSAGES.make_image(header, view.pixels))
        self.clock.publish(Clock(clock=image.header.stamp))
        self.client.publish_inputs(make_dive_messages(self.dive, view, self.nanoseconds))
        self.camera.publish(image)
        deadline = time.monotonic() + 2  # the first frames have no result
        while time.monotonic() < deadline:
            time.sleep(0.05)
            if self.client.find_message(topics.SELECTED, image.header):
                break

    def _update_goal(self):
        points, grasps = (self.client.received[f"planner/{name}"] for name in ("look_at", "grasp"))
        if points:
            point = points[-1].point
            self.goal = ODOM_FROM_SEABED @ (point.x, point.y, point.z + CRUISE_ALTITUDE_M)
        if grasps:
            stamp, point = grasps[-1].header.stamp, grasps[-1].pose.position
            camera_position = self.positions_by_stamp[stamp.sec, stamp.nanosec]
            self.grasp_position = camera_position + np.array([point.x, point.y, point.z])
            self.goal = self.grasp_position - (0, 0, 0.2)
        points.clear()
        grasps.clear()


def test_planner_harvests_two_animals_with_real_node(start_node, dive):
    client = start_node(sensor_wait=1.0)
    client.subscribe_to_output("geometry_msgs/PointStamped", "planner/look_at")
    client.subscribe_to_output("geometry_msgs/PoseStamped", "planner/grasp")
    client.subscribe_to_output("std_msgs/String", topics.TAKEN)
    client.subscribe_to_output("vision_msgs/Detection3DArray", topics.MAP, LATCHED_QOS)
    taken, maps = client.received[topics.TAKEN], client.received[topics.MAP]
    vehicle, grasped_indices = SimulatedVehicle(client, dive), []
    arguments = ["-r", f"__ns:={client.get_namespace()}", "-p", "use_sim_time:=true"]
    with subprocess.Popen([sys.executable, PLANNER, "--ros-args", *arguments]) as planner:
        try:
            wait_until(lambda: client.count_publishers(topics.TAKEN), "the planner", 90)
            for _ in range(600):
                vehicle.run_step()
                if len(taken) > len(grasped_indices):
                    distances = np.hypot(*(dive.seabed.centers - vehicle.grasp_position[:2]).T)
                    assert distances.min() < 0.04 and abs(vehicle.grasp_position[2]) < 0.01
                    assert -vehicle.position[2] < 0.31
                    grasped_indices.append(distances.argmin())
                if len(grasped_indices) == 2:
                    break
        finally:
            planner.kill()
    assert len(set(grasped_indices)) == 2
    taken_ids = {message.data for message in taken}
    assert taken_ids <= {entry.id for message in maps for entry in message.detections}
    wait_until(lambda: not taken_ids & {entry.id for entry in maps[-1].detections}, "the map")
    assert maps[-1].detections and maps[-1].header.frame_id == "odom"


@pytest.mark.parametrize(
    ("age", "variance", "expected_calls"),
    [(0, 1e-4, ["move", "close"]), (0, 1.0, ["move"]), (5, 1e-4, [])],
)
def test_planner_closes_only_on_fresh_certain_grasp(start_node, age, variance, expected_calls):
    start_node(node=False)
    planner, calls = runpy.run_path(str(PLANNER))["Planner"](), []
    planner.goal_id, planner.limits["max_age"] = "7", 2.5
    planner.move_gripper = lambda _: calls.append("move")
    planner.close_gripper = lambda: calls.append("close")
    result = ObjectHypothesisWithPose()
    result.pose.pose.position.z, result.pose.covariance[14] = 0.2, variance
    header = ROS_MESSAGES.make_header(round((planner.get_time() - age) * 1e9), CAMERA_FRAME)
    detections = [Detection3D(id="7", results=[result])]
    planner.approach_animal(Detection3DArray(header=header, detections=detections))
    planner.destroy_node()
    assert calls == expected_calls
