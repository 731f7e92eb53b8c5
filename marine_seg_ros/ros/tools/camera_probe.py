"""Checks of a camera topic, through the subscription that the node uses."""

import time
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np
from rclpy.exceptions import InvalidTopicNameException
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from marine_seg_ros.errors import Finding, FrameDecodeError
from marine_seg_ros.perception.stream_decoder import PendingFrame, StreamDecoder
from marine_seg_ros.perception.visibility import create_gray_thumbnail, detect_exposure_failure
from marine_seg_ros.ros.session import open_ros_session
from marine_seg_ros.ros.subscriptions import CameraSubscription
from marine_seg_ros.utils.timestamps import get_stamp_seconds

MAX_LOSS_FRACTION = 0.05


def probe_camera(topic: str, seconds: float) -> Iterator[Finding]:
    arrivals: list[tuple[float, float]] = []
    decoder, latest_frames = StreamDecoder(), deque[PendingFrame](maxlen=1)

    def record_arrival(message: Any) -> None:
        arrivals.append((time.time(), get_stamp_seconds(message)))
        latest_frames.extend(decoder.add_message(message))

    with open_ros_session():
        node, executor = Node("marine_seg_doctor"), SingleThreadedExecutor()
        executor.add_node(node)
        try:
            camera = CameraSubscription(node, topic, "auto", record_arrival)
        except (InvalidTopicNameException, RuntimeError):
            yield "FAIL", f"{topic!r} is not a valid topic name"
            return
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            camera.match_publishers()
            executor.spin_once(timeout_sec=0.05)
        if not arrivals:
            yield "FAIL", camera.diagnose_timeout()
            return
        qos = "reliable" if camera.current.is_reliable else "best-effort"
        yield "ok", f"{camera.current.topic}: {camera.current.type_name.rpartition('/')[2]}, {qos}"
    latest_frames.extend(decoder.flush())
    yield _check_image(latest_frames[0]) if latest_frames else ("FAIL", "no video keyframe arrived")
    yield from (("warn", warning) for warning in decoder.warnings)
    yield from _check_timing(np.array(arrivals))


def _check_image(pending: PendingFrame) -> Finding:
    try:
        frame = pending.decode(None)
    except FrameDecodeError as error:
        return "FAIL", f"the frames can't be decoded: {error}"
    if blind := detect_exposure_failure(create_gray_thumbnail(frame.pixels)):
        return "warn", f"the image is {blind}; check the lamps and the exposure"
    return "ok", "{}x{} {}".format(*frame.size, getattr(pending.message, "encoding", "compressed"))


def _check_timing(arrivals: np.ndarray) -> Iterator[Finding]:
    received, stamps = arrivals.T
    if len(received) < 3:
        yield "warn", f"only {len(received)} frames arrived; see docs/install.md on large images"
        return
    yield "ok", f"{(len(received) - 1) / np.ptp(received):.1f} frames a second"
    intervals = np.diff(stamps)
    if not (intervals > 0).all():
        yield "warn", "stamps are zero or don't advance, so a planner can't tell a target's age"
        return
    loss = (
        1 - len(intervals) / np.maximum(np.rint(intervals / np.percentile(intervals, 25)), 1).sum()
    )
    advice = "; start the camera with config/fastdds_large_images.xml" * bool(
        loss > MAX_LOSS_FRACTION
    )
    yield (
        "warn" if advice else "ok",
        f"{loss:.0%} of frames lost, according to their stamps{advice}",
    )
    if abs(age := float(np.median(received - stamps))) > 1:
        yield "warn", f"stamps are {age:.1f} s old; synchronise the clocks, or set use_sim_time"
