"""Serialization of messages for bags, without a ROS installation."""

from functools import cache
from typing import Any

import numpy as np
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from marine_seg_ros.messages import MessageBuilder
from marine_seg_ros.rosbag.vision_msgs import VISION_MSGS

FFMPEG_PACKET = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
_FFMPEG_PACKET_FIELDS = (
    "std_msgs/Header header\nint32 width\nint32 height\nstring encoding\nuint64 pts\n"
    "uint8 flags\nbool is_bigendian\nuint8[] data"
)
# The ROS 1 package has another field order. Its later versions append fields to these.
_ROS1_FFMPEG_PACKET_FIELDS = (
    "std_msgs/Header header\nuint8[] data\nint32 width\nint32 height\nstring encoding"
)
_RANGE = "sensor_msgs/msg/Range"
_RENAMED_TYPES = {"tf/msg/tfMessage": "tf2_msgs/msg/TFMessage"}


@cache
def load_typestore() -> Typestore:
    """Return Jazzy's standard types, vision_msgs and FFMPEGPacket."""
    store = get_typestore(Stores.ROS2_JAZZY)
    for name, definition in VISION_MSGS.items():
        store.register(get_types_from_msg(definition, f"vision_msgs/msg/{name}"))
    store.register(get_types_from_msg(_FFMPEG_PACKET_FIELDS, FFMPEG_PACKET))
    return store


@cache
def normalize_message_type(message_type: str) -> str:
    """Return the ROS 2 form, "package/msg/Name", of a ROS 1 or ROS 2 type name."""
    if "/msg/" not in message_type:
        message_type = message_type.replace("/", "/msg/")
    return _RENAMED_TYPES.get(message_type, message_type)


def deserialize(data: bytes, message_type: str, is_ros1: bool) -> Any:
    """Return a message with Jazzy's fields, whichever release recorded it."""
    if message_type == _RANGE:
        return _deserialize_range(data, is_ros1)
    store = load_typestore()
    try:
        cdr = store.ros1_to_cdr(data, message_type) if is_ros1 else data
        return store.deserialize_cdr(cdr, message_type)
    except (SerdeError, AssertionError):
        if is_ros1 and message_type == FFMPEG_PACKET:
            return _deserialize_ros1_ffmpeg_packet(data)
        raise


def serialize(message: Any) -> bytes:
    return bytes(load_typestore().serialize_cdr(message, message.__msgtype__))


def make_message(message_type: str, /, **fields: Any) -> Any:
    return load_typestore().types[normalize_message_type(message_type)](**fields)


@cache
def _load_humble_typestore() -> Typestore:
    return get_typestore(Stores.ROS2_HUMBLE)


@cache
def _load_ros1_typestore() -> Typestore:
    store = get_typestore(Stores.ROS1_NOETIC)
    store.register(get_types_from_msg(_ROS1_FFMPEG_PACKET_FIELDS, FFMPEG_PACKET))
    return store


def _deserialize_range(data: bytes, is_ros1: bool) -> Any:
    """Range gained a last field after Humble, so Humble's layout reads a prefix of either."""
    store = _load_humble_typestore()
    cdr = store.ros1_to_cdr(data, _RANGE) if is_ros1 else data
    definition = store.get_msgdef(_RANGE)
    parse = definition.deserialize_cdr_le if cdr[1] else definition.deserialize_cdr_be
    fields = vars(parse(cdr[4:], 0, definition.cls, store)[0])
    return make_message(_RANGE, **{**fields, "variance": 0.0})


def _deserialize_ros1_ffmpeg_packet(data: bytes) -> Any:
    store = _load_ros1_typestore()
    definition = store.get_msgdef(FFMPEG_PACKET)
    fields = vars(definition.deserialize_ros1(data, 0, definition.cls, store)[0])
    stamp, frame_id = fields["header"].stamp, fields["header"].frame_id
    header = BAG_MESSAGES.make_header(stamp.sec * 10**9 + stamp.nanosec, frame_id)
    overrides = {"header": header, "pts": 0, "flags": 0, "is_bigendian": False}
    return make_message(FFMPEG_PACKET, **fields | overrides)


BAG_MESSAGES = MessageBuilder(make_message, np.asarray)
