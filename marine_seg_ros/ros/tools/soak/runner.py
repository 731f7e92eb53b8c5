"""The node that plays a rendered dive to the segmentation node, and injects the faults."""

import itertools
import random
import subprocess
import time
from array import array
from collections import Counter
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import psutil
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2DArray, Detection3DArray

from marine_seg_ros import topics
from marine_seg_ros.ros.message_types import ROS_MESSAGES
from marine_seg_ros.ros.tools.node_process import wait_for_node, wait_until
from marine_seg_ros.ros.tools.soak.checks import (
    PositionChecker,
    compute_memory_peaks,
    has_memory_grown,
)
from marine_seg_ros.ros.tools.soak.sensor_streams import SensorStreams
from marine_seg_ros.rosbag.typestore import BAG_MESSAGES
from marine_seg_ros.sources.frame_source import CAMERA_FRAME
from marine_seg_ros.sources.synthetic import make_camera_info, make_dive_messages
from marine_seg_ros.synthetic.dive import Dive, View
from marine_seg_ros.utils.timestamps import get_stamp_nanoseconds
from marine_seg_ros.utils.timing import compute_percentiles

RATE_HZ = 30.0
VIEW_COUNT, VIEW_INTERVAL_S = 60, 0.1  # three times the dive's speed, so that stale data shows
IMAGE_SIZES = ((1920, 1080), (640, 480), (320, 240), (1280, 720))  # the largest sets the baseline
MAX_IMAGE_MB = 3e-6 * IMAGE_SIZES[0][0] * IMAGE_SIZES[0][1]
DEPTH_WIDTH = 320
MAX_SILENCE_S = 5.0
MAX_PENDING_FRAME_COUNT = 1000
FAULTY_STREAMS = (topics.DEPTH, topics.IMU, topics.TF, topics.ALTITUDE, topics.ODOMETRY)
STREAM_DELAYS_S = (0.04, 0.1, 0.3, 0.8, 2.0)
STREAM_FAULT_DURATION_S = (0.5, 4.0)


class SoakRunner(Node):
    def __init__(self, seed: int) -> None:
        super().__init__("soak")
        self._rng, self._dive = random.Random(seed), Dive(seed)
        views = [self._dive.render_view(index * VIEW_INTERVAL_S) for index in range(VIEW_COUNT)]
        self._views = itertools.cycle(views + views[-2:0:-1])
        self._image_size, self._clock_offset_ns, self._is_reliable = IMAGE_SIZES[0], 0, True
        self._camera = self.create_publisher(Image, topics.IMAGE, 1)
        self._streams, self._checker = SensorStreams(self), PositionChecker()
        self._lifecycle_client: Any = self.create_client(
            ChangeState, f"{topics.NODE_NAME}/change_state"
        )
        self._stalled_node: Node | None = None
        # By stamp: the monotonic time of publication, the view and its intrinsics.
        self._pending_frames: dict[int, tuple[float, View, np.ndarray]] = {}
        self._latencies_ms = array("f")
        self._last_result_time = time.monotonic()
        self._counts: Counter[str] = Counter(wrong_headers=0, answered=0)
        self.create_subscription(Detection2DArray, topics.TARGETS, self._check_targets, 10)
        self.create_subscription(Detection3DArray, topics.MAP, self._checker.check_map, 1)
        self.create_subscription(Detection3DArray, topics.GRASPABLE, lambda _: None, 1, raw=True)
        self.create_subscription(Image, topics.MASK, lambda _: None, 1, raw=True)

    def run_soak(
        self, process: subprocess.Popen[bytes], duration_s: float, fault_interval_s: float
    ) -> dict[str, Any]:
        """Return the report. Its `failures` is empty if the node passed."""
        wait_for_node(process, self._camera.get_subscription_count)
        faults: dict[str, Callable[[], None]] = {
            "bad_frames": self._publish_bad_frames,
            "restart_camera": self._restart_camera,
            "change_size": self._change_image_size,
            "jump_clock": self._jump_clock,
            "stall_a_subscriber": self._stall_subscriber,
            "deactivate": self._reactivate_node,
            "drop_sensors": self._drop_sensors,
            "delay_sensors": self._delay_sensors,
            "restart_sensors": self._restart_sensors,
        }
        fault_names = itertools.cycle(self._rng.sample(list(faults), len(faults)))
        memory_samples, longest_silence_s = [], 0.0
        monitored_process = psutil.Process(process.pid)
        start_time = due_time = self._last_result_time = time.monotonic()
        next_fault_time = start_time + fault_interval_s
        while True:
            now = time.monotonic()
            memory = monitored_process.memory_info()  # DDS's shared segments fill gradually
            memory_samples.append((now - start_time, (memory.rss - memory.shared) / 1e6))
            if now - start_time >= duration_s or process.poll() is not None:
                break
            if now >= next_fault_time:
                faults[fault_name := next(fault_names)]()
                self._counts[fault_name] += 1
                next_fault_time = time.monotonic() + fault_interval_s
            self._publish_frame(next(self._views))
            longest_silence_s = max(longest_silence_s, time.monotonic() - self._last_result_time)
            due_time = max(due_time + 1 / RATE_HZ, time.monotonic())
            time.sleep(max(0.0, due_time - time.monotonic()))

        baseline_mb, peak_mb = compute_memory_peaks(memory_samples)
        counts = {**self._counts, **self._checker.counts}
        checks = {
            "the node crashed": process.poll() is not None,
            "the node stalled": longest_silence_s > MAX_SILENCE_S or not counts["answered"],
            "a header was wrong, repeated, or a bad frame's": counts["wrong_headers"],
            "a position was wrong": counts["wrong_positions"] or counts["wrong_map_entries"],
            "no position was published": not (counts["positions"] and counts["map_entries"]),
            "memory grew": has_memory_grown(memory_samples, MAX_IMAGE_MB),
        }
        return {
            "seconds": round(now - start_time),
            **counts,
            "longest_silence_s": round(longest_silence_s, 2),
            # Copies, because the executor's thread may still append.
            "latency_ms": compute_percentiles(self._latencies_ms[:]),
            "position_error_mm": compute_percentiles(self._checker.errors_mm[:]),
            "baseline_peak_mb": round(baseline_mb),
            "peak_mb": round(peak_mb),
            "failures": [name for name, has_failed in checks.items() if has_failed],
        }

    def _make_image(self, pixels: np.ndarray) -> Any:
        header = ROS_MESSAGES.make_header(time.time_ns() + self._clock_offset_ns, CAMERA_FRAME)
        return ROS_MESSAGES.make_image(header, pixels)

    def _publish_frame(self, view: View) -> None:
        dive, (width, height) = self._dive, self._image_size
        image = self._make_image(cv2.resize(view.pixels, self._image_size))
        nanoseconds = get_stamp_nanoseconds(image)
        scale_x, scale_y = width / dive.size[0], height / dive.size[1]
        resizing = [[scale_x, 0, (scale_x - 1) / 2], [0, scale_y, (scale_y - 1) / 2], [0, 0, 1]]
        intrinsics = resizing @ dive.intrinsics
        depth = cv2.resize(dive.render_depth(view), (DEPTH_WIDTH, DEPTH_WIDTH * height // width))
        header = BAG_MESSAGES.make_header(nanoseconds, CAMERA_FRAME)
        messages = make_dive_messages(dive, view, nanoseconds)
        messages[topics.CAMERA_INFO] = make_camera_info(header, self._image_size, intrinsics)
        messages[topics.DEPTH] = BAG_MESSAGES.make_image(header, depth)
        self._streams.publish_messages(messages)
        self._counts["sent"] += 1
        self._pending_frames[nanoseconds] = time.monotonic(), view, intrinsics
        if len(self._pending_frames) > MAX_PENDING_FRAME_COUNT:
            self._pending_frames.pop(next(iter(self._pending_frames.copy())), None)
        self._camera.publish(image)

    def _check_targets(self, message: Any) -> None:
        pending_frame = self._pending_frames.pop(get_stamp_nanoseconds(message), None)
        if pending_frame is None or message.header.frame_id != CAMERA_FRAME:
            self._counts["wrong_headers"] += 1
            return
        publish_time, view, intrinsics = pending_frame
        self._counts["answered"] += 1
        self._last_result_time = time.monotonic()
        self._latencies_ms.append(1000 * (self._last_result_time - publish_time))
        self._checker.check_targets(message, view, intrinsics)

    def _publish_bad_frames(self) -> None:
        for field, value in (("encoding", "?"), ("height", 10**6), ("width", 0), ("step", 1)):
            image = self._make_image(next(self._views).pixels)
            setattr(image, field, value)
            self._camera.publish(image)
            time.sleep(1 / RATE_HZ)
        self._camera.publish(self._make_image(np.zeros((48, 64), np.uint8)))

    def _restart_camera(self) -> None:
        self.destroy_publisher(self._camera)
        self._is_reliable = not self._is_reliable
        policy = ReliabilityPolicy.RELIABLE if self._is_reliable else ReliabilityPolicy.BEST_EFFORT
        self._camera = self.create_publisher(
            Image, topics.IMAGE, QoSProfile(depth=1, reliability=policy)
        )

    def _change_image_size(self) -> None:
        self._image_size = IMAGE_SIZES[(IMAGE_SIZES.index(self._image_size) + 1) % len(IMAGE_SIZES)]

    def _jump_clock(self) -> None:
        self._clock_offset_ns = self._rng.randrange(-(10**13), 10**13)

    def _stall_subscriber(self) -> None:
        """Create reliable subscriptions that never take their messages."""
        if self._stalled_node:
            self._stalled_node.destroy_node()
        self._stalled_node = Node(f"stalled_{self._counts['stall_a_subscriber']}")
        self._stalled_node.create_subscription(Detection2DArray, topics.TARGETS, lambda _: None, 1)
        self._stalled_node.create_subscription(Image, topics.MASK, lambda _: None, 1)

    def _reactivate_node(self) -> None:
        for transition_id in (Transition.TRANSITION_DEACTIVATE, Transition.TRANSITION_ACTIVATE):
            request = ChangeState.Request(transition=Transition(id=transition_id))
            future = self._lifecycle_client.call_async(request)
            wait_until(future.done, "a lifecycle transition", MAX_SILENCE_S)

    def _sample_streams(self) -> list[str]:
        return self._rng.sample(FAULTY_STREAMS, self._rng.randint(2, len(FAULTY_STREAMS)))

    def _drop_sensors(self) -> None:
        for topic in self._sample_streams():
            self._streams.drop_stream(topic, self._rng.uniform(*STREAM_FAULT_DURATION_S))

    def _delay_sensors(self) -> None:
        for topic in self._sample_streams():
            duration_s = self._rng.uniform(*STREAM_FAULT_DURATION_S)
            self._streams.delay_stream(topic, duration_s, self._rng.choice(STREAM_DELAYS_S))

    def _restart_sensors(self) -> None:
        for topic in (*self._sample_streams(), topics.TF_STATIC):
            self._streams.restart_stream(topic)
