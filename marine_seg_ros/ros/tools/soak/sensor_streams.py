"""Sensor publishers that can drop, delay and restart each of their streams."""

import time
from collections import defaultdict, deque
from collections.abc import Mapping
from typing import Any

from rclpy.node import Node
from rclpy.qos import ReliabilityPolicy

from marine_seg_ros import topics
from marine_seg_ros.ros.tools.source_player import create_input_publisher
from marine_seg_ros.rosbag.typestore import serialize


class SensorStreams:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._publishers: dict[str, Any] = {}
        self._best_effort_topics: set[str] = set()
        self._faults: dict[str, tuple[float, float | None]] = {}  # end time, and delay or None
        self._queues: dict[str, deque[tuple[float, Any]]] = defaultdict(deque)

    def drop_stream(self, topic: str, duration_s: float) -> None:
        self._faults[topic] = time.monotonic() + duration_s, None

    def delay_stream(self, topic: str, duration_s: float, delay_s: float) -> None:
        self._faults[topic] = time.monotonic() + duration_s, delay_s

    def restart_stream(self, topic: str) -> None:
        """Replace the topic's publisher with one of the other reliability."""
        if publisher := self._publishers.pop(topic, None):
            self._node.destroy_publisher(publisher)
        if topic != topics.TF_STATIC:
            self._best_effort_topics ^= {topic}

    def publish_messages(self, messages: Mapping[str, Any]) -> None:
        """Queue one bag message for each topic, and publish those that are due."""
        now = time.monotonic()
        for topic, message in messages.items():
            if topic == topics.TF_STATIC and topic in self._publishers:
                continue
            end_time, delay_s = self._faults.get(topic, (0.0, 0.0))
            queue = self._queues[topic]
            if now >= end_time:
                queue.append((now, message))
            elif delay_s is not None:
                queue.append((now + delay_s, message))
            while queue and queue[0][0] <= now:
                self._publish_message(topic, queue.popleft()[1])

    def _publish_message(self, topic: str, message: Any) -> None:
        if topic not in self._publishers:
            is_reliable = topic not in self._best_effort_topics
            policy = ReliabilityPolicy.RELIABLE if is_reliable else ReliabilityPolicy.BEST_EFFORT
            self._publishers[topic] = create_input_publisher(
                self._node, topic, message, reliability=policy
            )
        self._publishers[topic].publish(serialize(message))
