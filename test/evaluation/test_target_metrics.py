from dataclasses import replace

import numpy as np
import pytest
from helpers.support import draw_ellipse, make_animal
from hypothesis import given
from hypothesis import strategies as st

from marine_seg_ros.datasets.ground_truth import (
    create_ground_truth_from_boxes,
    create_ground_truth_from_mask,
)
from marine_seg_ros.evaluation.target_metrics import (
    MetricsAccumulator,
    classify_ranked_candidates,
    match_instances,
)

CLASSES = ("background", "animal")


def test_metrics_accumulator_matches_one_to_one_and_skips_ignored_targets():
    ground_truth = create_ground_truth_from_mask(
        draw_ellipse((100, 100)) + draw_ellipse((200, 100)) + 255 * draw_ellipse((300, 100))
    )
    targets = [
        make_animal(draw_ellipse((x, 100)), score=score)
        for x, score in ((103, 0.9), (300, 0.8), (110, 0.4))
    ]
    accumulator = MetricsAccumulator(CLASSES)
    score = accumulator.add_frame(ground_truth, np.zeros_like(ground_truth.mask), targets, targets)
    metrics = accumulator.compute_metrics()
    assert (score.false_negatives, score.false_positives) == (1, 1)
    assert (metrics["precision"], metrics["recall"]) == (0.5, 0.5)
    assert metrics["centroid_error_px"] == pytest.approx(3)
    assert 0.4 < metrics["curve"]["best_threshold"] <= 0.9
    assert metrics["curve"]["best_f1"] == 2 / 3


def test_metrics_accumulator_gives_only_target_metrics_for_boxes():
    masks = [draw_ellipse((x, 100)) for x in (100, 300)]
    accumulator = MetricsAccumulator(CLASSES)
    for boxes in ([(1, (70, 70, 60, 60))], []):
        ground_truth = create_ground_truth_from_boxes(boxes, (640, 480))
        accumulator.add_frame(ground_truth, sum(masks), [make_animal(mask) for mask in masks])
    metrics = accumulator.compute_metrics()
    assert (metrics["labelled_frames"], metrics["mask_labelled_frames"]) == (2, 0)
    assert (metrics["precision"], metrics["recall"]) == (0.25, 1)
    assert metrics["false_targets_per_frame"] == 1.5
    assert metrics["miou"] is metrics["accuracy"] is metrics["centroid_error_px"] is None


@given(st.integers(0, 9999), st.integers(0, 12), st.integers(0, 6))
def test_classify_ranked_candidates_equals_matching_each_prefix(seed, candidate_count, box_count):
    rng = np.random.default_rng(seed)
    boxes = [(int(rng.integers(1, 3)), (*rng.uniform(0, 40, 2), 50, 50)) for _ in range(box_count)]
    ground_truth = create_ground_truth_from_boxes(boxes, (100, 100))
    template = make_animal(draw_ellipse((50, 50), size=(100, 100)))
    candidates = [
        replace(template, class_id=int(rng.integers(1, 3)), centroid=tuple(rng.uniform(0, 99, 2)))
        for _ in range(candidate_count)
    ]
    match_counts = [
        len(match_instances(candidates[:length], ground_truth.animals))
        for length in range(candidate_count + 1)
    ]
    expected = (np.diff(match_counts) == 1).tolist()
    assert classify_ranked_candidates(candidates, ground_truth) == expected
