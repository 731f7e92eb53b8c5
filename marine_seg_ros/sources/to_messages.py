"""A source's frames as the messages that a vehicle would have published."""

from typing import Any

import cv2
import numpy as np

from marine_seg_ros import topics
from marine_seg_ros.errors import FrameDecodeError
from marine_seg_ros.perception.localization.depth_decoding import decode_depth
from marine_seg_ros.rosbag.typestore import BAG_MESSAGES
from marine_seg_ros.sources.frame_source import CAMERA_FRAME, SensorMessage, SourceFrame
from marine_seg_ros.utils.timestamps import NANOSECONDS_PER_SECOND

JPEG_QUALITY = 95


def get_frame_nanoseconds(source_frame: SourceFrame, index: int, rate: float) -> int:
    """Return the stamp, or one from `index` and `rate`. Never 0, which in ROS means no stamp."""
    if source_frame.nanoseconds is None:
        return NANOSECONDS_PER_SECOND + round(index * NANOSECONDS_PER_SECOND / rate)
    return source_frame.nanoseconds or 1


def make_frame_header(source_frame: SourceFrame, nanoseconds: int) -> Any:
    if source_frame.message:
        return source_frame.message.header
    return BAG_MESSAGES.make_header(nanoseconds, source_frame.frame_id or CAMERA_FRAME)


def make_image_message(
    source_frame: SourceFrame, header: Any, jpeg: bool = False
) -> tuple[str, Any]:
    """Return the node's topic and the image message. May raise FrameDecodeError."""
    message = source_frame.message
    if message is None:
        pixels = source_frame.decode(None).pixels
        if jpeg:
            data = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1]
            message = BAG_MESSAGES.make_jpeg(header, data)
        else:
            message = BAG_MESSAGES.make_image(header, pixels)
    return topics.IMAGE if hasattr(message, "encoding") else topics.COMPRESSED_IMAGE, message


def convert_sensor_message(sensor_message: SensorMessage) -> Any:
    """Return the message in the type that the node subscribes to, or None if it is corrupt."""
    message = sensor_message.message
    if sensor_message.topic != topics.DEPTH or hasattr(message, "encoding"):
        return message
    try:
        samples, metres_per_unit = decode_depth(message)
    except FrameDecodeError:
        return None
    return BAG_MESSAGES.make_image(message.header, samples * np.float32(metres_per_unit))
