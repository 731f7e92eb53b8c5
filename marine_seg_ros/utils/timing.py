"""Stage durations and their percentiles."""

from array import array
from collections import defaultdict
from collections.abc import Mapping, Sequence
from time import perf_counter

import numpy as np


class StageTimer:
    """Records the time since the previous stage ended into `stage_durations_ms`."""

    def __init__(self, stage_durations_ms: dict[str, float]) -> None:
        self._stage_durations_ms, self._stage_start = stage_durations_ms, perf_counter()

    def record_stage(self, stage: str) -> None:
        now = perf_counter()
        self._stage_durations_ms[stage], self._stage_start = 1000 * (now - self._stage_start), now


def compute_percentiles(values: Sequence[float]) -> dict[str, float] | None:
    if not len(values):
        return None
    percentiles = np.percentile(values, (50, 95, 99, 100)).round(3).tolist()
    return dict(zip(("median", "p95", "p99", "max"), percentiles, strict=True))


class StageTimings:
    """The durations of each stage, and of their `total`, over many frames."""

    def __init__(self) -> None:
        self._durations_ms: dict[str, array[float]] = defaultdict(lambda: array("f"))

    def add_frame(self, stage_durations_ms: Mapping[str, float]) -> None:
        total_ms = sum(stage_durations_ms.values())
        for stage, duration_ms in {**stage_durations_ms, "total": total_ms}.items():
            self._durations_ms[stage].append(duration_ms)

    def compute_summary(self) -> dict[str, dict[str, float] | None]:
        return {stage: compute_percentiles(values) for stage, values in self._durations_ms.items()}
