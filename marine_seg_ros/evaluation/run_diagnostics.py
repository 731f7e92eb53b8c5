"""The offline equivalent of the node's diagnostics: why frames or positions are missing."""

from collections import Counter

from marine_seg_ros import topics
from marine_seg_ros.evaluation.runner import ProcessedFrame
from marine_seg_ros.perception.visibility import BlindReason
from marine_seg_ros.sources.frame_source import FrameSource

_RANGE_INPUTS = {topics.DEPTH, topics.DISPARITY, topics.ALTITUDE, topics.ODOMETRY, topics.TF}


class RunDiagnostics:
    def __init__(self, source: FrameSource) -> None:
        self._source = source
        self.frame_count = self.target_count = self.positioned_count = self.withheld_count = 0
        self.blind_counts: Counter[str] = Counter()  # frames by reason
        self.sensor_warning_counts: Counter[str] = Counter()  # frames by warning
        self._first_blind_frames: dict[str, str] = {}

    def add_frame(self, processed: ProcessedFrame) -> None:
        result = processed.result
        self.frame_count += 1
        self.target_count += len(result.targets)
        self.positioned_count += sum(target.pose is not None for target in result.targets)
        self.withheld_count += result.withheld_count
        self.sensor_warning_counts.update(
            list(dict.fromkeys([*result.range_warnings, *result.transform_warnings]))
        )
        if result.blind:
            reason, separator, detail = result.blind.partition(":")
            self.blind_counts[reason] += 1
            self._first_blind_frames.setdefault(
                reason, processed.source_frame.name + separator + detail
            )

    def format_counts(self) -> str:
        return f"{self.target_count} targets in {self.frame_count} frames"

    def format_positions(self) -> str:
        if self.positioned_count or self._source.topics:
            return f"{self.positioned_count} targets have a position"
        return "no positions: they need a bag with a range sensor or the camera's pose"

    def collect_warnings(self) -> list[str]:
        """Return the source's warnings and one line for each cause of missing output."""
        warnings = [
            f"{count} of {self.frame_count} frames are blind: {reason} "
            f"(first: {self._first_blind_frames[reason]})"
            for reason, count in self.blind_counts.items()
            if reason != BlindReason.UNCONFIRMED  # normal on the first frame of a sequence
        ]
        warnings += [
            f"{warning} ({count} of {self.frame_count} frames)"
            for warning, count in self.sensor_warning_counts.most_common()
        ]
        if self.withheld_count:
            warnings.append(f"min_size or max_size withheld {self.withheld_count} targets")
        selected_inputs = self._source.topics.keys()
        if selected_inputs and self.target_count and not self.positioned_count:
            if topics.CAMERA_INFO not in selected_inputs:
                warnings.append("no target has a position: no CameraInfo topic was selected")
            if not selected_inputs & _RANGE_INPUTS:
                warnings.append(
                    "no target has a position: no depth, disparity, altitude, odometry or TF "
                    "topic was selected"
                )
        return warnings + self._source.warnings
