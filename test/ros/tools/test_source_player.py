import threading
from dataclasses import replace

import numpy as np

from marine_seg_ros import topics
from marine_seg_ros.ros.publishers import LATCHED_QOS
from marine_seg_ros.ros.tools.node_process import wait_until
from marine_seg_ros.ros.tools.source_player import SourcePlayer
from marine_seg_ros.sources.synthetic import open_dive_source


def test_source_player_latches_static_inputs_and_rectifies_camera_info(start_node, dive):
    client, source = start_node(node=False), open_dive_source(dive, 1)
    [frame] = source.iter_frames()
    for sensor_message in frame.sensor_messages:
        if sensor_message.topic == topics.CAMERA_INFO:
            sensor_message.message.k, sensor_message.message.d = np.ones(9), np.ones(5)
    source = replace(source, iter_frames=lambda: iter([frame]), topics={topics.IMAGE: "image_rect"})
    client.subscribe_to_output("sensor_msgs/Image", topics.IMAGE)
    assert list(SourcePlayer(client, threading.Event()).play_source(source)) == [frame]
    latched_topics = topics.TF_STATIC, topics.CAMERA_INFO
    for topic in latched_topics:
        client.subscribe_to_output(topics.INPUT_TYPES[topic], topic, LATCHED_QOS)
    wait_until(lambda: all(client.received[topic] for topic in latched_topics), "latched messages")
    [info] = client.received[topics.CAMERA_INFO]
    assert np.array_equal(info.k, dive.intrinsics.ravel()) and not any(info.d)
