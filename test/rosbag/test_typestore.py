import dataclasses

import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.base import Nodetype

from marine_seg_ros.rosbag.reader import Bag
from marine_seg_ros.rosbag.typestore import FFMPEG_PACKET, deserialize, load_typestore, serialize

TF_FIELDS = "geometry_msgs/TransformStamped[] transforms"
ROS1_PACKET_FIELDS = (
    "std_msgs/Header header\nuint8[] data\nint32 img_width\nint32 img_height\nstring encoding"
)
ROS2_PACKET_FIELDS = (
    "std_msgs/Header header\nint32 width\nint32 height\nstring encoding\nuint64 pts\n"
    "uint8 flags\nbool is_bigendian\nuint8[] data"
)


def make_filled_message(store, message_type):
    """Every number is the length of its field's name, and every string is that name."""

    def make_value(name, node_type, details):
        if node_type == Nodetype.NAME:
            return make_filled_message(store, details)
        if node_type == Nodetype.BASE:
            return {"string": name, "bool": False}.get(details[0], len(name))
        (item_node_type, item_details), length = details
        items = [make_value(name, item_node_type, item_details)] * (length or 2)
        return np.array(items, item_details[0]) if item_node_type == Nodetype.BASE else items

    fields = store.fielddefs[message_type][1]
    return store.types[message_type](**{name: make_value(name, *spec) for name, spec in fields})


def record_and_read(path, is_ros1, message_type, definition=None):
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
    if definition:
        store.register(get_types_from_msg(definition, message_type))
    message = make_filled_message(store, message_type)
    with (
        rosbag1.Writer(path / "a.bag")
        if is_ros1
        else rosbag2.Writer(path / "a", version=8) as writer
    ):
        connection = writer.add_connection("/topic", message_type, typestore=store)
        data = (store.serialize_ros1 if is_ros1 else store.serialize_cdr)(message, message_type)
        writer.write(connection, 1, data)
    return Bag(next(path.iterdir())).read_first_message("/topic")


@pytest.mark.parametrize("is_ros1", [False, True])
@pytest.mark.parametrize(
    ("message_type", "definition"),
    [
        ("tf2_msgs/msg/TFMessage", TF_FIELDS),
        ("tf/msg/tfMessage", TF_FIELDS),
        ("nav_msgs/msg/Odometry", None),
        ("stereo_msgs/msg/DisparityImage", None),
        (FFMPEG_PACKET, ROS2_PACKET_FIELDS),
    ],
)
def test_deserialize_reads_input_types(tmp_path, is_ros1, message_type, definition):
    message = record_and_read(tmp_path, is_ros1, message_type, definition)
    assert serialize(message) == serialize(
        make_filled_message(load_typestore(), message.__msgtype__)
    )


@pytest.mark.parametrize("extra_fields", ["", "\nuint64 pts\nuint8 flags"])
def test_deserialize_reads_ros1_field_order_of_ffmpeg_packet(tmp_path, extra_fields):
    packet = record_and_read(tmp_path, True, FFMPEG_PACKET, ROS1_PACKET_FIELDS + extra_fields)
    assert (packet.encoding, packet.width, packet.data.tolist()) == ("encoding", 9, [4, 4])
    assert (packet.header.stamp.sec, packet.header.frame_id) == (3, "frame_id")


def test_deserialize_reads_range_with_or_without_variance():
    message_type = "sensor_msgs/msg/Range"
    message = dataclasses.replace(make_filled_message(load_typestore(), message_type), range=1.5)
    data = serialize(message)
    assert deserialize(data, message_type, False).range == 1.5
    assert deserialize(data[:-4], message_type, False).range == 1.5
