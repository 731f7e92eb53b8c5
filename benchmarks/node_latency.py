"""Latency from publishing a frame to receiving its targets, and of the pipeline alone."""

import itertools
import math
import time
from collections.abc import Iterator
from statistics import median
from typing import Any

import cv2
import numpy as np
import psutil
from rclpy.node import Node
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2DArray

from benchmarks.common import (
    create_data_parser,
    describe_hardware,
    iter_labelled_frames,
    print_result,
)
from benchmarks.moved_frames import create_typical_views
from marine_seg_ros import topics
from marine_seg_ros.perception.decoding import Frame
from marine_seg_ros.pipeline import Pipeline
from marine_seg_ros.ros.message_types import ROS_MESSAGES
from marine_seg_ros.ros.private_domain import use_private_domain
from marine_seg_ros.ros.session import open_ros_session, spin_in_background
from marine_seg_ros.ros.tools import node_process
from marine_seg_ros.utils.memory import keep_large_buffers
from marine_seg_ros.utils.timing import compute_percentiles

CASES = [  # image size, frames per second
    ((320, 240), 30),
    ((640, 480), 30),
    ((1920, 1080), 30),
    ((3840, 2160), 15),
    ((640, 480), 200),
]
ROUND_SECONDS = 2
ReceivedMessages = list[tuple[float, Any]]  # monotonic time of receipt, serialised message


def iter_paced_indices(rate: float, seconds: float) -> Iterator[int]:
    start = time.monotonic()
    for index in range(int(rate * seconds)):
        time.sleep(max(0.0, start + index / rate - time.monotonic()))
        yield index


def time_pipeline(pipeline: Pipeline, images: list[np.ndarray], rate: float) -> float:
    """Return median milliseconds at the camera's `rate`: idle time between frames cools caches."""
    results = (
        pipeline.process(Frame.of(images[index % len(images)]), time.monotonic())
        for index in iter_paced_indices(rate, 1)
    )
    return median(sum(result.stage_durations_ms.values()) for result in results)


def time_node(
    publisher: Any, received: ReceivedMessages, messages: list[Any], rate: float
) -> tuple[list[float], list[int], float]:
    """Return each result's latency and target count, and the median duration of `publish`."""
    publish_times, publish_durations_ms = [], []
    received.clear()
    for index in iter_paced_indices(rate, ROUND_SECONDS):
        message = messages[index % len(messages)]
        message.header = ROS_MESSAGES.make_header(time.time_ns(), str(index))
        publish_times.append(time.monotonic())
        publisher.publish(message)
        publish_durations_ms.append(1000 * (time.monotonic() - publish_times[-1]))
    time.sleep(0.2)
    latencies, target_counts = [], []
    for receipt_time, data in received:
        targets = deserialize_message(data, Detection2DArray)
        latencies.append(1000 * (receipt_time - publish_times[int(targets.header.frame_id)]))
        target_counts.append(len(targets.detections))
    return latencies, target_counts, median(publish_durations_ms)


def compute_latency_growth(latencies: list[float]) -> float:
    """Return the median of the last fifth of `latencies` minus that of the first."""
    count = max(1, len(latencies) // 5)
    return median(latencies[-count:]) - median(latencies[:count])


def compare_latencies(images: list[np.ndarray], rate: float, seconds: float) -> dict[str, Any]:
    """Alternate between the node and the pipeline, so that drift in load affects both equally."""
    node, pipeline = Node("camera"), Pipeline()
    received: ReceivedMessages = []
    publisher = node.create_publisher(Image, topics.IMAGE, 1)
    node.create_subscription(
        Detection2DArray,
        topics.TARGETS,
        lambda data: received.append((time.monotonic(), data)),
        10,
        raw=True,
    )
    messages = [ROS_MESSAGES.make_image(ROS_MESSAGES.make_header(0, ""), image) for image in images]
    rounds, pipeline_ms, publish_ms, start = [], [], [], time.monotonic()
    with node_process.start_node_process() as process, spin_in_background(node):
        node_process.wait_for_node(process, publisher.get_subscription_count)
        startup_seconds = time.monotonic() - start
        target_counts = time_node(publisher, received, messages, rate)[1]  # warm-up
        for _ in range(math.ceil(seconds / ROUND_SECONDS)):
            latencies, _, duration_ms = time_node(publisher, received, messages, rate)
            rounds.append(latencies)
            publish_ms.append(duration_ms)
            pipeline_ms.append(time_pipeline(pipeline, images, rate))
        memory_mb = psutil.Process(process.pid).memory_info().rss / 1e6
    return {
        "targets": median(target_counts),
        "pipeline_ms": round(median(pipeline_ms), 2),
        "latency_ms": compute_percentiles(list(itertools.chain(*rounds))),
        "added_ms": round(median(np.subtract(list(map(median, rounds)), pipeline_ms)), 2),
        "added_by_publish_call_ms": round(median(publish_ms), 2),
        "growth_in_a_round_ms": round(median(map(compute_latency_growth, rounds)), 2),
        "result_rate_hz": median(map(len, rounds)) / ROUND_SECONDS,
        "memory_mb": round(memory_mb),
        "start_s": round(startup_seconds, 1),
    }


def main() -> None:
    parser = create_data_parser(__doc__)
    parser.add_argument("--seconds", type=float, default=10, help="of frames sent in each case")
    args = parser.parse_args()
    keep_large_buffers()
    use_private_domain()
    node_process.use_large_image_profile()
    views = create_typical_views(list(iter_labelled_frames(args.data, "test")), 12)
    print_result("hardware", describe_hardware())
    with open_ros_session():
        for size, rate in CASES:
            result = compare_latencies([cv2.resize(v, size) for v in views], rate, args.seconds)
            print_result(f"{size[0]}x{size[1]} at {rate} Hz", result)


if __name__ == "__main__":
    main()
