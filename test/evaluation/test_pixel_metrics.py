import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from marine_seg_ros.evaluation.pixel_metrics import compute_confusion_matrix, compute_pixel_metrics


@settings(max_examples=10)
@given(st.integers(0, 999), st.integers(2, 20))
def test_compute_pixel_metrics_agrees_with_scikit_learn(seed, class_count):
    sklearn = pytest.importorskip("sklearn.metrics")
    labels, mask = np.random.default_rng(seed).integers(0, class_count, (2, 900), np.uint8)
    labels[:50] = 255
    metrics = compute_pixel_metrics(
        compute_confusion_matrix(labels, mask, class_count), range(class_count)
    )
    labels, mask = labels[50:], mask[50:]
    precision, recall, f1, _ = sklearn.precision_recall_fscore_support(labels, mask, average=None)
    specificity = [
        sklearn.recall_score(labels != class_id, mask != class_id)
        for class_id in range(class_count)
    ]
    iou = sklearn.jaccard_score(labels, mask, average=None)
    for name, expected in zip(
        metrics["pixel"], (iou, precision, recall, specificity, f1), strict=True
    ):
        assert list(metrics["pixel"][name].values()) == pytest.approx(100 * np.array(expected))
    assert metrics["miou"] == pytest.approx(100 * iou.mean())
    assert metrics["mpa"] == pytest.approx(100 * sklearn.balanced_accuracy_score(labels, mask))
    assert metrics["accuracy"] == pytest.approx(100 * sklearn.accuracy_score(labels, mask))
    assert metrics["foreground_iou"] == pytest.approx(
        100 * sklearn.jaccard_score(labels > 0, mask > 0)
    )
