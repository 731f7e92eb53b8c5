"""A labelled dataset as a frame source."""

from functools import partial

from marine_seg_ros.datasets.dataset import Dataset
from marine_seg_ros.datasets.ground_truth import DatasetEntry
from marine_seg_ros.errors import FrameDecodeError, UserError
from marine_seg_ros.perception.decoding import Frame
from marine_seg_ros.perception.resizing import Size
from marine_seg_ros.sources.frame_source import FrameSource, SourceFrame
from marine_seg_ros.sources.images import create_unique_names


def open_dataset_source(dataset: Dataset, split: str | None) -> FrameSource:
    def decode_entry(entry: DatasetEntry, min_decode_size: Size | None) -> Frame:
        try:
            return dataset.load_frame(entry, min_decode_size)
        except UserError as error:
            raise FrameDecodeError(str(error)) from error

    entries = dataset.select_split(split)
    names = create_unique_names([entry.image for entry in entries], dataset.root)
    frames = [
        SourceFrame(
            name,
            None,
            partial(decode_entry, entry),
            load_ground_truth=partial(dataset.load_ground_truth, entry),
        )
        for name, entry in zip(names, entries, strict=True)
    ]
    return FrameSource(
        f"{dataset.root.resolve().name} {split or ''}".strip(),
        len(frames),
        partial(iter, frames),
        list(dataset.warnings),
        has_independent_frames=True,
        is_model_labelled=dataset.is_model_labelled,
        unusable_label_count=dataset.unusable_label_count,
    )
