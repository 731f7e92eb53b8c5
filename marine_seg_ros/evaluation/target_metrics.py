"""Matching targets to ground truth, and accumulating metrics over frames."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from marine_seg_ros.class_names import IGNORE
from marine_seg_ros.datasets.ground_truth import GroundTruth, GroundTruthInstance
from marine_seg_ros.evaluation.pixel_metrics import (
    Metrics,
    compute_confusion_matrix,
    compute_pixel_metrics,
    compute_ratio,
)
from marine_seg_ros.perception.segmentation.animal import Animal
from marine_seg_ros.utils import lazy_scipy

_NO_MATCH_COST = 1e9
ScoredOutcomes = Sequence[tuple[float, bool]]  # each candidate's score, and whether it matched


def compute_match_mask(
    animals: Sequence[Animal], instances: Sequence[GroundTruthInstance]
) -> np.ndarray:
    """Return (animal, instance) booleans: the classes are equal and the centroid is in the box."""
    centroids = np.reshape([animal.centroid for animal in animals], (-1, 1, 2))
    boxes = np.reshape([instance.box for instance in instances], (-1, 4))
    offsets = centroids + 0.5 - boxes[:, :2]
    is_inside = ((offsets >= 0) & (offsets <= boxes[:, 2:])).all(axis=2)
    return is_inside & np.equal.outer(
        [animal.class_id for animal in animals], [instance.class_id for instance in instances]
    )


def match_instances(
    animals: Sequence[Animal], instances: Sequence[GroundTruthInstance]
) -> dict[int, tuple[int, float]]:
    """Match one to one: animal index -> (instance index, centroid distance in pixels)."""
    if not animals or not instances:
        return {}
    match_mask = compute_match_mask(animals, instances)
    distances = lazy_scipy.cdist(
        [animal.centroid for animal in animals], [instance.centroid for instance in instances]
    )
    rows, columns = lazy_scipy.linear_sum_assignment(
        np.where(match_mask, distances, _NO_MATCH_COST)
    )
    return {
        int(row): (int(column), float(distances[row, column]))
        for row, column in zip(rows, columns, strict=True)
        if match_mask[row, column]
    }


def get_value_at(image: np.ndarray, point: ArrayLike) -> int:
    """Return the pixel nearest to the (x, y) `point`."""
    return int(_get_values_at(image, point)[0])


def _get_values_at(image: np.ndarray, points: ArrayLike) -> np.ndarray:
    pixels = np.rint(np.reshape(points, (-1, 2))).astype(int)
    x, y = np.clip(pixels, 0, np.array(image.shape[::-1]) - 1).T
    return image[y, x]


def classify_ranked_candidates(
    candidates: Sequence[Animal], ground_truth: GroundTruth
) -> list[bool | None]:
    """Return whether each candidate adds a match to those before it.

    `candidates` are in order of descending score. An unmatched candidate on an IGNORE pixel
    gives None.
    """
    match_mask = compute_match_mask(candidates, ground_truth.animals)
    # The matchable subsets of candidates form a matroid, so one maximum-weight assignment with
    # weights that descend with rank selects the same subset as adding the candidates in order.
    weights = match_mask * np.arange(len(candidates), 0, -1)[:, None]
    rows, columns = lazy_scipy.linear_sum_assignment(weights, maximize=True)
    matched_indices = set(rows[match_mask[rows, columns]].tolist())
    labels = _get_values_at(ground_truth.mask, [candidate.centroid for candidate in candidates])
    return [
        True if index in matched_indices else None if label == IGNORE else False
        for index, label in enumerate(labels.tolist())
    ]


def compute_precision_recall_curve(outcomes: ScoredOutcomes, ground_truth_count: int) -> Metrics:
    """Return the curve over score thresholds, and the threshold with the best F1."""
    thresholds = np.arange(5, 100) / 100
    scores, is_match = np.array(outcomes, float).reshape(-1, 2).T
    predicted_counts = np.array([(scores >= threshold).sum() for threshold in thresholds])
    true_positives = np.array([is_match[scores >= threshold].sum() for threshold in thresholds])
    precision = np.where(predicted_counts, true_positives / np.maximum(predicted_counts, 1), 1)
    f1 = 2 * true_positives / np.maximum(predicted_counts + ground_truth_count, 1)
    tied_indices = np.flatnonzero(f1 == f1.max())
    best_index = tied_indices[len(tied_indices) // 2]
    return {
        "thresholds": thresholds.tolist(),
        "precision": precision.round(4).tolist(),
        "recall": (true_positives / max(ground_truth_count, 1)).round(4).tolist(),
        "f1": f1.round(4).tolist(),
        "best_threshold": float(thresholds[best_index]),
        "best_f1": float(f1[best_index]),
    }


@dataclass(frozen=True)
class FrameScore:
    false_negatives: int
    false_positives: int


class MetricsAccumulator:
    """Accumulates target metrics over all frames, and pixel metrics over those with masks."""

    def __init__(self, classes: Sequence[str]) -> None:
        self.classes = classes
        self.frame_count = self.mask_frame_count = 0
        self._confusion = np.zeros((len(classes), len(classes)), np.int64)
        self._true_positives, self._predicted_counts, self._ground_truth_counts = np.zeros(
            (3, len(classes)), np.int64
        )
        self._centroid_errors: list[float] = []
        self._is_touching_matched: list[bool] = []
        self._is_grasp_inside: list[bool] = []
        self._outcomes: list[list[tuple[float, bool]]] = [[] for _ in classes]
        self._track_id_by_identity: dict[str, str] = {}
        self._id_switches = 0

    def add_frame(
        self,
        ground_truth: GroundTruth,
        mask: np.ndarray | None,
        targets: Sequence[Animal],
        candidates: Sequence[Animal] = (),
        track_ids: Sequence[str] = (),
    ) -> FrameScore:
        """Add one labelled frame.

        Args:
            mask: Predicted class per pixel. None leaves the frame out of the pixel metrics.
            candidates: All candidates in order of descending score, for precision-recall curves.
            track_ids: One for each of `targets`, for counting id switches.
        """
        self.frame_count += 1
        matches = match_instances(targets, ground_truth.animals)
        false_positives = 0
        for index, target in enumerate(targets):
            if index in matches:
                self._true_positives[target.class_id] += 1
            elif get_value_at(ground_truth.mask, target.centroid) == IGNORE:
                continue
            else:
                false_positives += 1
            self._predicted_counts[target.class_id] += 1
        for instance in ground_truth.animals:
            self._ground_truth_counts[instance.class_id] += 1
        outcomes = classify_ranked_candidates(candidates, ground_truth)
        for candidate, is_match in zip(candidates, outcomes, strict=True):
            if is_match is not None:
                self._outcomes[candidate.class_id].append((candidate.score, is_match))
        for index, (instance_index, _) in matches.items() if track_ids else ():
            if identity := ground_truth.animals[instance_index].identity:
                track_id = track_ids[index]
                self._id_switches += self._track_id_by_identity.get(identity, track_id) != track_id
                self._track_id_by_identity[identity] = track_id
        if ground_truth.has_masks:
            self._add_mask_metrics(ground_truth, mask, targets, matches)
        return FrameScore(len(ground_truth.animals) - len(matches), false_positives)

    def _add_mask_metrics(
        self,
        ground_truth: GroundTruth,
        mask: np.ndarray | None,
        targets: Sequence[Animal],
        matches: dict[int, tuple[int, float]],
    ) -> None:
        """Add the metrics that need outlines. A box's centre is not its animal's centroid."""
        if mask is not None:
            self.mask_frame_count += 1
            self._confusion += compute_confusion_matrix(ground_truth.mask, mask, len(self.classes))
        self._centroid_errors += [distance for _, distance in matches.values()]
        if ground_truth.instances.any():
            self._is_grasp_inside += [
                get_value_at(ground_truth.instances, targets[index].grasp.point)
                == instance_index + 1
                for index, (instance_index, _) in matches.items()
            ]
        matched_indices = {instance_index for instance_index, _ in matches.values()}
        self._is_touching_matched += [
            index in matched_indices for index in _find_touching_instances(ground_truth)
        ]

    def compute_metrics(self) -> Metrics:
        """Return the keys of metrics.json that need labels. An undefined metric is None."""
        true_positives, predicted = self._true_positives.tolist(), self._predicted_counts.tolist()
        labelled = self._ground_truth_counts.tolist()
        foreground_classes = list(enumerate(self.classes))[1:]
        all_outcomes = [outcome for outcomes in self._outcomes for outcome in outcomes]
        centroid_errors = self._centroid_errors
        return {
            "labelled_frames": self.frame_count,
            "mask_labelled_frames": self.mask_frame_count,
            "labelled_animals": sum(labelled),
            **compute_pixel_metrics(self._confusion, self.classes),
            "target_f1": compute_ratio(2 * sum(true_positives), sum(predicted) + sum(labelled)),
            "precision": compute_ratio(sum(true_positives), sum(predicted)),
            "recall": compute_ratio(sum(true_positives), sum(labelled)),
            "false_targets_per_frame": compute_ratio(
                sum(predicted) - sum(true_positives), self.frame_count
            ),
            "f1": {
                name: compute_ratio(
                    2 * true_positives[class_id], predicted[class_id] + labelled[class_id]
                )
                for class_id, name in foreground_classes
            },
            "touching_recall": _compute_true_fraction(self._is_touching_matched),
            "centroid_error_px": float(np.median(centroid_errors)) if centroid_errors else None,
            "grasp_inside_label": _compute_true_fraction(self._is_grasp_inside),
            "id_switches": self._id_switches if self._track_id_by_identity else None,
            "calibration_error": _compute_calibration_error(all_outcomes),
            "curve": compute_precision_recall_curve(all_outcomes, sum(labelled)),
            "class_curves": {
                name: compute_precision_recall_curve(self._outcomes[class_id], labelled[class_id])
                for class_id, name in foreground_classes
            },
        }


def _compute_true_fraction(flags: Sequence[bool]) -> float | None:
    return compute_ratio(sum(flags), len(flags))


def _compute_calibration_error(outcomes: ScoredOutcomes) -> float | None:
    """Return the expected calibration error, over ten bins of score."""
    scores, is_match = np.array(outcomes, float).reshape(-1, 2).T
    bin_errors = np.bincount((scores * 10).astype(int), scores - is_match)
    return compute_ratio(np.abs(bin_errors).sum(), len(scores))


def _find_touching_instances(ground_truth: GroundTruth) -> list[int]:
    """Return the indices of instances that share a connected component of their class."""
    touching_indices = []
    for class_id in {instance.class_id for instance in ground_truth.animals}:
        components = cv2.connectedComponents((ground_truth.mask == class_id).view(np.uint8))[1]
        component_ids = {
            index: get_value_at(components, instance.centroid)
            for index, instance in enumerate(ground_truth.animals)
            if instance.class_id == class_id
        }
        is_shared = np.bincount(list(component_ids.values())) > 1
        touching_indices += [
            index
            for index, component_id in component_ids.items()
            if component_id and is_shared[component_id]
        ]
    return touching_indices
