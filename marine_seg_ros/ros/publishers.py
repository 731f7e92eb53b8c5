"""The per-frame publishers. Except for `targets`, a message is built only for a subscriber."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import cv2
import numpy as np
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.qos_overriding_options import QoSOverridingOptions

from marine_seg_ros import topics
from marine_seg_ros.perception.decoding import Frame
from marine_seg_ros.perception.result import Result
from marine_seg_ros.perception.visualization import draw_overlay
from marine_seg_ros.ros.markers import create_target_markers
from marine_seg_ros.ros.message_types import ROS_MESSAGES, get_message_type

LATCHED_QOS = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# Topic: message type and queue depth.
FRAME_OUTPUTS = {
    topics.TARGETS: ("vision_msgs/Detection2DArray", 10),
    topics.GRASPS: ("vision_msgs/Detection2DArray", 10),
    topics.GRASPABLE: ("vision_msgs/Detection3DArray", 10),
    topics.SELECTED: ("vision_msgs/Detection3DArray", 10),
    topics.MARKERS: ("visualization_msgs/MarkerArray", 1),
    topics.MASK: ("sensor_msgs/Image", 2),
    topics.INSTANCES: ("sensor_msgs/Image", 2),
    topics.OVERLAY: ("sensor_msgs/Image", 1),
    topics.COMPRESSED_OVERLAY: ("sensor_msgs/CompressedImage", 1),
}


class Publishers:
    def __init__(self, node: Node) -> None:
        self._node = node
        overriding_options = QoSOverridingOptions.with_default_policies()
        self._publishers = {
            topic: node.create_publisher(
                get_message_type(type_name), topic, depth, qos_overriding_options=overriding_options
            )
            for topic, (type_name, depth) in FRAME_OUTPUTS.items()
        }
        self._label_publisher = node.create_publisher(
            get_message_type("vision_msgs/LabelInfo"), topics.LABEL_INFO, LATCHED_QOS
        )

    def publish_labels(self, classes: Sequence[str], threshold: float) -> None:
        header = ROS_MESSAGES.make_header(self._node.get_clock().now().nanoseconds, "")
        self._label_publisher.publish(ROS_MESSAGES.make_label_info(header, classes, threshold))

    def publish_targets(self, header: Any, result: Result, classes: Sequence[str]) -> None:
        if not result.blind:
            message = ROS_MESSAGES.make_targets(header, result.targets, classes)
            self._publishers[topics.TARGETS].publish(message)

    def publish_optional_outputs(
        self, header: Any, get_frame: Callable[[], Frame], result: Result, classes: Sequence[str]
    ) -> None:
        """Publish the topics that have a subscriber, the most urgent first."""
        messages, targets = ROS_MESSAGES, result.targets
        harvest, segmentation = result.harvest, result.segmentation
        builders: dict[str, Callable[[], Any]] = {}
        if harvest and segmentation and not result.blind:
            builders = {
                topics.SELECTED: lambda: messages.make_grasp_targets(
                    header, harvest.selected, classes
                ),
                topics.GRASPS: lambda: messages.make_targets(header, targets, classes, grasps=True),
                topics.GRASPABLE: lambda: messages.make_grasp_targets(
                    header, harvest.graspable, classes
                ),
                topics.MASK: lambda: messages.make_image(header, segmentation.mask),
                topics.INSTANCES: lambda: messages.make_instances(
                    header, targets, segmentation.image_size
                ),
                topics.MARKERS: lambda: create_target_markers(
                    header, targets, classes, harvest.selected
                ),
            }

        @cache
        def get_overlay() -> np.ndarray:
            frame = get_frame()
            return draw_overlay(frame, result, classes, frame.size)

        builders[topics.OVERLAY] = lambda: messages.make_image(header, get_overlay())
        builders[topics.COMPRESSED_OVERLAY] = lambda: messages.make_jpeg(
            header, cv2.imencode(".jpg", get_overlay())[1]
        )
        for topic, build_message in builders.items():
            if (publisher := self._publishers[topic]).get_subscription_count():
                publisher.publish(build_message())
