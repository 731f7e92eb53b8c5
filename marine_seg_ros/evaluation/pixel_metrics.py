"""Per-pixel metrics."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from marine_seg_ros.class_names import IGNORE

Metrics = dict[str, Any]


def compute_confusion_matrix(
    ground_truth_mask: np.ndarray, predicted_mask: np.ndarray, class_count: int
) -> np.ndarray:
    """Return pixel counts indexed by (labelled class, predicted class), without IGNORE pixels."""
    valid_mask = ground_truth_mask != IGNORE
    pairs = (
        ground_truth_mask[valid_mask].astype(np.int32) * class_count + predicted_mask[valid_mask]
    )
    return np.bincount(pairs, minlength=class_count**2).reshape(class_count, class_count)


def compute_ratio(numerator: float, denominator: float, scale: float = 1.0) -> float | None:
    """Return None if `denominator` is zero."""
    return float(scale * numerator / denominator) if denominator else None


def compute_pixel_metrics(confusion: np.ndarray, classes: Sequence[str]) -> Metrics:
    """Return the MulTNet and AMS-MLP papers' metrics, in percent.

    Means are over the classes that occur in the ground truth.
    """
    true_positives, labelled, predicted = confusion.diagonal(), confusion.sum(1), confusion.sum(0)
    total = confusion.sum()
    fractions = {
        "iou": (true_positives, labelled + predicted - true_positives),
        "precision": (true_positives, predicted),
        "recall": (true_positives, labelled),
        "specificity": (total - labelled - predicted + true_positives, total - labelled),
        "f1": (2 * true_positives, labelled + predicted),
    }
    by_class: Metrics = {
        metric: {
            name: compute_ratio(numerator, denominator, 100)
            for name, numerator, denominator in zip(classes, *fraction, strict=True)
        }
        for metric, fraction in fractions.items()
    }
    names = [name for name, pixel_count in zip(classes, labelled, strict=True) if pixel_count]
    return {
        "miou": compute_ratio(sum(by_class["iou"][name] for name in names), len(names)),
        "mpa": compute_ratio(sum(by_class["recall"][name] for name in names), len(names)),
        "accuracy": compute_ratio(true_positives.sum(), total, 100),
        "foreground_iou": compute_ratio(confusion[1:, 1:].sum(), total - confusion[0, 0], 100),
        "iou": by_class["iou"],
        "pixel": by_class,
        "confusion": confusion.tolist(),
    }
