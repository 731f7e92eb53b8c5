"""Plays a bag, video or directory to the node as its camera and sensors, with simulated time."""

import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

from marine_seg_ros import topics
from marine_seg_ros.errors import FrameDecodeError
from marine_seg_ros.ros.message_types import get_message_type
from marine_seg_ros.ros.subscriptions import INPUT_QUEUE_DEPTHS, LATCHED_INPUTS
from marine_seg_ros.rosbag.typestore import BAG_MESSAGES, make_message, serialize
from marine_seg_ros.sources.frame_source import FrameSource, SourceFrame
from marine_seg_ros.sources.to_messages import (
    convert_sensor_message,
    get_frame_nanoseconds,
    make_frame_header,
    make_image_message,
)
from marine_seg_ros.utils.timestamps import NANOSECONDS_PER_SECOND

IMAGE_FILE_RATE_HZ = 10.0
MAX_PAUSE_S = 2.0
DISCOVERY_DELAY_S = 0.5  # for the node to match the QoS of new publishers


class _Event(NamedTuple):
    offset_s: float  # from the frame's image
    publisher: Any
    message: Any


def create_input_publisher(node: Node, topic: str, message: Any, **qos: Any) -> Any:
    """Return a publisher for one of the node's inputs, of the type of the bag `message`."""
    if topic in LATCHED_INPUTS:
        qos["durability"] = DurabilityPolicy.TRANSIENT_LOCAL
    profile = QoSProfile(depth=INPUT_QUEUE_DEPTHS.get(topic, 2), **qos)
    if topic == topics.COMPRESSED_IMAGE:
        topic = node.resolve_topic_name(topics.IMAGE).removesuffix("/compressed") + "/compressed"
    return node.create_publisher(get_message_type(message.__msgtype__), topic, profile)


def rectify_camera_info(info: Any) -> Any:
    """Return a CameraInfo whose `k` fits rectified images, as playback drops their topic's name."""
    intrinsics = np.reshape(info.p, (3, 4))[:, :3].ravel()
    return replace(
        info,
        k=intrinsics,
        d=np.zeros(len(info.d)),
        distortion_model="plumb_bob",
        r=np.eye(3).ravel(),
    )


class SourcePlayer:
    def __init__(self, node: Node, stop_event: threading.Event) -> None:
        self._node, self._stop_event = node, stop_event
        self._publishers: dict[str, Any] = {}

    def play_source(self, source: FrameSource) -> Iterator[SourceFrame]:
        """Publish at the recorded rate once the node subscribes, and yield each frame."""
        due_time, previous_nanoseconds = 0.0, None
        is_rectified = topics.is_rectified_topic(source.topics.get(topics.IMAGE, ""))
        for index, source_frame in enumerate(source.iter_frames()):
            nanoseconds = get_frame_nanoseconds(source_frame, index, IMAGE_FILE_RATE_HZ)
            events = self._list_sensor_events(source_frame, nanoseconds, is_rectified)
            try:
                header = make_frame_header(source_frame, nanoseconds)
                topic, image = make_image_message(source_frame, header)
            except FrameDecodeError as error:
                source.warnings.append(f"{source_frame.name} was skipped: {error}")
                self._publish_events(events, due_time)
                continue
            image_event = self._create_event(0.0, topic, image)
            if previous_nanoseconds is None:
                while not image_event.publisher.get_subscription_count():
                    if self._stop_event.wait(0.05):
                        return
                self._stop_event.wait(DISCOVERY_DELAY_S)
                due_time = time.monotonic()
            else:
                pause = (nanoseconds - previous_nanoseconds) / NANOSECONDS_PER_SECOND
                due_time = max(due_time + min(max(0.0, pause), MAX_PAUSE_S), time.monotonic())
            previous_nanoseconds = nanoseconds
            if not self._publish_events([*events, image_event], due_time):
                return
            yield source_frame
        self._stop_event.wait(DISCOVERY_DELAY_S)

    def _list_sensor_events(
        self, source_frame: SourceFrame, nanoseconds: int, is_rectified: bool
    ) -> list[_Event]:
        stamp = BAG_MESSAGES.make_header(nanoseconds, "").stamp
        events = [
            self._create_event(0.0, "/clock", make_message("rosgraph_msgs/Clock", clock=stamp))
        ]
        image_time = source_frame.received or nanoseconds / NANOSECONDS_PER_SECOND
        for sensor_message in source_frame.sensor_messages:
            if message := convert_sensor_message(sensor_message):
                if is_rectified and sensor_message.topic == topics.CAMERA_INFO:
                    message = rectify_camera_info(message)
                offset_s = min(round(sensor_message.received - image_time, 6), DISCOVERY_DELAY_S)
                events.append(self._create_event(offset_s, sensor_message.topic, message))
        return events

    def _create_event(self, offset_s: float, topic: str, message: Any) -> _Event:
        if topic not in self._publishers:
            self._publishers[topic] = create_input_publisher(self._node, topic, message)
        return _Event(offset_s, self._publishers[topic], message)

    def _publish_events(self, events: list[_Event], due_time: float) -> bool:
        """Return False if playback was stopped."""
        for event in sorted(events, key=lambda event: event.offset_s):
            if self._stop_event.wait(max(0.0, due_time + event.offset_s - time.monotonic())):
                return False
            event.publisher.publish(serialize(event.message))
        return True
