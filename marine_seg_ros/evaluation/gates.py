"""Pass or fail limits on a run's metrics."""

from collections.abc import Mapping
from typing import Any

from marine_seg_ros.evaluation.pixel_metrics import Metrics

# Gate name -> the path of its metric in metrics.json.
GATES = {
    "min-f1": "target_f1",
    "min-precision": "precision",
    "min-recall": "recall",
    "min-miou": "miou",
    "max-false-targets": "false_targets_per_frame",
    "max-centroid-error": "centroid_error_px",
    "max-id-switches": "id_switches",
    "max-latency": "latency_ms.total.median",
}


def check_gates(metrics: Metrics, limits: Mapping[str, float | None]) -> list[str]:
    """Return a message for each gate in `limits` that fails or whose metric is undefined."""
    failures = []
    for gate, metric_path in GATES.items():
        if (limit := limits.get(gate)) is None:
            continue
        value: Any = metrics
        for key in metric_path.split("."):
            value = (value or {}).get(key)
        if value is None:
            failures.append(f"gate --{gate} failed: {metric_path} needs labels that this run lacks")
        elif not (value >= limit if gate.startswith("min") else value <= limit):
            failures.append(f"gate --{gate} {limit:g} failed: {metric_path} is {value:.4g}")
    return failures


def check_label_coverage(metrics: Metrics) -> str | None:
    """Return why the scores do not represent the labels, or None if they do."""
    scored_count, unusable_count = metrics["labelled_frames"], metrics["unusable_label_count"]
    if not scored_count and (unusable_count or metrics["unmatched_labels"]):
        return "no label could be used, so nothing was scored; see docs/replay.md"
    if unusable_count > scored_count:
        return (
            f"{unusable_count} of {unusable_count + scored_count} labels are unusable, so the "
            "scores do not represent this data. Repair the labels named in the warnings."
        )
    return None
