from dataclasses import replace

import numpy as np
import pytest
from helpers.bags import make_image_message
from helpers.support import make_compressed_depth_fields
from helpers.video import encode_packets, get_frame_index, make_video_frame

from marine_seg_ros import topics
from marine_seg_ros.rosbag.typestore import BAG_MESSAGES, make_message
from marine_seg_ros.rosbag.writer import create_bag
from marine_seg_ros.sources.factory import open_frame_source
from marine_seg_ros.sources.to_messages import convert_sensor_message


@pytest.mark.parametrize(("encoder", "codec"), [("libx264", "h264"), ("libx265", "h265")])
def test_bag_source_decodes_video_topic_in_capture_order(encoder, codec, tmp_path):
    packets = encode_packets([make_video_frame(index) for index in range(12)], encoder, b_frames=2)
    with create_bag(tmp_path) as bag:
        for index, packet in enumerate(packets):
            header = BAG_MESSAGES.make_header(1 + packet.pts, "camera")
            data = np.frombuffer(bytes(packet), np.uint8)
            message = make_message(
                "sensor_msgs/CompressedImage", header=header, format=codec, data=data
            )
            bag.write({"video": message}, 1 + index)
    frames = list(open_frame_source(tmp_path).iter_frames())
    assert [get_frame_index(frame.decode(None)) for frame in frames] == list(range(12))
    assert [frame.nanoseconds for frame in frames] == list(range(1, 13))
    assert {(frame.message, frame.frame_id) for frame in frames} == {(None, "camera")}


def test_bag_source_bounds_depth_images_in_camera_gap(tmp_path):
    depth = BAG_MESSAGES.make_image(make_image_message(0).header, np.ones((2, 2), np.float32))
    with create_bag(tmp_path) as bag:
        for second in range(1, 103):
            messages = {"image": make_image_message(0)} if second in (1, 101) else {"depth": depth}
            bag.write(messages, second * 10**9)
    _, last_frame = open_frame_source(tmp_path).iter_frames()
    times = [message.received for message in last_frame.sensor_messages]
    assert times == [*range(2, 14), *range(89, 101), 102]


def test_bag_source_gives_frames_distinct_names(tmp_path):
    with create_bag(tmp_path) as bag:
        for index, name in enumerate(("a-000002", "a", "A")):
            frame_name = make_message("std_msgs/String", data=name)
            bag.write({topics.FRAME_NAME: frame_name, "image": make_image_message(0)}, 1 + index)
    assert len({frame.name.lower() for frame in open_frame_source(tmp_path).iter_frames()}) == 3


def test_convert_sensor_message_expands_compressed_depth(tmp_path):
    image, depth_m = make_image_message(0), np.linspace(0.5, 2, 48).reshape(6, 8)
    fields = make_compressed_depth_fields(depth_m, "16UC1")
    depth = make_message("sensor_msgs/CompressedImage", header=image.header, **fields)
    with create_bag(tmp_path) as bag:
        bag.write({"camera/depth/compressedDepth": depth, "camera/image": image}, 1)
    [frame] = open_frame_source(tmp_path).iter_frames()
    [sensor_message] = frame.sensor_messages
    samples = convert_sensor_message(sensor_message).data.view(np.float32)
    assert samples == pytest.approx(depth_m.ravel(), abs=0.001)
    corrupt = replace(depth, data=depth.data[:20])
    assert convert_sensor_message(replace(sensor_message, message=corrupt)) is None
