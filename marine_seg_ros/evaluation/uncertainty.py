"""Selecting the frames that are most worth labelling, and exporting them for LabelMe."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

import numpy as np

from marine_seg_ros.datasets.formats.labelme import write_labelme_file
from marine_seg_ros.datasets.ground_truth import Region
from marine_seg_ros.evaluation.runner import ProcessedFrame
from marine_seg_ros.perception.resizing import resize_labels
from marine_seg_ros.perception.result import Result
from marine_seg_ros.perception.segmentation.instance_mask import InstanceMask
from marine_seg_ros.pipeline import Pipeline
from marine_seg_ros.utils.files import write_image


def compute_uncertainty(result: Result) -> float:
    """Return the sum over candidates of 4p(1 - p), which is 1 at a score p of 0.5."""
    scores = result.segmentation.scores if result.segmentation else np.zeros(0)
    return float((4 * scores * (1 - scores)).sum())


def select_uncertain_frames(
    frames: Iterable[ProcessedFrame], frame_count: int, interval_count: int
) -> Iterator[ProcessedFrame]:
    """Yield the most uncertain frame from each of `interval_count` equal intervals."""

    def get_interval_index(processed: ProcessedFrame) -> int:
        return min(processed.index, frame_count - 1) * interval_count // frame_count

    usable_frames = (processed for processed in frames if not processed.result.blind)
    for _, interval in groupby(usable_frames, get_interval_index):
        yield max(interval, key=lambda processed: compute_uncertainty(processed.result))


def write_suggestion(output_directory: Path, processed: ProcessedFrame, pipeline: Pipeline) -> None:
    """Write the image and its model-labelled outlines. An existing label file is kept."""
    image_path = output_directory / f"{processed.source_frame.name}.png"
    if image_path.with_suffix(".json").exists():  # from an interrupted run, and maybe corrected
        return
    frame = processed.source_frame.decode(None)
    regions = (
        Region(pipeline.classes[target.animal.class_id], _expand_mask(target.animal.mask))
        for target in processed.result.targets
    )
    write_image(image_path, frame.pixels)
    write_labelme_file(
        image_path, frame.size, regions, f"model-labelled by {pipeline.model.path.name}"
    )


def _expand_mask(mask: InstanceMask) -> np.ndarray:
    working_mask = np.zeros(mask.working_size[::-1], np.uint8)
    working_mask[mask.points[:, 1], mask.points[:, 0]] = 1
    return resize_labels(working_mask, mask.image_size)
