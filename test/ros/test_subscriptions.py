import time
from fractions import Fraction

import cv2
import numpy as np
import pytest
from helpers.node_client import make_image, make_next_header
from helpers.support import compute_foreground_iou, encode_color_formats
from sensor_msgs.msg import CompressedImage, Image

from marine_seg_ros import topics
from marine_seg_ros.perception.decoding import decode_message
from marine_seg_ros.ros.diagnostics import ERROR, OK
from marine_seg_ros.ros.message_types import ROS_MESSAGES, get_message_type
from marine_seg_ros.ros.subscriptions import COMPRESSED_TYPE, FFMPEG_TYPE
from marine_seg_ros.ros.tools.node_process import wait_until
from marine_seg_ros.rosbag.typestore import BAG_MESSAGES
from marine_seg_ros.sources.frame_source import CAMERA_FRAME
from marine_seg_ros.sources.synthetic import make_altitude_message, make_camera_info
from marine_seg_ros.utils.timestamps import get_stamp_nanoseconds


def make_jpeg(pixels, suffix=".jpg"):
    return ROS_MESSAGES.make_jpeg(make_next_header(), cv2.imencode(suffix, pixels)[1])


def test_camera_subscription_accepts_every_encoding(start_node, dive_image):
    client = start_node(tracking=False)

    def get_mask(camera, message):
        return decode_message(client.wait_for_result(camera, message, topics.MASK)).pixels[..., 0]

    camera = client.create_matched_publisher()
    expected = get_mask(camera, make_image(dive_image))
    masks = {
        encoding: get_mask(camera, make_image(samples, encoding, padding=6, big_endian=True))
        for encoding, samples in encode_color_formats(dive_image).items()
    }
    client.destroy_publisher(camera)
    camera = client.create_matched_publisher(CompressedImage, topics.COMPRESSED_IMAGE)
    masks |= {
        suffix: get_mask(camera, make_jpeg(dive_image, suffix)) for suffix in (".jpg", ".png")
    }
    for name, mask in masks.items():
        assert compute_foreground_iou(mask, expected) > 0.75, name


def test_camera_subscription_explains_timeout_and_matches_restarted_camera(start_node, dive_image):
    client = start_node(tracking=False)
    client.create_publisher(Image, "other/image", 1)
    assert client.wait_for_diagnostic("camera", "other/image")[0] == ERROR
    for index, reliable in enumerate((False, True, False)):
        camera = client.create_matched_publisher(reliable=reliable)
        image = make_image(cv2.resize(dive_image, (320 + index, 240)))
        assert client.wait_for_result(camera, image).detections
        client.destroy_publisher(camera)
    assert client.wait_for_diagnostic("camera", "silent")[0] == ERROR


def test_camera_subscription_accepts_compressed_topic_of_any_name(start_node, dive_image):
    client = start_node("-r", f"{topics.IMAGE}:=image_compressed", tracking=False)
    camera = client.create_matched_publisher(CompressedImage, "image_compressed")
    assert client.wait_for_result(camera, make_jpeg(dive_image)).detections


@pytest.mark.parametrize(
    ("type_name", "suffix", "codec_field"),
    [(COMPRESSED_TYPE, "compressed", "format"), (FFMPEG_TYPE, "ffmpeg", "encoding")],
)
def test_camera_subscription_decodes_every_video_packet(
    start_node, dive, type_name, suffix, codec_field
):
    import av

    pytest.importorskip(type_name.partition("/")[0], reason=f"{type_name} is not installed")
    encoder = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height, encoder.pix_fmt = 640, 480, "yuv420p"
    encoder.time_base = Fraction(1, 30)
    encoder.options = {"preset": "ultrafast", "tune": "zerolatency", "crf": "18"}
    client, message_type = start_node(tracking=False), get_message_type(type_name)
    camera = client.create_matched_publisher(message_type, f"{topics.IMAGE}/{suffix}")
    client.wait_for_diagnostic("camera", "sends nothing")
    messages = []
    for index in range(20):
        frame = av.VideoFrame.from_ndarray(dive.render_view(index / 10).pixels, "bgr24")
        frame.pts = index
        [packet] = encoder.encode(frame)
        data = ROS_MESSAGES.make_byte_array(np.frombuffer(packet, np.uint8))
        messages.append(message_type(header=make_next_header(), data=data, **{codec_field: "h264"}))
    for message in messages:  # faster than the worker, and only the first is a keyframe
        camera.publish(message)
    header = messages[-1].header
    wait_until(lambda: client.find_message(topics.TARGETS, header), "the last frame")
    truth = dive.create_ground_truth(dive.render_view(1.9))
    centroids = np.array([animal.centroid for animal in truth.animals])
    centers = [item.bbox.center.position for item in client.received[topics.TARGETS][-1].detections]
    errors = [np.hypot(*(centroids - (center.x, center.y)).T).min() for center in centers]
    assert len(errors) >= 3 and np.median(errors) < 3


def test_input_subscriptions_wait_for_depth_that_follows_its_image(start_node, dive):
    client = start_node(tracking=False, sensor_wait=2.0)
    camera, depths = client.create_matched_publisher(), []

    def publish_frame():
        image, depth = make_image(dive.render_view(len(depths) / 30).pixels), 1 + len(depths) / 100
        header = BAG_MESSAGES.make_header(get_stamp_nanoseconds(image), CAMERA_FRAME)
        client.publish_inputs(
            {topics.CAMERA_INFO: make_camera_info(header, dive.size, dive.intrinsics)}
        )
        camera.publish(image)
        time.sleep(0.15)
        samples = np.full((48, 64), depth, np.float32)
        client.publish_inputs({topics.DEPTH: BAG_MESSAGES.make_image(header, samples)})
        depths.append(depth)
        return image.header

    client.wait_for_diagnostic("range", "from depth", publish_frame)
    header = publish_frame()
    wait_until(lambda: client.find_message(topics.TARGETS, header), topics.TARGETS)
    detection = client.find_message(topics.TARGETS, header).detections[0]
    assert detection.results[0].pose.pose.position.z == pytest.approx(depths[-1])


def test_input_subscriptions_use_arrival_time_for_zero_stamps(start_node, dive):
    client = start_node(camera_pitch=90, altitude_timeout=5)
    camera, header = client.create_matched_publisher(), BAG_MESSAGES.make_header(0, "")
    zero_header, images = ROS_MESSAGES.make_header(0, CAMERA_FRAME), []
    readings = {
        topics.CAMERA_INFO: make_camera_info(header, dive.size, dive.intrinsics),
        topics.ALTITUDE: make_altitude_message(header, 0.95),
    }

    def publish_frame():
        images.append(make_image(dive.render_view(len(images) / 300).pixels))
        images[-1].header = zero_header
        client.publish_inputs(readings)
        camera.publish(images[-1])

    for _ in range(2):
        assert client.wait_for_diagnostic("range", "from altimeter", publish_frame)[0] == OK
    previous, last = (message.detections for message in client.received[topics.TARGETS][-2:])
    assert {item.id for item in previous} & {item.id for item in last}
    assert last[0].header == zero_header
    assert last[0].results[0].pose.pose.position.z == pytest.approx(0.95)
    assert len(client.received[topics.MARKERS][-1].markers) > len(last)
