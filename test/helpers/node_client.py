"""A camera and a planner in this process, for a real node in another."""

import itertools
import time
from collections import defaultdict

from diagnostic_msgs.msg import DiagnosticArray
from helpers.support import make_image_fields
from rcl_interfaces.srv import SetParameters
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import Image

from marine_seg_ros import topics
from marine_seg_ros.ros.message_types import ROS_MESSAGES, get_message_type
from marine_seg_ros.ros.publishers import FRAME_OUTPUTS
from marine_seg_ros.ros.tools.node_process import wait_until
from marine_seg_ros.ros.tools.source_player import create_input_publisher
from marine_seg_ros.rosbag.typestore import serialize
from marine_seg_ros.sources.frame_source import CAMERA_FRAME

_stamps = itertools.count(10**12, 10**8)


def make_next_header():
    return ROS_MESSAGES.make_header(next(_stamps), CAMERA_FRAME)


def make_image(pixels, encoding="bgr8", **layout):
    fields = make_image_fields(encoding, pixels, **layout)
    fields["data"] = ROS_MESSAGES.make_byte_array(fields["data"])
    return Image(header=make_next_header(), **fields)


def convert_bag_message(message):
    return deserialize_message(serialize(message), get_message_type(message.__msgtype__))


class NodeTestClient(Node):
    def __init__(self, namespace):
        super().__init__("test_client", namespace=namespace)
        self.received, self.statuses = defaultdict(list), {}
        self._input_publishers = {}
        for topic, (type_name, _) in FRAME_OUTPUTS.items():
            self.subscribe_to_output(type_name, topic)
        self.create_subscription(DiagnosticArray, "/diagnostics", self._store_statuses, 10)

    def subscribe_to_output(self, type_name, topic, qos=50):
        self.create_subscription(
            get_message_type(type_name), topic, self.received[topic].append, qos
        )

    def create_matched_publisher(self, message_type=Image, topic=topics.IMAGE, reliable=True):
        policy = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        qos = QoSProfile(depth=30, reliability=policy)
        publisher = self.create_publisher(message_type, topic, qos)
        wait_until(publisher.get_subscription_count, f"the node to subscribe to {topic}", 90)
        return publisher

    def publish_inputs(self, bag_messages):
        """Publish a bag message on each of the node's input topics in the mapping."""
        for topic, message in bag_messages.items():
            if topic not in self._input_publishers:
                self._input_publishers[topic] = create_input_publisher(self, topic, message)
            self._input_publishers[topic].publish(serialize(message))

    def wait_for_result(self, camera, message, topic=topics.TARGETS):
        """Publish `message` under new stamps until one has a result, as discovery takes time."""
        for _ in range(12):
            message.header = make_next_header()
            camera.publish(message)
            deadline = time.monotonic() + 3
            while time.monotonic() < deadline:
                if result := self.find_message(topic, message.header):
                    return result
                time.sleep(0.005)
        raise AssertionError(f"no message on {topic}")

    def find_message(self, topic, header):
        return next((item for item in self.received[topic][::-1] if item.header == header), None)

    def wait_for_diagnostic(self, name, text="", on_poll=lambda: None):
        """Return the level and values of a new status whose message contains `text`."""
        self.statuses.pop(name, None)
        matches = []

        def has_matching_status():
            on_poll()
            time.sleep(0.05)
            if (status := self.statuses.get(name)) and text in status.message:
                matches.append(status)
            return matches

        wait_until(has_matching_status, f"{text!r} in the {name} diagnostic", 60)
        return matches[0].level[0], {pair.key: pair.value for pair in matches[0].values}

    def call_service(self, service_type, name, **fields):
        client = self.create_client(service_type, f"{topics.NODE_NAME}/{name}")
        assert client.wait_for_service(90)
        time.sleep(0.2)  # the response channel is matched after the request channel
        future = client.call_async(service_type.Request(**fields))
        wait_until(future.done, name)
        return future.result()

    def set_node_parameter(self, name, value):
        parameter = Parameter(name, value=value).to_parameter_msg()
        return self.call_service(SetParameters, "set_parameters", parameters=[parameter]).results[0]

    def _store_statuses(self, message):
        for status in message.status:
            node_name, _, name = status.name.partition(": ")
            if node_name == f"{self.get_namespace()}/{topics.NODE_NAME}":
                self.statuses[name] = status
