"""Fitting pixel margins, score weights and the threshold on validation samples."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import cv2
import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from marine_seg_ros.evaluation.pixel_metrics import compute_confusion_matrix
from marine_seg_ros.evaluation.target_metrics import (
    classify_ranked_candidates,
    compute_precision_recall_curve,
)
from marine_seg_ros.inference.model_file import ModelInfo
from marine_seg_ros.perception.decoding import Frame
from marine_seg_ros.perception.resizing import Size, get_size, resize_labels
from marine_seg_ros.perception.segmentation.output_maps import CLASS_ID, MARGIN
from marine_seg_ros.perception.segmentation.score_calibration import (
    DEFAULT_WEIGHTS,
    FEATURES,
    ScoreCalibration,
)
from marine_seg_ros.perception.segmentation.segmenter import Segmenter
from marine_seg_train.data.sample import Sample

MARGINS = (-1.5, -1.0, -0.5, 0.0, 0.5, 1.0, 1.5, 2.0)
MARGIN_PENALTY = 0.015  # IoU per logit: a large margin also erodes small animals
OUTLINE_BAND_RATIO = 0.02  # of the image width: margins are fitted this near a labelled animal
ZOOMS = (0.7, 1.0, 1.8)  # scores must also hold at other ranges than val's
MIN_CANDIDATE_COUNT = 30  # for a fit
# A false target costs more than a miss: take the highest threshold this near the best F1.
F1_TOLERANCE = 0.007
MAX_THRESHOLD = 0.8  # an easy validation set says little about higher thresholds
MASK_THRESHOLD = 0.4  # a region raises IoU if its precision is over IoU / (1 + IoU)
L2_WEIGHT = 0.02  # towards DEFAULT_WEIGHTS
CLASS_L2_WEIGHT = 0.5  # of one class's weights, towards those fitted on all classes
_RANKING_WEIGHTS = [-2.0, 1.0, 3.0, 0.3, 0.0]  # keep every region, of any size, a candidate


def inherit_calibration(
    source: ModelInfo | None, classes: tuple[str, ...], input_size: Size
) -> ScoreCalibration:
    """Return `source`'s calibration at the size nearest `input_size`, or the default one.

    A class that `source` lacks gets no margin, and the mean weights of the other classes.
    """
    if source is None:
        return ScoreCalibration.create_default(len(classes))
    calibration = min(
        source.variants, key=lambda v: abs(v.input_size[0] - input_size[0])
    ).calibration
    margins = dict(zip(source.classes, calibration.margins, strict=True))
    weights = dict(zip(source.classes, calibration.weights, strict=True))
    mean_weights = np.mean(calibration.weights[1:], axis=0).round(4).tolist()
    return replace(
        calibration,
        margins=[margins.get(name, 0.0) for name in classes],
        weights=[weights.get(name, mean_weights) for name in classes],
    )


def fit_calibration(
    segmenter: Segmenter, samples: Iterable[Sample], class_count: int
) -> ScoreCalibration:
    """Return margins for the best outlines, scores that estimate precision, and a threshold.

    With too few candidates for a fit, the segmenter's scores and threshold are kept.
    """
    margins = _select_margins(segmenter, samples, class_count)
    calibration = replace(segmenter.calibration, margins=margins)
    table, ground_truth_count = _collect_candidates(
        replace(segmenter, calibration=calibration), samples
    )
    if len(table) < MIN_CANDIDATE_COUNT:
        return calibration
    class_ids, is_correct, features = table[:, 0].astype(int), table[:, 1], table[:, 2:]
    shared = _fit_logistic(features, is_correct, np.array(DEFAULT_WEIGHTS), L2_WEIGHT)
    weights = np.array(
        [
            _fit_logistic(
                features[class_ids == i], is_correct[class_ids == i], shared, CLASS_L2_WEIGHT
            )
            for i in range(class_count)
        ]
    )
    scores = expit((features * weights[class_ids]).sum(axis=1))
    curve = compute_precision_recall_curve(
        list(zip(scores, is_correct, strict=True)), ground_truth_count
    )
    is_near_best = np.array(curve["f1"]) >= curve["best_f1"] - F1_TOLERANCE
    threshold = min(MAX_THRESHOLD, curve["thresholds"][np.flatnonzero(is_near_best)[-1]])
    return replace(
        calibration,
        threshold=threshold,
        weights=weights.round(4).tolist(),
        mask_threshold=min(threshold, MASK_THRESHOLD),
    )


def fit_class_weights(
    segmenter: Segmenter, samples: Iterable[Sample], class_ids: Sequence[int]
) -> ScoreCalibration:
    """Return the segmenter's calibration, with only the score weights of `class_ids` refitted."""
    table, _ = _collect_candidates(segmenter, samples)
    weights = list(segmenter.calibration.weights)
    for class_id in class_ids:
        rows = table[table[:, 0] == class_id]
        if len(rows) >= MIN_CANDIDATE_COUNT:
            prior = np.array(weights[class_id])
            fitted = _fit_logistic(rows[:, 2:], rows[:, 1], prior, CLASS_L2_WEIGHT)
            weights[class_id] = fitted.round(4).tolist()
    return replace(segmenter.calibration, weights=weights)


def _collect_candidates(segmenter: Segmenter, samples: Iterable[Sample]) -> tuple[np.ndarray, int]:
    """Return a row of class id, correctness and features per candidate, and the animal count."""
    rows, ground_truth_count = [], 0
    weights = [_RANKING_WEIGHTS] * len(segmenter.calibration.weights)
    segmenter = replace(segmenter, calibration=replace(segmenter.calibration, weights=weights))
    for sample in (sample.zoom(factor) for sample in samples for factor in ZOOMS):
        segmentation, ground_truth = (
            segmenter(Frame.of(sample.pixels)),
            sample.create_ground_truth(),
        )
        candidates = segmentation.measure_candidates(0)
        outcomes = classify_ranked_candidates(list(candidates.values()), ground_truth)
        ground_truth_count += len(ground_truth.animals)
        rows += [
            [animal.class_id, is_correct, *segmentation.features[index]]
            for (index, animal), is_correct in zip(candidates.items(), outcomes, strict=True)
            if is_correct is not None
        ]
    return np.reshape(rows, (-1, 2 + len(FEATURES))), ground_truth_count


def _select_margins(
    segmenter: Segmenter, samples: Iterable[Sample], class_count: int
) -> list[float]:
    confusions = np.zeros((len(MARGINS), class_count, class_count), np.int64)
    for sample in samples:
        if sample.boxes is not None:
            continue
        maps = segmenter.infer(segmenter.preprocess_image(Frame.of(sample.pixels)))
        class_ids = resize_labels(maps[CLASS_ID].astype(np.uint8), get_size(sample.mask))
        margin = cv2.resize(maps[MARGIN], get_size(sample.mask))
        # Scores reject false candidates. A margin that was fitted to them too, or to animals
        # that the labels miss, would erode every outline.
        side = 2 * round(OUTLINE_BAND_RATIO * sample.mask.shape[1]) + 1
        relevant = cv2.dilate(sample.mask, np.ones((side, side), np.uint8)) > 0
        expected, class_ids, margin = sample.mask[relevant], class_ids[relevant], margin[relevant]
        for confusion, min_margin in zip(confusions, MARGINS, strict=True):
            confusion += compute_confusion_matrix(
                expected, class_ids * (margin > min_margin), class_count
            )
    intersection = confusions.diagonal(axis1=1, axis2=2)
    iou = intersection / np.maximum(confusions.sum(1) + confusions.sum(2) - intersection, 1)
    objective = iou - MARGIN_PENALTY * np.abs(MARGINS)[:, None]
    return [0.0, *(MARGINS[index] for index in objective.argmax(axis=0)[1:])]


def _fit_logistic(
    features: np.ndarray, is_correct: np.ndarray, prior: np.ndarray, l2_weight: float
) -> np.ndarray:
    def compute_cost(weights: np.ndarray) -> float:
        logits = features @ weights
        negative_log_likelihood = (np.logaddexp(0, logits) - is_correct * logits).sum()
        return negative_log_likelihood + l2_weight * ((weights - prior) ** 2).sum()

    return minimize(compute_cost, prior).x
