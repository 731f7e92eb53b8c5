"""Publishes the map from its own thread, since a large map takes longer to build than a frame."""

import threading
import time
from collections.abc import Sequence
from functools import partial

from rclpy.node import Node

from marine_seg_ros import topics
from marine_seg_ros.perception.harvester import Harvester
from marine_seg_ros.ros.markers import create_map_markers
from marine_seg_ros.ros.message_types import ROS_MESSAGES, get_message_type
from marine_seg_ros.ros.publishers import LATCHED_QOS

MIN_PERIOD_S = 1.0
MAX_CPU_FRACTION = 0.05  # a map that takes longer to build is published less often
POLL_INTERVAL_S = 0.2  # for the first subscriber


class MapPublisher:
    def __init__(self, node: Node, harvester: Harvester) -> None:
        self._node, self._harvester = node, harvester
        create_publisher = partial(node.create_publisher, qos_profile=LATCHED_QOS)
        self._outputs = (
            (
                create_publisher(get_message_type("vision_msgs/Detection3DArray"), topics.MAP),
                ROS_MESSAGES.make_map,
            ),
            (
                create_publisher(
                    get_message_type("visualization_msgs/MarkerArray"), topics.MAP_MARKERS
                ),
                create_map_markers,
            ),
        )
        self._stop_event = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self, classes: Sequence[str]) -> None:
        self._stop_event.clear()
        self._thread = threading.Thread(
            target=self._publish_periodically, args=(classes,), name="map", daemon=True
        )
        self._thread.start()

    def stop(self) -> None:
        self._stop_event.set()
        if self._thread:
            self._thread.join()
        self._thread = None

    def _publish_periodically(self, classes: Sequence[str]) -> None:
        delay = 0.0
        while not self._stop_event.wait(delay):
            start_time, delay = time.thread_time(), MIN_PERIOD_S
            try:
                if not self._publish_map(classes):
                    delay = POLL_INTERVAL_S
            except Exception as error:  # the next map may succeed
                self._node.get_logger().error(f"the map failed: {error!r}")
            delay = max(delay, (time.thread_time() - start_time) / MAX_CPU_FRACTION)

    def _publish_map(self, classes: Sequence[str]) -> bool:
        """Return whether there was a map and a subscriber."""
        outputs = [output for output in self._outputs if output[0].get_subscription_count()]
        fixed_frame = self._harvester.fixed_frame
        if not (outputs and self._harvester.has_fixed_frame):
            return False
        header = ROS_MESSAGES.make_header(self._node.get_clock().now().nanoseconds, fixed_frame)
        entries = self._harvester.get_map_entries()
        if fixed_frame != self._harvester.fixed_frame:
            return False
        for publisher, build_message in outputs:
            publisher.publish(build_message(header, entries, classes))
        return True
