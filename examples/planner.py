"""A complete harvesting loop: choose from the map, select, approach, and mark as taken.

`move_camera`, `move_gripper` and `close_gripper` stand for the vehicle's controllers. Here they
publish goals on `planner/...`: connect them to yours. Run it in the node's namespace.
"""

import math
from typing import Any

import rclpy
from geometry_msgs.msg import PointStamped, PoseStamped
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.time import Time
from std_msgs.msg import String
from vision_msgs.msg import Detection3DArray

DEFAULT_PARAMETERS = {
    "max_age": 0.25,  # seconds: an older grasp must not move the gripper
    "reach": 0.3,  # metres from the camera at which the jaws close
    "max_sigma": 0.05,  # metres, on any axis, for the jaws to close
    "attempt_timeout": 30.0,  # seconds, after which another animal is chosen
}


class Planner(Node):
    def __init__(self) -> None:
        super().__init__("planner")
        self.limits: dict[str, Any] = {
            name: self.declare_parameter(name, default).value
            for name, default in DEFAULT_PARAMETERS.items()
        }
        self.goal_id, self.is_selected, self.deadline = "", False, 0.0
        self.last_position = (0.0, 0.0, 0.0)
        self.attempted_ids: set[str] = set()
        self.select_publisher = self.create_publisher(String, "targets/select", 10)
        self.taken_publisher = self.create_publisher(String, "targets/taken", 10)
        self.camera_publisher = self.create_publisher(PointStamped, "planner/look_at", 1)
        self.gripper_publisher = self.create_publisher(PoseStamped, "planner/grasp", 1)
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self.create_subscription(Detection3DArray, "targets/map", self.choose_animal, latched)
        self.create_subscription(Detection3DArray, "targets/graspable", self.select_animal, 1)
        self.create_subscription(Detection3DArray, "targets/selected", self.approach_animal, 1)

    def choose_animal(self, message: Detection3DArray) -> None:
        """1. Go to the mapped animal that is nearest the last one."""
        if self.goal_id and self.get_time() > self.deadline:
            self.get_logger().warning(f"timeout on animal {self.goal_id}")
            self.release_animal()
        positions = {entry.id: entry.bbox.center.position for entry in message.detections}
        if not self.goal_id and (candidate_ids := positions.keys() - self.attempted_ids):
            self.goal_id = min(
                candidate_ids,
                key=lambda key: math.dist(get_coordinates(positions[key]), self.last_position),
            )
            self.attempted_ids.add(self.goal_id)
            self.last_position = get_coordinates(positions[self.goal_id])
            self.deadline = self.get_time() + self.limits["attempt_timeout"]
        if self.goal_id in positions and not self.is_selected:
            self.move_camera(PointStamped(header=message.header, point=positions[self.goal_id]))

    def select_animal(self, message: Detection3DArray) -> None:
        """2. Lock on to it once it has a clear grasp."""
        if not self.is_selected and any(item.id == self.goal_id for item in message.detections):
            self.is_selected = True
            self.select_publisher.publish(String(data=self.goal_id))

    def approach_animal(self, message: Detection3DArray) -> None:
        """3. Follow the locked grasp. 4. Within reach, take the animal."""
        age = self.get_time() - Time.from_msg(message.header.stamp).nanoseconds / 1e9
        for detection in message.detections:
            if detection.id != self.goal_id or abs(age) > self.limits["max_age"]:
                continue
            grasp = detection.results[0].pose
            self.move_gripper(PoseStamped(header=message.header, pose=grasp.pose))
            sigma = math.sqrt(max(grasp.covariance[index] for index in (0, 7, 14)))
            distance = math.hypot(*get_coordinates(grasp.pose.position))
            if distance < self.limits["reach"] and sigma < self.limits["max_sigma"]:
                self.close_gripper()
                self.taken_publisher.publish(String(data=self.goal_id))
                self.release_animal()

    def release_animal(self) -> None:
        self.goal_id, self.is_selected = "", False
        self.select_publisher.publish(String(data=""))

    def move_camera(self, point: PointStamped) -> None:
        """Bring `point`, in the fixed frame, into view."""
        self.camera_publisher.publish(point)

    def move_gripper(self, grasp: PoseStamped) -> None:
        """Servo towards `grasp`, in the camera's optical frame. Stop when these calls stop."""
        self.gripper_publisher.publish(grasp)

    def close_gripper(self) -> None:
        print("grasp", self.goal_id, flush=True)

    def get_time(self) -> float:
        return self.get_clock().now().nanoseconds / 1e9


def get_coordinates(point: Any) -> tuple[float, float, float]:
    return point.x, point.y, point.z


if __name__ == "__main__":
    rclpy.init()
    rclpy.spin(Planner())
