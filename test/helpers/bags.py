"""Small image bags in each container format."""

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from marine_seg_ros.rosbag.typestore import BAG_MESSAGES, load_typestore, serialize

IMAGE_TYPE = "sensor_msgs/msg/Image"
FRAME_COUNT = 40
FRAME_INTERVAL_NS = 10**8


def make_pixels(index):
    return np.random.default_rng(index).integers(0, 99, (120, 160, 3), np.uint8)


def make_image_message(index):
    header = BAG_MESSAGES.make_header((index + 1) * FRAME_INTERVAL_NS, "camera")
    return BAG_MESSAGES.make_image(header, make_pixels(index))


def write_image_bag(path, bag_format, indices=range(FRAME_COUNT), topics=("/camera/image",)):
    """`bag_format` is "CONTAINER" or "CONTAINER-COMPRESSION". Returns the storage file's path."""
    container, _, compression = bag_format.partition("-")
    typestore = load_typestore()
    if container == "ros1":
        path.mkdir()
        writer, typestore = rosbag1.Writer(path / "dive.bag"), get_typestore(Stores.ROS1_NOETIC)
        if compression:
            writer.set_compression(rosbag1.Writer.CompressionFormat[compression.upper()])
    else:
        plugin = rosbag2.StoragePlugin[container.upper()]
        writer = rosbag2.Writer(path, version=8, storage_plugin=plugin)
        if compression:
            mode = rosbag2.CompressionMode[compression.upper()]
            writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
    with writer:
        for topic in topics:
            connection = writer.add_connection(topic, IMAGE_TYPE, typestore=typestore)
            for index in indices:
                data = serialize(make_image_message(index))
                if container == "ros1":
                    data = load_typestore().cdr_to_ros1(data, IMAGE_TYPE)
                writer.write(connection, (index + 1) * FRAME_INTERVAL_NS, data)
    return next(file for file in path.iterdir() if file.name != "metadata.yaml")
