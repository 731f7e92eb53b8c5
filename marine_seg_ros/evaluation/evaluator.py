"""One model's pass over a source for `replay` and `eval`: its files and its statistics."""

import threading
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import perf_counter

from marine_seg_ros.evaluation import writers
from marine_seg_ros.evaluation.output_bag import open_output_bag
from marine_seg_ros.evaluation.pixel_metrics import Metrics
from marine_seg_ros.evaluation.run_statistics import RunStatistics
from marine_seg_ros.evaluation.runner import process_source
from marine_seg_ros.evaluation.survey import Survey, SurveyRecorder
from marine_seg_ros.pipeline import Pipeline
from marine_seg_ros.sources.frame_source import FrameSource
from marine_seg_ros.utils import lazy_scipy
from marine_seg_ros.utils.background import consume_in_background

OUTPUT_NAMES = ("targets.csv", "animals.csv", "overlay.mp4", "bag")


@dataclass(frozen=True)
class Evaluation:
    statistics: RunStatistics
    metrics: Metrics
    survey: Survey | None  # None without a camera pose

    def format_summary(self) -> str:
        metrics, pipeline = self.metrics, self.statistics.pipeline
        diagnostics = self.statistics.diagnostics
        lines = [
            f"{pipeline.model.path.name}, {pipeline.runner}: "
            f"{diagnostics.frame_count} frames, {diagnostics.target_count} targets",
            diagnostics.format_positions(),
        ]
        if survey := metrics.get("survey"):
            lines.append(
                f"{survey['animal_count']} animals mapped in {survey['fixed_frame']}, "
                f"over {survey['area_m2']:.1f} m2"
            )
        if metrics["labelled_frames"]:
            label_count = metrics["labelled_frames"] + metrics["unusable_label_count"]
            scores = [f"{metrics['false_targets_per_frame']:.3f} false targets per frame"]
            if metrics["labelled_animals"]:
                scores.insert(0, f"target F1 {metrics['target_f1']:.3f}")
            if metrics["labelled_animals"] and metrics["miou"] is not None:
                scores.append(
                    f"mIoU {metrics['miou']:.1f} on {metrics['mask_labelled_frames']} masks"
                )
            label_type = "model-labelled" if metrics["model_labelled"] else "labelled"
            lines.append(
                f"scored {metrics['labelled_frames']} of {label_count} {label_type} frames: "
                + ", ".join(scores)
            )
        return "\n".join(lines)


def evaluate_source(
    source: FrameSource,
    pipeline: Pipeline,
    output_directory: Path,
    write_video: bool,
    write_bag: bool,
    interrupted: threading.Event,
) -> Evaluation:
    """Process `source` until it ends or `interrupted` is set, and write OUTPUT_NAMES."""
    lazy_scipy.import_all()  # or its import time would count as the first frame's latency
    statistics, recorder, start = RunStatistics(pipeline, source), SurveyRecorder(), perf_counter()
    output_directory.mkdir(exist_ok=True)
    with ExitStack() as stack:
        background_writers: list[writers.FrameWriter] = [
            statistics.add_frame,
            recorder.add_frame,
            partial(writers.append_target_rows, output_directory / "targets.csv", pipeline.classes),
        ]
        if write_video:
            video = writers.open_overlay_video(output_directory / "overlay.mp4", pipeline.classes)
            background_writers.append(stack.enter_context(video))
        frame_writers = []
        if write_bag:  # in this thread, because it reads the map as it is at each frame
            frame_writers.append(
                stack.enter_context(open_output_bag(output_directory / "bag", pipeline))
            )
        frame_writers.append(
            stack.enter_context(
                consume_in_background(background_writers, writers.WRITER_QUEUE_SIZE)
            )
        )
        for processed in process_source(source, pipeline):
            for write_frame in frame_writers:
                write_frame(processed)
            if interrupted.is_set():
                break
    metrics = statistics.compute_metrics()
    metrics["frames_per_second"] = metrics["frames"] / (perf_counter() - start)
    metrics["interrupted"] = interrupted.is_set()
    if interrupted.is_set():
        metrics["notes"].insert(
            0, f"interrupted: only the first {metrics['frames']} frames were run"
        )
    if not pipeline.harvester.has_fixed_frame:
        return Evaluation(statistics, metrics, None)
    entries = pipeline.harvester.get_map_entries(drift_corrected=True)
    survey = recorder.create_survey(entries, pipeline.classes, pipeline.settings.fixed_frame)
    survey.write_animals_csv(output_directory / "animals.csv")
    return Evaluation(statistics, metrics | {"survey": survey.compute_metrics()}, survey)
