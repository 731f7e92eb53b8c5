"""The demo: the real node, a source played to it, and a subscriber that prints its output."""

import math
import threading
from contextlib import suppress
from typing import Any

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2DArray, Detection3DArray

from marine_seg_ros import topics
from marine_seg_ros.errors import UserError
from marine_seg_ros.perception.decoding import decode_message
from marine_seg_ros.ros.map_publisher import MIN_PERIOD_S
from marine_seg_ros.ros.private_domain import use_private_domain
from marine_seg_ros.ros.session import open_ros_session, spin_in_background
from marine_seg_ros.ros.tools.node_process import (
    start_node_process,
    use_large_image_profile,
    wait_for_node,
    wait_until,
)
from marine_seg_ros.ros.tools.source_player import SourcePlayer
from marine_seg_ros.sources.frame_source import FrameSource
from marine_seg_ros.utils.timestamps import get_stamp_seconds

PRINT_INTERVAL_S = 1.0
MAX_PRINTED_MAP_ENTRIES = 40


class DemoSubscriber(Node):
    def __init__(self) -> None:
        super().__init__("demo")
        self.result_count = 0
        self.best_overlay: Any = None  # of the frame with the most targets
        self.latest_map: Any = None
        self._target_count = self._best_target_count = 0
        self._print_time = -math.inf
        self.create_subscription(Detection2DArray, topics.TARGETS, self._print_targets, 10)
        self.create_subscription(Detection3DArray, topics.MAP, self._store_map, 1)
        self.create_subscription(Image, topics.OVERLAY, self._store_overlay, 2)

    def print_final_map(self) -> None:
        earlier_map = self.latest_map
        with suppress(UserError):  # there is no map without the camera's pose
            wait_until(lambda: self.latest_map is not earlier_map, "the map", 1.5 * MIN_PERIOD_S)
        if (message := self.latest_map) is None:
            print("no map: the source has no TF or odometry that gives the camera's pose")
            return
        print(f"/{topics.MAP} has {len(message.detections)} animals in {message.header.frame_id}")
        for detection in message.detections[:MAX_PRINTED_MAP_ENTRIES]:
            position = _format_position(detection.bbox.center.position)
            print(f"{_format_identity(detection)}  {position}  {detection.bbox.size.x:.2f} m long")

    def _print_targets(self, message: Any) -> None:
        self.result_count += 1
        self._target_count, seconds = len(message.detections), get_stamp_seconds(message)
        if message.detections and abs(seconds - self._print_time) >= PRINT_INTERVAL_S:
            self._print_time = seconds
            lines = map(_format_target, message.detections)
            print(f"/{topics.TARGETS} at {seconds:.2f} s", *lines, sep="\n", flush=True)

    def _store_map(self, message: Any) -> None:
        self.latest_map = message

    def _store_overlay(self, message: Any) -> None:
        if self._target_count >= self._best_target_count:
            self._best_target_count, self.best_overlay = self._target_count, message


def run_demo(
    source: FrameSource, ros_arguments: list[str], parameters: dict[str, object]
) -> np.ndarray:
    """Return the BGR overlay of the frame with the most targets."""
    use_private_domain()
    use_large_image_profile()
    with (
        open_ros_session(),
        start_node_process(*ros_arguments, use_sim_time=True, **parameters) as process,
    ):
        subscriber = DemoSubscriber()
        with spin_in_background(subscriber):
            wait_for_node(process, lambda: subscriber.count_subscribers(topics.CAMERA_INFO))
            player = SourcePlayer(subscriber, threading.Event())
            frame_count = sum(1 for _ in player.play_source(source))
            subscriber.print_final_map()
    print(f"the node published targets for {subscriber.result_count} of {frame_count} frames")
    if subscriber.best_overlay is None:
        raise UserError("the node published nothing; its log is above")
    return decode_message(subscriber.best_overlay).pixels


def _format_identity(detection: Any) -> str:
    hypothesis = detection.results[0].hypothesis
    return f"  id {detection.id:>3} {hypothesis.class_id:13} score {hypothesis.score:.2f}"


def _format_position(position: Any) -> str:
    return f"({position.x:+.2f}, {position.y:+.2f}, {position.z:+.2f}) m"


def _format_target(detection: Any) -> str:
    center, position = detection.bbox.center.position, detection.results[0].pose.pose.position
    grasp = "no range" if math.isnan(position.z) else f"grasp {_format_position(position)}"
    return f"{_format_identity(detection)}  centroid ({center.x:5.0f}, {center.y:4.0f}) px  {grasp}"
