"""Subscriptions that take their QoS from the topic's publishers.

A best-effort subscription loses most large images from a reliable publisher, and a reliable one
receives nothing from a best-effort publisher, so no fixed QoS works.
"""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from marine_seg_ros import topics
from marine_seg_ros.ros.message_types import get_message_type

try:
    from rclpy.event_handler import SubscriptionEventCallbacks
except ImportError:  # Humble
    from rclpy.qos_event import SubscriptionEventCallbacks

RAW_TYPE = "sensor_msgs/msg/Image"
COMPRESSED_TYPE = "sensor_msgs/msg/CompressedImage"
FFMPEG_TYPE = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
PACKET_QUEUE_DEPTH = 30  # a lost video packet corrupts the frames up to the next keyframe
# Default: 1. Every command and every transform counts, not only the latest.
INPUT_QUEUE_DEPTHS = {
    topics.DEPTH: 3,
    topics.DISPARITY: 3,
    topics.ALTITUDE: 10,
    topics.IMU: 10,
    topics.ODOMETRY: 10,
    **dict.fromkeys((topics.TF, topics.TF_STATIC, topics.SELECT, topics.TAKEN), 100),
}
LATCHED_INPUTS = (topics.CAMERA_INFO, topics.IGNORE_MASK, topics.TF_STATIC)
MAX_LISTED_TOPICS = 8
Callback = Callable[[Any], None]


class QosMatchingSubscription:
    def __init__(
        self, node: Node, type_name: str, topic: str, callback: Callback, queue_depth: int = 1
    ) -> None:
        self.type_name, self.topic = type_name, node.resolve_topic_name(topic)
        self._node, self._unresolved_topic, self._callback = node, topic, callback
        self._queue_depth = queue_depth
        self._subscription: Any = None
        self._policies: tuple[ReliabilityPolicy, DurabilityPolicy] | None = None

    @property
    def is_reliable(self) -> bool:
        return self._policies is None or self._policies[0] == ReliabilityPolicy.RELIABLE

    def list_publishers(self) -> list[Any]:
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        return [publisher for publisher in publishers if publisher.topic_type == self.type_name]

    def match_publishers(self) -> None:
        """Subscribe, or subscribe again if the publishers' QoS has changed."""
        policies = self._select_policies([info.qos_profile for info in self.list_publishers()])
        if policies == self._policies:
            return
        self.close()
        self._subscription = self._node.create_subscription(
            get_message_type(self.type_name),
            self._unresolved_topic,
            self._callback,
            QoSProfile(depth=self._queue_depth, reliability=policies[0], durability=policies[1]),
            # No warning for a QoS mismatch, which the next call corrects.
            event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
        )
        self._policies = policies

    def close(self) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
        self._subscription = self._policies = None

    def _select_policies(self, profiles: list[Any]) -> tuple[ReliabilityPolicy, DurabilityPolicy]:
        latched = [qos for qos in profiles if qos.durability == DurabilityPolicy.TRANSIENT_LOCAL]
        if self._unresolved_topic == topics.TF_STATIC and latched:
            profiles = latched  # as tf2: one volatile publisher must not hide the others' messages
        is_latched = self._unresolved_topic in LATCHED_INPUTS and 0 < len(latched) == len(profiles)
        is_reliable = all(qos.reliability == ReliabilityPolicy.RELIABLE for qos in profiles)
        return (
            ReliabilityPolicy.RELIABLE if is_reliable else ReliabilityPolicy.BEST_EFFORT,
            DurabilityPolicy.TRANSIENT_LOCAL if is_latched else DurabilityPolicy.VOLATILE,
        )


class CameraSubscription:
    """Subscribes to one transport of a camera: the first that has a publisher."""

    def __init__(self, node: Node, topic: str, transport: str, callback: Callback) -> None:
        self._node = node
        resolved_topic = node.resolve_topic_name(topic)
        base_topic = resolved_topic.removesuffix("/compressed").removesuffix("/ffmpeg")
        compressed_topic = f"{base_topic}/compressed"
        default_name = node.resolve_topic_name(topics.COMPRESSED_IMAGE, only_expand=True)
        if node.resolve_topic_name(topics.COMPRESSED_IMAGE) != default_name:
            compressed_topic = topics.COMPRESSED_IMAGE  # remapped by its own name
        candidates = [(COMPRESSED_TYPE, compressed_topic), (COMPRESSED_TYPE, topic)]
        if find_spec(FFMPEG_TYPE.partition("/")[0]):
            ffmpeg_candidates = [(FFMPEG_TYPE, f"{base_topic}/ffmpeg"), (FFMPEG_TYPE, topic)]
            is_named = resolved_topic.endswith("/ffmpeg")
            candidates = ffmpeg_candidates if is_named else candidates + ffmpeg_candidates
        self._candidates = [
            QosMatchingSubscription(node, *candidate, callback, PACKET_QUEUE_DEPTH)
            for candidate in candidates
            if transport != "raw"
        ]
        if transport == "raw" or (transport == "auto" and base_topic == resolved_topic):
            self._candidates.insert(0, QosMatchingSubscription(node, RAW_TYPE, topic, callback))
        self.current = self._candidates[0]

    def match_publishers(self) -> None:
        published = (candidate for candidate in self._candidates if candidate.list_publishers())
        selected = next(published, self.current)
        if selected is not self.current:
            self.current.close()
            self.current = selected
        selected.match_publishers()

    def close(self) -> None:
        self.current.close()

    def diagnose_timeout(self) -> str:
        """Return the likely reason that no image arrives, and its fix."""
        self.match_publishers()
        topic = self.current.topic
        if self.current.list_publishers():
            if self.current.is_reliable:
                return f"{topic} has a publisher, but it sends nothing; check the camera's driver"
            return (
                f"{topic} has a best-effort publisher, but nothing arrives. Large images are lost "
                "that way: start the camera with config/fastdds_large_images.xml"
            )
        if publishers := self._node.get_publishers_info_by_topic(topic):
            return f"{topic} carries {publishers[0].topic_type}; check image_topic and transport"
        camera_topics = [
            name
            for name, type_names in self._node.get_topic_names_and_types()
            if {RAW_TYPE, COMPRESSED_TYPE, FFMPEG_TYPE} & set(type_names)
            and "segmentation/" not in name
            and self._node.count_publishers(name)
        ]
        if camera_topics:
            listing = ", ".join(camera_topics[:MAX_LISTED_TOPICS])
            return f"nothing publishes {topic}; set image_topic to one of {listing}"
        return f"nothing publishes {topic} or any other image; check the camera and ROS_DOMAIN_ID"


def create_input_subscriptions(
    node: Node, callback: Callable[[str, Any], None]
) -> list[QosMatchingSubscription]:
    """Return a subscription for each optional input. `callback` takes the topic and the message."""
    return [
        QosMatchingSubscription(
            node, type_name, topic, partial(callback, topic), INPUT_QUEUE_DEPTHS.get(topic, 1)
        )
        for topic, type_name in topics.INPUT_TYPES.items()
    ]
