import numpy as np
from helpers.node_client import make_image, make_next_header

from marine_seg_ros import topics
from marine_seg_ros.inference.backend import BackendError
from marine_seg_ros.ros.diagnostics import ERROR, WARN
from marine_seg_ros.ros.node import SegNode
from marine_seg_ros.ros.session import spin_in_background
from marine_seg_ros.ros.tools.node_process import wait_until
from marine_seg_ros.utils.timestamps import get_stamp_nanoseconds


def test_worker_publishes_empty_array_for_open_water_and_nothing_when_blind(start_node, dive_image):
    client = start_node()
    camera = client.create_matched_publisher()
    water = make_image(np.full((48, 64, 3), (110, 150, 40), np.uint8))
    assert client.wait_for_result(camera, water).detections == []
    truncated = make_image(dive_image)
    truncated.height *= 2
    for image, text in (
        (truncated, "blind: undecodable frame: "),
        (make_image(dive_image, "hsv8"), "hsv8"),
        (make_image(dive_image * 0), "blind: black"),
    ):
        level, _ = client.wait_for_diagnostic("camera", text, lambda i=image: camera.publish(i))
        assert level in (WARN, ERROR)
        assert not any(client.find_message(t, image.header) for t in (topics.TARGETS, topics.MASK))

    frozen = make_image(dive_image)

    def publish_frozen_image():
        frozen.header = make_next_header()
        camera.publish(frozen)

    level, values = client.wait_for_diagnostic("camera", "frozen: ", publish_frozen_image)
    assert level == ERROR and int(values["frames_bad"]) > 1
    client.wait_for_diagnostic("camera", "silent")
    assert not client.find_message(topics.TARGETS, frozen.header)
    assert client.wait_for_result(camera, water).detections == []


def test_worker_drops_old_frames_and_publishes_none_twice(start_node, dive_image):
    client = start_node(tracking=False)
    camera = client.create_matched_publisher()
    client.wait_for_result(camera, make_image(dive_image))
    images = [make_image(np.roll(dive_image[::4, ::4], shift, 1)) for shift in range(200)]
    for image in images:
        camera.publish(image)
    wait_until(lambda: client.find_message(topics.TARGETS, images[-1].header), "the newest frame")
    stamps = [get_stamp_nanoseconds(message) for message in client.received[topics.TARGETS]]
    assert stamps == sorted(set(stamps)) and len(stamps) < len(images)


def test_worker_reopens_backend_only_after_backend_error(start_node, dive_image):
    client = start_node(node=False)
    node = SegNode(namespace=client.get_namespace())
    node.trigger_configure()
    node.trigger_activate()
    segmenter, errors = node.pipeline.segmenter, []

    def run_network(pixels):
        if errors:
            raise errors.pop()
        return node.pipeline.runner(pixels)

    segmenter.network = run_network
    with spin_in_background(node):
        camera = client.create_matched_publisher()
        client.wait_for_result(camera, make_image(dive_image))
        for error, is_reopened in ((KeyError("a bug"), False), (BackendError("lost device"), True)):
            errors.append(error)
            camera.publish(failed_image := make_image(dive_image))
            assert client.wait_for_diagnostic("inference", error.args[0])[0] == ERROR
            assert client.wait_for_result(camera, make_image(dive_image)).detections
            assert not client.find_message(topics.TARGETS, failed_image.header)
            assert (node.pipeline.segmenter is not segmenter) == is_reopened
        node.trigger_shutdown()
