"""The thread that processes frames. It always takes the newest, so latency cannot accumulate."""

import threading
import time
from dataclasses import dataclass
from typing import Any

from rclpy.node import Node

from marine_seg_ros.errors import FrameDecodeError
from marine_seg_ros.inference.backend import BackendError
from marine_seg_ros.perception.decoding import Frame
from marine_seg_ros.perception.resizing import get_size
from marine_seg_ros.perception.stream_decoder import PendingFrame, StreamDecoder
from marine_seg_ros.pipeline import Pipeline
from marine_seg_ros.ros.diagnostics import DiagnosticsCollector
from marine_seg_ros.ros.publishers import Publishers
from marine_seg_ros.utils.timestamps import get_message_time, get_stamp_seconds
from marine_seg_ros.utils.timing import StageTimer

LOG_INTERVAL_S = 5.0
REOPEN_INTERVAL_S = 1.0
JOIN_TIMEOUT_S = 3.0  # a hung driver must not hang the node too


def get_ros_time(node: Node) -> float:
    """Return ROS time in seconds, or system time until a simulated clock has started."""
    return node.get_clock().now().nanoseconds / 1e9 or time.time()


@dataclass(frozen=True)
class _QueuedFrame:
    pending: PendingFrame
    time: float  # its stamp, or ROS time at arrival
    arrival_time: float  # time.monotonic()


class Worker:
    def __init__(
        self,
        node: Node,
        pipeline: Pipeline,
        publishers: Publishers,
        diagnostics: DiagnosticsCollector,
    ) -> None:
        self._node, self._pipeline = node, pipeline
        self._publishers, self._diagnostics = publishers, diagnostics
        self._decoder = StreamDecoder()
        self._queued_frame: _QueuedFrame | None = None
        self._queue_changed = threading.Condition()
        self._stop_event = threading.Event()
        self._thread = threading.Thread(target=self._process_frames, name="frames", daemon=True)
        self._thread.start()

    def submit_message(self, message: Any) -> None:
        """Queue the newest frame that an image or video packet completes."""
        arrival_time, received = time.monotonic(), get_ros_time(self._node)
        pending_frames = self._decoder.add_message(message)
        with self._queue_changed:
            dropped_count = 0
            for pending in pending_frames:
                dropped_count += self._queued_frame is not None
                frame_time = get_message_time(pending.message, received)
                self._queued_frame = _QueuedFrame(pending, frame_time, arrival_time)
            self._diagnostics.record_arrival(dropped_count, self._decoder.warnings)
            self._queue_changed.notify()

    def stop(self) -> None:
        with self._queue_changed:
            self._stop_event.set()
            self._queue_changed.notify()
        self._thread.join(JOIN_TIMEOUT_S)

    def _process_frames(self) -> None:
        logger, diagnostics = self._node.get_logger(), self._diagnostics
        while queued_frame := self._take_frame():
            diagnostics.processing_start_time = time.monotonic()
            try:
                self._process_frame(queued_frame)
            except FrameDecodeError as error:
                diagnostics.record_decode_error(str(error))
                logger.warning(f"bad frame: {error}", throttle_duration_sec=LOG_INTERVAL_S)
            except BackendError as error:
                logger.error(f"the backend failed: {error}", throttle_duration_sec=LOG_INTERVAL_S)
                self._reopen_backend(error)
            except Exception as error:  # no frame may stop the node
                diagnostics.record_failure(f"failed to process a frame: {error!r}")
                logger.error(f"a frame failed: {error!r}", throttle_duration_sec=LOG_INTERVAL_S)
            diagnostics.processing_start_time = None

    def _take_frame(self) -> _QueuedFrame | None:
        with self._queue_changed:
            self._queue_changed.wait_for(lambda: self._queued_frame or self._stop_event.is_set())
            queued_frame, self._queued_frame = self._queued_frame, None
        return None if self._stop_event.is_set() else queued_frame

    def _process_frame(self, queued: _QueuedFrame) -> None:
        pipeline, message = self._pipeline, queued.pending.message
        header = message.header
        durations_ms: dict[str, float] = {}
        timer = StageTimer(durations_ms)
        frame = queued.pending.decode(pipeline.input_size)
        timer.record_stage("decode")
        result = pipeline.process(frame, queued.time, header.frame_id, queued.arrival_time)
        timer.record_stage("pipeline")
        if self._stop_event.is_set():
            return
        self._publishers.publish_targets(header, result, pipeline.classes)
        if get_stamp_seconds(message):
            durations_ms["capture_to_publish"] = 1000 * (get_ros_time(self._node) - queued.time)

        def get_full_frame() -> Frame:
            return frame if get_size(frame.pixels) == frame.size else queued.pending.decode(None)

        self._publishers.publish_optional_outputs(header, get_full_frame, result, pipeline.classes)
        timer.record_stage("publish")
        self._diagnostics.record_result(result, durations_ms)

    def _reopen_backend(self, error: Exception) -> None:
        while True:
            self._diagnostics.record_failure(f"failed, and restarting the backend: {error}")
            if self._stop_event.wait(REOPEN_INTERVAL_S):
                return
            try:
                self._pipeline.reopen_backend()
            except Exception as reopen_error:
                error = reopen_error
            else:  # a fallback can change the threshold
                self._publishers.publish_labels(self._pipeline.classes, self._pipeline.threshold)
                return
