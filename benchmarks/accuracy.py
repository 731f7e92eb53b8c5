"""Accuracy on every dataset, under perturbations, of tracking, and of positions in metres.

contest/, negatives/, closeups/ and reef.mp4 are read from the directory that holds DATA.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import chi2

from benchmarks import moved_frames
from benchmarks.common import (
    LabelledFrame,
    create_data_parser,
    iter_labelled_frames,
    print_result,
    summarize_metrics,
)
from benchmarks.perturbations import PHOTOMETRIC_PERTURBATIONS, iter_close_ups, zoom_frame
from marine_seg_ros.commands.shared.settings_arguments import add_settings_arguments, read_settings
from marine_seg_ros.datasets.ground_truth import create_ground_truth_from_mask
from marine_seg_ros.evaluation.runner import process_source
from marine_seg_ros.evaluation.target_metrics import MetricsAccumulator, match_instances
from marine_seg_ros.perception.decoding import Frame
from marine_seg_ros.pipeline import Pipeline
from marine_seg_ros.settings import Settings
from marine_seg_ros.sources.images import open_image_source
from marine_seg_ros.sources.synthetic import open_dive_source
from marine_seg_ros.sources.video import open_video_source
from marine_seg_ros.synthetic.dive import Dive

NamedResults = Iterator[tuple[str, object]]
DATASET_PARTS = ("seabed", "crowded", "contest", "negatives", "closeups", "reef")
TEST_ONLY_PARTS = ("crowded", "closeups", "reef")


def compute_metrics(pipeline: Pipeline, frames: Iterable[LabelledFrame]) -> dict[str, Any]:
    accumulator = MetricsAccumulator(pipeline.classes)
    for frame, ground_truth in frames:
        result = pipeline.process(frame)
        mask = result.segmentation.mask if result.segmentation else np.zeros_like(ground_truth.mask)
        accumulator.add_frame(ground_truth, mask, [target.animal for target in result.targets])
    return accumulator.compute_metrics()


def compute_tag_recall(pipeline: Pipeline, directory: Path) -> float:
    """Return the fraction of images with a target of the class that their `tag` names."""
    images = json.loads((directory / "boxes.json").read_bytes())["images"]
    class_names = {
        step.source_frame.name: {pipeline.classes[t.animal.class_id] for t in step.result.targets}
        for step in process_source(open_image_source(directory), pipeline)
    }
    return float(np.mean([i["tag"] in class_names[Path(i["file_name"]).stem] for i in images]))


def compute_position_errors(settings: Settings, use_depth: bool) -> dict[str, float]:
    """Return the distances from published grasps to true body centres, on a rendered dive."""
    dive, errors_mm, is_inside_ellipsoid = Dive(seed=1), [], []
    pipeline = Pipeline(replace(settings, camera_pitch=90.0))
    for step in process_source(open_dive_source(dive, 300, 10, use_depth), pipeline):
        view, targets = dive.render_view(step.index / 10), step.result.targets
        instances = dive.create_ground_truth(view).animals
        matches = match_instances([target.animal for target in targets], instances)
        for target_index, (instance_index, _) in matches.items():
            if pose := targets[target_index].pose:
                identity = instances[instance_index].identity
                error = pose.position - dive.get_body_center(view, identity)
                errors_mm.append(1000 * np.linalg.norm(error))
                squared_distance = error @ np.linalg.solve(pose.covariance[:3, :3], error)
                is_inside_ellipsoid.append(squared_distance < chi2.ppf(0.95, 3))
    median, p95 = np.percentile(errors_mm, (50, 95)).round(1)
    return {
        "grasps": len(errors_mm),
        "median_mm": median,
        "p95_mm": p95,
        "inside_95": round(np.mean(is_inside_ellipsoid), 3),
    }


@dataclass
class AccuracyBenchmark:
    settings: Settings
    seabed_directory: Path
    reef_path: Path
    split: str

    @cached_property
    def pipeline(self) -> Pipeline:
        return Pipeline(self.settings)

    @cached_property
    def seabed_frames(self) -> list[LabelledFrame]:
        classes = self.pipeline.classes
        return list(iter_labelled_frames(self.seabed_directory, self.split, classes=classes))

    def get_input_path(self, part: str) -> Path:
        if part in ("contest", "negatives", "closeups"):
            return self.seabed_directory.resolve().parent / part / self.split
        return self.reef_path if part == "reef" else self.seabed_directory

    def score_dataset(self, part: str) -> NamedResults:
        pipeline, split = self.pipeline, {"seabed": self.split, "crowded": "crowded"}.get(part)
        # Large JPEGs are decoded at reduced size, as in `predict`.
        frames = iter_labelled_frames(
            self.get_input_path(part), split, 1, pipeline.classes, pipeline.input_size
        )
        metrics = compute_metrics(pipeline, frames)
        summary = summarize_metrics(metrics)
        if not metrics["labelled_animals"]:
            yield part, {"false_targets_per_frame": summary["false_targets_per_frame"]}
            return
        for key in ("iou", "f1"):
            values = metrics[key] or {}
            if by_class := {name: round(v, 3) for name, v in values.items() if v is not None}:
                summary[key] = by_class
        yield part, summary

    def score_closeups(self, part: str) -> NamedResults:
        tag_recall = compute_tag_recall(self.pipeline, self.get_input_path(part))
        yield part, {"tag_recall": round(tag_recall, 3)}

    def score_reef(self, part: str) -> NamedResults:
        for tracking in (True, False):
            pipeline = Pipeline(replace(self.settings, tracking=tracking))
            steps = process_source(open_video_source(self.reef_path), pipeline)
            mean_count = round(np.mean([len(step.result.targets) for step in steps]), 3)
            yield f"{part}, tracking {tracking}", {"false_targets_per_frame": mean_count}

    def score_outlines(self, part: str) -> NamedResults:
        """Yield IoU without the predicted regions that touch no label: they may be real."""
        accumulator, unlabelled_counts = MetricsAccumulator(self.pipeline.classes), Counter[str]()
        for frame, ground_truth in self.seabed_frames:
            segmentation = self.pipeline.process(frame).segmentation
            mask = segmentation.mask if segmentation else np.zeros_like(ground_truth.mask)
            regions = create_ground_truth_from_mask(mask)
            labelled_ids = np.unique(regions.instances[ground_truth.mask > 0])
            unlabelled_counts.update(
                self.pipeline.classes[region.class_id]
                for region_id, region in enumerate(regions.animals, 1)
                if region_id not in labelled_ids
            )
            accumulator.add_frame(ground_truth, mask * np.isin(regions.instances, labelled_ids), [])
        yield "regions that touch no label", unlabelled_counts
        yield "IoU without them", accumulator.compute_metrics()["iou"]

    def score_conditions(self, part: str) -> NamedResults:
        for name, perturb in PHOTOMETRIC_PERTURBATIONS.items():
            frames = ((Frame.of(perturb(f.pixels)), labels) for f, labels in self.seabed_frames)
            yield name, summarize_metrics(compute_metrics(self.pipeline, frames))

    def score_scales(self, part: str) -> NamedResults:
        variants = {
            "scale 0.5": (zoom_frame(frame, 0.5) for frame in self.seabed_frames),
            "scale 2": (zoom_frame(frame, 2) for frame in self.seabed_frames),
            "a third of the width": iter_close_ups(self.seabed_frames, by_area=False),
            "a third of the area": iter_close_ups(self.seabed_frames, by_area=True),
        }
        for name, frames in variants.items():
            yield name, summarize_metrics(compute_metrics(self.pipeline, frames))

    def score_tracking(self, part: str) -> NamedResults:
        for name, use_labels in (("end to end", False), ("of the tracker alone", True)):
            records = [
                record
                for seed, frame in enumerate(self.seabed_frames[::8])
                for record in moved_frames.track_moved_frames(
                    self.pipeline, *frame, seed, use_labels
                )
            ]
            yield f"IDF1 {name}", round(moved_frames.compute_idf1(records), 3)

    def score_positions(self, part: str) -> NamedResults:
        for name, use_depth in (("depth", True), ("altimeter", False)):
            yield f"position by {name}", compute_position_errors(self.settings, use_depth)


PARTS: dict[str, Callable[[AccuracyBenchmark, str], NamedResults]] = {
    **dict.fromkeys(DATASET_PARTS, AccuracyBenchmark.score_dataset),
    "closeups": AccuracyBenchmark.score_closeups,
    "reef": AccuracyBenchmark.score_reef,
    "outlines": AccuracyBenchmark.score_outlines,
    "conditions": AccuracyBenchmark.score_conditions,
    "scales": AccuracyBenchmark.score_scales,
    "tracking": AccuracyBenchmark.score_tracking,
    "positions": AccuracyBenchmark.score_positions,
}


def main() -> None:
    parser = create_data_parser(__doc__)
    parser.add_argument("--split", default="test")
    parser.add_argument("--reef", type=Path, help="a video that shows none of the classes")
    parser.add_argument(
        "--parts",
        nargs="+",
        choices=[*PARTS, "datasets"],
        default=list(PARTS),
        help=f"default: all; datasets stands for {', '.join(DATASET_PARTS)}",
    )
    add_settings_arguments(
        parser, ("model", "input_size", "backend", "precision", "threads", "score_threshold")
    )
    args = parser.parse_args()
    reef_path = args.reef or args.data.resolve().parent / "reef.mp4"
    benchmark = AccuracyBenchmark(read_settings(args), args.data, reef_path, args.split)
    print(f"{benchmark.pipeline.runner}; split {args.split}")
    for part in (
        p for name in args.parts for p in (DATASET_PARTS if name not in PARTS else [name])
    ):
        if part in TEST_ONLY_PARTS and args.split != "test":
            print(f"{part} skipped: it has no {args.split} split")
        elif not (path := benchmark.get_input_path(part)).exists():
            print(f"{part} skipped: {path} does not exist")
        else:
            for name, result in PARTS[part](benchmark, part):
                print_result(name, result)


if __name__ == "__main__":
    main()
