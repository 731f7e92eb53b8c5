"""The node's state as diagnostic statuses. The worker records it, and a timer reports it."""

import time
from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from marine_seg_ros.perception.result import Result
from marine_seg_ros.perception.visibility import FROZEN_REPEAT_COUNT, BlindReason
from marine_seg_ros.pipeline import Pipeline

OK, WARN, ERROR = 0, 1, 2
STATUS_NAMES = ("camera", "inference", "range", "transforms")
# Published with the prefix `frames_`.
COUNTERS = ("received", "answered", "dropped", "bad", "blind", "duplicate", "unconfirmed", "failed")
DURATION_WINDOW_LENGTH = 60  # frames
MIN_BACKEND_TIMEOUT_S = 2.0


@dataclass(frozen=True)
class Status:
    level: int
    message: str
    values: dict[str, object] = field(default_factory=dict)


class DiagnosticsCollector:
    def __init__(self) -> None:
        self.last_arrival_time = time.monotonic()
        self.processing_start_time: float | None = None
        self._counts = Counter(dict.fromkeys(COUNTERS, 0))
        self._reported_counts, self._report_time = self._counts.copy(), time.monotonic()
        self._durations_ms: dict[str, deque[float]] = defaultdict(
            lambda: deque(maxlen=DURATION_WINDOW_LENGTH)
        )
        self._latest_result = self._latest_localized_result = Result()
        self._decoder_warnings: Sequence[str] = ()
        # Causes that came and went between two reports.
        self._range_warnings: tuple[str, ...] = ()
        self._transform_warnings: tuple[str, ...] = ()
        self._is_failing = False
        self._last_failure = self._last_blind_reason = ""

    def record_arrival(self, dropped_count: int, decoder_warnings: Sequence[str]) -> None:
        self._counts["received"] += 1
        self._counts["dropped"] += dropped_count
        self._decoder_warnings = decoder_warnings
        self.last_arrival_time = time.monotonic()

    def record_decode_error(self, reason: str) -> None:
        self._counts["bad"] += 1
        self._last_blind_reason = f"undecodable frame: {reason}"
        self._latest_result = Result(blind=self._last_blind_reason)

    def record_failure(self, description: str) -> None:
        self._counts["failed"] += 1
        self._is_failing, self._last_failure = True, description

    def record_result(self, result: Result, node_durations_ms: Mapping[str, float]) -> None:
        self._latest_result = result
        if "network" in result.stage_durations_ms:
            self._is_failing, self._latest_localized_result = False, result
            self._range_warnings = result.range_warnings or self._range_warnings
            self._transform_warnings = result.transform_warnings or self._transform_warnings
        if result.blind in (BlindReason.DUPLICATE, BlindReason.UNCONFIRMED):
            self._counts[str(result.blind)] += 1
        elif result.blind:
            self._counts["blind"] += 1
            self._last_blind_reason = result.blind
        else:
            self._counts["answered"] += 1
            for stage, duration_ms in {**result.stage_durations_ms, **node_durations_ms}.items():
                self._durations_ms[stage].append(duration_ms)

    def create_statuses(self, pipeline: Pipeline, timeout_reason: str | None) -> dict[str, Status]:
        """`timeout_reason` says why no frames arrive, if so. Rates are since the last call."""
        now, counts = time.monotonic(), self._counts.copy()
        new_counts, elapsed_s = counts - self._reported_counts, now - self._report_time
        self._reported_counts, self._report_time = counts, now
        camera_values: dict[str, object] = {
            "input_hz": round(new_counts["received"] / elapsed_s, 1),
            "output_hz": round(new_counts["answered"] / elapsed_s, 1),
            **{f"frames_{name}": counts[name] for name in COUNTERS},
        }
        return {
            "camera": Status(*self._describe_camera(timeout_reason, new_counts), camera_values),
            "inference": self._create_inference_status(pipeline, new_counts["failed"] > 0),
            "range": self._create_range_status(),
            "transforms": self._create_transform_status(pipeline.settings.fixed_frame),
        }

    def _describe_camera(
        self, timeout_reason: str | None, new_counts: Counter[str]
    ) -> tuple[int, str]:
        result = self._latest_result
        if timeout_reason:
            return ERROR, f"blind: camera silent: {timeout_reason}"
        if result.blind == BlindReason.FROZEN:
            return ERROR, "frozen: the node is blind, as the same pixels arrive under new stamps"
        if result.blind and not new_counts["answered"]:
            level = WARN if result.blind == BlindReason.UNCONFIRMED else ERROR
            return level, f"blind: {result.blind}"
        if new_counts["bad"] or new_counts["blind"]:
            return WARN, f"some frames are blind: {self._last_blind_reason}"
        if result.repeat_count >= FROZEN_REPEAT_COUNT:
            return WARN, "frozen: the pixels, the altitude and the attitude are all constant"
        if self._decoder_warnings:
            return WARN, "; ".join(self._decoder_warnings)
        return (OK, "seeing") if self._counts["answered"] else (WARN, "waiting for the first frame")

    def _create_inference_status(self, pipeline: Pipeline, has_new_failure: bool) -> Status:
        runner, start_time = pipeline.runner, self.processing_start_time
        values: dict[str, object] = {
            "backend": runner.name,
            "precision": runner.precision,
            "device": runner.device,
            "input_size": "{}x{}".format(*runner.input_size),
            "model": pipeline.model.path.name,
            "model_sha256": pipeline.model.sha256,
            "score_threshold": pipeline.threshold,
            **{
                f"{stage}_ms": round(median(durations.copy()), 2)
                for stage, durations in self._durations_ms.copy().items()
                if durations
            },
        }
        timeout = max(MIN_BACKEND_TIMEOUT_S, pipeline.settings.camera_timeout)
        if self._is_failing:
            return Status(ERROR, f"blind: {self._last_failure}", values)
        if start_time and time.monotonic() - start_time > timeout + pipeline.settings.sensor_wait:
            return Status(ERROR, "blind: the backend is not responding", values)
        if has_new_failure:
            return Status(WARN, f"recovered from: {self._last_failure}", values)
        return Status(WARN if runner.fallback_reasons else OK, str(runner), values)

    def _create_range_status(self) -> Status:
        result = self._latest_localized_result
        warnings, self._range_warnings = result.range_warnings or self._range_warnings, ()
        sources = " then ".join(result.range_sources)
        values = {"range_source": sources or "none", "withheld_by_size": result.withheld_count}
        if warnings:
            return Status(WARN, "; ".join(warnings), values)
        message = f"from {sources}" if sources else "no range source: positions are NaN"
        return Status(OK, message, values)

    def _create_transform_status(self, fixed_frame: str) -> Status:
        result = self._latest_localized_result
        warnings = result.transform_warnings or self._transform_warnings
        self._transform_warnings = ()
        values: dict[str, object] = {"fixed_frame": fixed_frame}
        if warnings:
            return Status(WARN, "; ".join(warnings), values)
        if result.has_camera_pose:
            return Status(OK, f"the camera's pose in {fixed_frame!r} is known", values)
        return Status(OK, f"no TF or odometry: no positions in {fixed_frame!r}", values)


def create_diagnostic_array(node: Node, statuses: Mapping[str, Status]) -> DiagnosticArray:
    message, node_name = DiagnosticArray(), node.get_fully_qualified_name()
    message.header.stamp = node.get_clock().now().to_msg()
    message.status = [
        DiagnosticStatus(
            level=bytes([status.level]),
            name=f"{node_name}: {name}",
            message=status.message,
            hardware_id=node_name,
            values=[KeyValue(key=key, value=str(value)) for key, value in status.values.items()],
        )
        for name, status in statuses.items()
    ]
    return message
