"""Matching labels to a source's frames, by name, frame number or stamp."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from decimal import Decimal
from functools import partial

from marine_seg_ros.datasets.dataset import Dataset
from marine_seg_ros.datasets.ground_truth import GroundTruth
from marine_seg_ros.errors import UserError
from marine_seg_ros.perception.resizing import Size
from marine_seg_ros.sources.frame_source import FrameSource, SourceFrame
from marine_seg_ros.utils.timestamps import NANOSECONDS_PER_SECOND

LabelLoaders = dict[str, Callable[[Size], GroundTruth]]  # by name, or by stamp in nanoseconds


def attach_labels(source: FrameSource, labels: LabelLoaders, by_stamp: bool = False) -> FrameSource:
    """Return `source` with ground truth. Labels that match no frame go to `unmatched_labels`."""
    names_by_key: dict[str | int | None, str] = {}
    for name in labels:
        names_by_key.setdefault(_parse_label_key(name), name)

    def find_label_name(frame: SourceFrame) -> str | None:
        if by_stamp:
            return names_by_key.get(frame.nanoseconds)
        if frame.name in labels:
            return frame.name
        return names_by_key.get(_parse_label_key(frame.name)) or names_by_key.get(frame.nanoseconds)

    def iter_frames() -> Iterator[SourceFrame]:
        unmatched_names = dict.fromkeys(labels)
        for frame in source.iter_frames():
            if (name := find_label_name(frame)) in unmatched_names:
                del unmatched_names[name]
                frame = replace(frame, load_ground_truth=labels[name])
            yield frame
        labelled_source.unmatched_labels[:] = unmatched_names

    labelled_source = replace(source, iter_frames=iter_frames, unmatched_labels=[])
    return labelled_source


def attach_dataset_labels(source: FrameSource, dataset: Dataset, split: str | None) -> FrameSource:
    labels: LabelLoaders = {}
    for entry in dataset.select_split(split):
        if entry.image.stem in labels:
            raise UserError(f"{dataset.root} has two labels named {entry.image.stem}; pass --split")
        labels[entry.image.stem] = partial(dataset.load_ground_truth, entry)
    source.warnings.extend(dataset.warnings)
    source = replace(
        source,
        is_model_labelled=dataset.is_model_labelled,
        unusable_label_count=dataset.unusable_label_count,
    )
    return attach_labels(source, labels)


def _parse_label_key(name: str) -> str | int:
    """Return the stamp in nanoseconds or the frame number that `name` states, or else `name`."""
    if re.fullmatch(r"\d+\.\d+", name):
        return int(Decimal(name) * NANOSECONDS_PER_SECOND)
    number_match = re.fullmatch(r"(?:frame[-_ ]?)?(\d+)", name, re.IGNORECASE)
    return int(number_match[1]) if number_match else name.casefold()
