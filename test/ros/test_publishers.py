import itertools
import math
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers.node_client import convert_bag_message, make_image, make_next_header
from helpers.support import read_targets_jsonl, run_cli
from std_msgs.msg import String

from marine_seg_ros import topics
from marine_seg_ros.perception.decoding import Frame, decode_message
from marine_seg_ros.ros import publishers
from marine_seg_ros.ros.diagnostics import OK, WARN
from marine_seg_ros.ros.publishers import FRAME_OUTPUTS, LATCHED_QOS
from marine_seg_ros.ros.tools.node_process import wait_until
from marine_seg_ros.sources.factory import open_frame_source
from marine_seg_ros.sources.synthetic import make_dive_messages
from marine_seg_ros.utils.timestamps import get_stamp_nanoseconds


def test_publishers_publish_every_topic_with_image_header(start_node, dive_image):
    client = start_node(tracking=False)
    camera = client.create_matched_publisher()
    image = make_image(cv2.resize(dive_image, (1280, 720)))
    stamped_topics = FRAME_OUTPUTS.keys() - {topics.MARKERS}
    for topic in stamped_topics:
        client.wait_for_result(camera, image, topic)
    wait_until(lambda: all(client.find_message(t, image.header) for t in stamped_topics), "outputs")
    messages = {topic: client.find_message(topic, image.header) for topic in stamped_topics}
    client.subscribe_to_output("vision_msgs/LabelInfo", topics.LABEL_INFO, LATCHED_QOS)
    wait_until(lambda: client.received[topics.LABEL_INFO], topics.LABEL_INFO)
    class_map = client.received[topics.LABEL_INFO][0].class_map
    class_names = {entry.class_id: entry.class_name for entry in class_map}
    mask = decode_message(messages[topics.MASK]).pixels[..., 0]
    instances = np.frombuffer(messages[topics.INSTANCES].data, "<u2").reshape(720, 1280)
    targets, grasps = messages[topics.TARGETS].detections, messages[topics.GRASPS].detections
    assert messages[topics.MASK].encoding == "mono8" and mask.shape == (720, 1280)
    assert messages[topics.INSTANCES].encoding == "mono16" and len(targets) >= 3
    for index, (target, grasp) in enumerate(zip(targets, grasps, strict=True)):
        pixel = round(grasp.bbox.center.position.y), round(grasp.bbox.center.position.x)
        assert (target.id, target.header) == (grasp.id, image.header)
        assert class_names[mask[pixel]] == target.results[0].hypothesis.class_id
        assert instances[pixel] == index + 1
        assert math.isnan(target.results[0].pose.pose.position.z)
    assert messages[topics.GRASPABLE].detections == messages[topics.SELECTED].detections == []
    assert "libtorch" not in Path(f"/proc/{client.process.pid}/maps").read_text()
    _, values = client.wait_for_diagnostic("inference")
    assert {"backend", "precision", "model_sha256", "capture_to_publish_ms"} <= values.keys()


def test_publishers_build_nothing_without_subscriber(start_node, pipeline, dive_image, monkeypatch):
    from rclpy.node import Node

    start_node(node=False)
    node, frame = Node("publisher", namespace="/unobserved"), Frame.of(dive_image)
    outputs, result = publishers.Publishers(node), pipeline.process(frame)
    for name in ("ROS_MESSAGES", "draw_overlay", "create_target_markers"):
        monkeypatch.setattr(publishers, name, None)
    outputs.publish_optional_outputs(make_next_header(), None, result, pipeline.classes)
    assert "mask" not in vars(result.segmentation) and "graspable" not in vars(result.harvest)
    node.destroy_node()


def test_publishers_give_map_selection_and_transform_diagnostics(start_node, dive):
    client, frame_indices = start_node(), itertools.count()
    camera = client.create_matched_publisher()
    client.subscribe_to_output("vision_msgs/Detection3DArray", topics.MAP, LATCHED_QOS)

    def publish_frame(omitted_topics=()):
        view = dive.render_view(0.01 * next(frame_indices))
        image = make_image(view.pixels)
        messages = make_dive_messages(dive, view, get_stamp_nanoseconds(image))
        client.publish_inputs({t: m for t, m in messages.items() if t not in omitted_topics})
        time.sleep(0.03)  # or the image overwrites them in Fast DDS's default shared memory
        camera.publish(image)

    def wait_for_ids(topic, condition, on_poll=publish_frame):
        def get_ids():
            return [
                item.id for message in client.received[topic][-1:] for item in message.detections
            ]

        def is_met():
            client.wait_for_diagnostic("camera", "", on_poll)
            return condition(get_ids())

        wait_until(is_met, topic, 90)
        return get_ids()

    graspable_ids = wait_for_ids(topics.GRASPABLE, bool)
    animal_id = graspable_ids[0]
    wait_for_ids(topics.MAP, lambda ids: animal_id in ids)
    assert client.received[topics.MAP][-1].header.frame_id == "odom"
    for entry in client.received[topics.MAP][-1].detections:
        assert entry.bbox.center.position.z == pytest.approx(0, abs=0.04)
    assert client.wait_for_diagnostic("transforms", "is known", publish_frame)[0] == OK
    client.create_matched_publisher(String, topics.SELECT).publish(String(data=animal_id))
    wait_for_ids(topics.SELECTED, lambda ids: ids == [animal_id])
    client.create_matched_publisher(String, topics.TAKEN).publish(String(data=animal_id))
    wait_for_ids(topics.MAP, lambda ids: animal_id not in ids, on_poll=lambda: None)

    level, _ = client.wait_for_diagnostic(
        "transforms",
        "'odom' to 'base_link' is late",
        lambda: publish_frame((topics.TF, topics.ODOMETRY)),
    )
    assert level == WARN

    def has_camera_frame_position():
        client.wait_for_diagnostic(
            "transforms", "is late", lambda: publish_frame((topics.TF, topics.ODOMETRY))
        )
        detection = client.received[topics.TARGETS][-1].detections[0]
        return 0.7 < detection.results[0].pose.pose.position.z < 1.3

    wait_until(has_camera_frame_position, "a position in the camera's frame", 60)


def test_publishers_give_same_targets_as_predict(start_node, dive_bag, tmp_path):
    assert run_cli("predict", dive_bag, "--out", tmp_path / "out") == 0
    client = start_node()
    camera = client.create_matched_publisher()
    client.wait_for_diagnostic("camera", "sends nothing")
    records = read_targets_jsonl(tmp_path / "out")
    compared_count = 0
    for frame, record in zip(open_frame_source(dive_bag).iter_frames(), records, strict=True):
        image = convert_bag_message(frame.message)
        camera.publish(image)
        if "blind" in record:
            counter = f"frames_{record['blind']}"
            wait_until(lambda c=counter: client.wait_for_diagnostic("camera")[1][c] == "1", counter)
            continue
        wait_until(lambda h=image.header: client.find_message(topics.TARGETS, h), topics.TARGETS)
        detections = client.find_message(topics.TARGETS, image.header).detections
        centers = [detection.bbox.center.position for detection in detections]
        assert [[round(center.x, 3), round(center.y, 3)] for center in centers] == [
            target["centroid"] for target in record["targets"]
        ]
        compared_count += len(detections)
    assert compared_count > 20
