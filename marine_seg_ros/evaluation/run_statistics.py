"""The totals of a run: counts, tracks, durations and scores, in a few numbers per frame."""

import heapq
import math
from array import array
from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from marine_seg_ros.class_names import normalize_class_name
from marine_seg_ros.datasets.ground_truth import GroundTruth
from marine_seg_ros.errors import UserError
from marine_seg_ros.evaluation.pixel_metrics import Metrics
from marine_seg_ros.evaluation.run_diagnostics import RunDiagnostics
from marine_seg_ros.evaluation.runner import ProcessedFrame
from marine_seg_ros.evaluation.target_metrics import FrameScore, MetricsAccumulator, match_instances
from marine_seg_ros.evaluation.uncertainty import compute_uncertainty
from marine_seg_ros.perception.result import Result
from marine_seg_ros.pipeline import Pipeline
from marine_seg_ros.sources.frame_source import FrameSource
from marine_seg_ros.utils.timing import StageTimings, compute_percentiles

WORST_FRAME_COUNT = 8


@dataclass(frozen=True, order=True)
class WorstFrame:
    priority: tuple[bool, float, int]  # is labelled; error count or uncertainty; negated index
    processed: ProcessedFrame = field(compare=False)
    ground_truth: GroundTruth | None = field(compare=False)
    caption: str = field(compare=False)


class RunStatistics:
    def __init__(self, pipeline: Pipeline, source: FrameSource) -> None:
        self.pipeline, self.source, self.classes = pipeline, source, pipeline.classes
        self.diagnostics = RunDiagnostics(source)
        # Targets by class id and frame. The row of class 0 is 1 for a blind frame.
        self.target_counts = [array("H") for _ in self.classes]
        self.worst_frames: list[WorstFrame] = []  # a heap
        self._accumulator, self._timings = MetricsAccumulator(self.classes), StageTimings()
        self._track_frame_counts: Counter[str] = Counter()
        self._track_class_ids: dict[str, int] = {}
        self._recent_centroids: dict[str, list[tuple[float, float]]] = {}
        self._jitter_px = array("f")
        self._label_errors: list[str] = []
        enabled_names = set(map(normalize_class_name, pipeline.settings.classes or self.classes))
        self._scored_class_ids = {
            class_id
            for class_id, name in enumerate(self.classes)
            if class_id and normalize_class_name(name) in enabled_names
        }

    def add_frame(self, processed: ProcessedFrame) -> None:
        result = processed.result
        self.diagnostics.add_frame(processed)
        class_counts = Counter(target.animal.class_id for target in result.targets)
        class_counts[0] = bool(result.blind)
        for class_id, counts in enumerate(self.target_counts):
            counts.append(class_counts[class_id])
        if result.segmentation:
            self._timings.add_frame(result.stage_durations_ms)
        self._update_tracks(result)
        if ground_truth := self._load_ground_truth(processed):
            score = self._score_frame(result, ground_truth)
            severity = float(score.false_negatives + score.false_positives)
            caption = f"{score.false_negatives} missed, {score.false_positives} false"
        else:
            severity = compute_uncertainty(result)
            caption = f"uncertainty {severity:.1f}"
        if severity and processed.frame:
            priority = ground_truth is not None, severity, -processed.index
            heapq.heappush(
                self.worst_frames, WorstFrame(priority, processed, ground_truth, caption)
            )
            if len(self.worst_frames) > WORST_FRAME_COUNT:
                heapq.heappop(self.worst_frames)

    def compute_metrics(self) -> Metrics:
        pipeline, backend = self.pipeline, self.pipeline.runner
        source, diagnostics, accumulator = self.source, self.diagnostics, self._accumulator
        track_counts = Counter(self._track_class_ids.values())
        return {
            "source": source.name,
            "topics": source.topics,
            "model": {"name": pipeline.model.path.name, "sha256": pipeline.model.sha256},
            "backend": {
                "name": backend.name,
                "precision": backend.precision,
                "device": backend.device,
                "fallback_reasons": list(backend.fallback_reasons),
            },
            "input_size": list(pipeline.input_size),
            "score_threshold": pipeline.threshold,
            "tracking": pipeline.settings.tracking,
            "scored_classes": [self.classes[index] for index in sorted(self._scored_class_ids)],
            "frames": diagnostics.frame_count,
            "blind_frames": dict(diagnostics.blind_counts),
            "targets": diagnostics.target_count,
            "targets_with_position": diagnostics.positioned_count,
            "distinct_animals": {
                name: track_counts[class_id]
                for class_id, name in enumerate(self.classes)
                if class_id
            },
            "track_length_frames": compute_percentiles(list(self._track_frame_counts.values())),
            "jitter_px": compute_percentiles(self._jitter_px),
            "latency_ms": self._timings.compute_summary(),
            **(
                accumulator.compute_metrics() if accumulator.frame_count else {"labelled_frames": 0}
            ),
            "model_labelled": source.is_model_labelled,
            "unmatched_labels": source.unmatched_labels,
            "unusable_labels": self._label_errors,
            "unusable_label_count": len(self._label_errors) + source.unusable_label_count,
            "notes": diagnostics.collect_warnings(),
        }

    def _update_tracks(self, result: Result) -> None:
        """Jitter is a centroid's distance from the midpoint of its previous and next ones."""
        recent_centroids = {}
        for target in result.targets:
            self._track_frame_counts[target.id] += 1
            self._track_class_ids[target.id] = target.animal.class_id
            centroids = [*self._recent_centroids.get(target.id, [])[-2:], target.animal.centroid]
            recent_centroids[target.id] = centroids
            if len(centroids) == 3:
                first, middle, last = centroids
                midpoint = (first[0] + last[0]) / 2, (first[1] + last[1]) / 2
                self._jitter_px.append(math.dist(middle, midpoint))
        self._recent_centroids = recent_centroids

    def _load_ground_truth(self, processed: ProcessedFrame) -> GroundTruth | None:
        source_frame = processed.source_frame
        if source_frame.load_ground_truth is None:
            return None
        try:
            if processed.frame is None:
                raise UserError(f"{source_frame.name} is labelled, but {processed.result.blind}")
            return source_frame.load_ground_truth(processed.frame.size)
        except UserError as error:
            self._label_errors.append(str(error))
            return None

    def _score_frame(self, result: Result, ground_truth: GroundTruth) -> FrameScore:
        """A blind frame's animals are misses, but it has no mask to score."""
        segmentation = result.segmentation
        candidates = [
            candidate
            for candidate in (segmentation.measure_animals(0) if segmentation else [])
            if candidate.class_id in self._scored_class_ids
        ]
        targets = [target.animal for target in result.targets]
        # An animal that the user's settings filter out is neither a miss nor a false target.
        withheld_indices = set()
        if result.withheld_animals:
            matches = match_instances([*targets, *result.withheld_animals], ground_truth.animals)
            withheld_indices = {
                match[0] for index, match in matches.items() if index >= len(targets)
            }
            centroids = {animal.centroid for animal in result.withheld_animals}
            candidates = [animal for animal in candidates if animal.centroid not in centroids]
        scored_indices = [
            index
            for index, instance in enumerate(ground_truth.animals)
            if instance.class_id in self._scored_class_ids and index not in withheld_indices
        ]
        return self._accumulator.add_frame(
            _select_instances(ground_truth, scored_indices),
            segmentation.mask if segmentation and ground_truth.has_masks else None,
            targets,
            candidates,
            [target.id for target in result.targets] if self.pipeline.settings.tracking else [],
        )


def _select_instances(ground_truth: GroundTruth, indices: list[int]) -> GroundTruth:
    if len(indices) == len(ground_truth.animals):
        return ground_truth
    instance_ids = np.zeros(len(ground_truth.animals) + 1, np.uint16)
    instance_ids[np.array(indices, int) + 1] = np.arange(1, len(indices) + 1)
    return replace(
        ground_truth,
        instances=instance_ids[ground_truth.instances],
        animals=[ground_truth.animals[index] for index in indices],
    )
