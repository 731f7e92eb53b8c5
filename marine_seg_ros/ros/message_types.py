"""rclpy's message classes, and a MessageBuilder for them."""

import array
import importlib
from functools import cache
from typing import Any

import numpy as np

from marine_seg_ros.messages import MessageBuilder


@cache
def get_message_type(type_name: str) -> Any:
    """Return the class for a name such as "std_msgs/Header" or "std_msgs/msg/Header"."""
    package, *_, name = type_name.split("/")
    return getattr(importlib.import_module(f"{package}.msg"), name)


def _create_byte_array(data: np.ndarray) -> "array.array[int]":
    # rclpy validates any other sequence byte by byte, which takes a quarter of a second at 1080p.
    byte_array = array.array("B")
    byte_array.frombytes(data.data)
    return byte_array


ROS_MESSAGES = MessageBuilder(
    lambda type_name, /, **fields: get_message_type(type_name)(**fields), _create_byte_array
)
