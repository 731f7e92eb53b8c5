"""Reading datasets into sample caches, with a summary of their contents."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
from torch.utils.data import DataLoader
from torch.utils.data import Dataset as TorchDataset
from tqdm import tqdm

from marine_seg_ros.class_names import MARINE_CLASSES
from marine_seg_ros.datasets.dataset import Dataset
from marine_seg_ros.datasets.ground_truth import DatasetEntry
from marine_seg_ros.datasets.label_files import PARSE_ERRORS
from marine_seg_ros.errors import UserError
from marine_seg_ros.synthetic.dive import LAP_DURATION_S, Dive
from marine_seg_train.data.sample_cache import EncodedSample, SampleCache
from marine_seg_train.data.splits import select_train_and_val
from marine_seg_train.recipe import Recipe

MAX_READER_COUNT, MIN_IMAGES_PER_READER = 16, 50
FIRST_RENDERED_SEED = 1000  # the demo and the tests use lower seeds
FRAMES_PER_RENDERED_DIVE = 6


@dataclass(frozen=True)
class PreparedData:
    train: SampleCache
    val: SampleCache
    train_sizes: list[int]  # the number of training images from each dataset
    summary: str
    image_hashes: dict[str, list[str]]  # by split: the SHA-256 of each image file


def prepare_data(datasets: Sequence[Dataset], recipe: Recipe, directory: Path) -> PreparedData:
    """Cache the train and val images of `datasets`, which must all have the same classes."""
    classes = datasets[0].classes
    train, val = (SampleCache(directory / split, recipe.input_size) for split in ("train", "val"))
    lines: list[str] = []
    train_sizes: list[int] = []
    image_hashes: dict[str, list[str]] = {"train": [], "val": []}
    has_val = any(entry.split == "val" for dataset in datasets for entry in dataset.entries)
    for dataset in datasets:
        warnings = list(dataset.warnings)
        lines.append(f"{dataset.root}: {dataset.format}, {len(dataset.entries)} labelled images")
        lines += [
            f"  class {raw!r} -> {name}" for raw, name in dataset.get_renamed_classes().items()
        ]
        splits = select_train_and_val(dataset, recipe.hold_out, may_lack_val=has_val)
        for split, cache, entries in zip(("train", "val"), (train, val), splits, strict=True):
            previous_size, previous_counts = len(cache), cache.count_animals()
            counts = fill_cache(cache, dataset, entries, warnings).count_animals() - previous_counts
            image_hashes[split] += _iter_image_hashes(entries)
            animals = ", ".join(f"{counts[i]} {name}" for i, name in enumerate(classes) if i)
            lines.append(f"  {split}: {len(cache) - previous_size} images; {animals}")
        train_sizes.append(len(train) - sum(train_sizes))
        lines += [f"  warning: {warning}" for warning in warnings]
    if not len(val) or not train.count_animals():
        raise UserError("\n".join(["expected at least 1 training animal and 1 val image.", *lines]))
    if recipe.rendered_frames:
        _add_rendered_frames(train, recipe.rendered_frames, classes)
        lines.append(f"{recipe.rendered_frames} rendered frames added to train")
    return PreparedData(train, val, train_sizes, "\n".join(lines), image_hashes)


def fill_cache(
    cache: SampleCache, dataset: Dataset, entries: Sequence[DatasetEntry], warnings: list[str]
) -> SampleCache:
    """Add every readable entry to `cache`, and append an error for each other one to `warnings`."""
    cv2.setNumThreads(1)  # OpenCV's thread pool can deadlock in a forked process
    reader_count = min(
        len(os.sched_getaffinity(0)), MAX_READER_COUNT, len(entries) // MIN_IMAGES_PER_READER
    )
    loader: DataLoader[EncodedSample | str] = DataLoader(
        _EncodedEntries(cache, dataset, entries),
        batch_size=8,
        collate_fn=list,
        num_workers=reader_count,
        multiprocessing_context="fork" if reader_count else None,  # entries can't be pickled
    )
    for batch in tqdm(loader, desc="reading", unit="batch", disable=None):
        for item in batch:
            if isinstance(item, str):
                warnings.append(item)
            else:
                cache.add_encoded(item)
    return cache


@dataclass
class _EncodedEntries(TorchDataset[EncodedSample | str]):
    cache: SampleCache
    dataset: Dataset
    entries: Sequence[DatasetEntry]

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: int) -> EncodedSample | str:
        try:
            frame = self.dataset.load_frame(self.entries[index], self.cache.max_size)
            ground_truth = self.dataset.load_ground_truth(self.entries[index], frame.size)
        except UserError as error:
            return str(error)
        return self.cache.encode_sample(frame.pixels, ground_truth)


def _iter_image_hashes(entries: Sequence[DatasetEntry]) -> Iterator[str]:
    for entry in entries:
        with suppress(*PARSE_ERRORS):  # `fill_cache` reports an unreadable image
            yield hashlib.sha256(entry.read_image_bytes()).hexdigest()


def _add_rendered_frames(cache: SampleCache, frame_count: int, classes: tuple[str, ...]) -> None:
    if classes[: len(MARINE_CLASSES)] != MARINE_CLASSES:
        raise UserError(f"rendered_frames needs the classes {MARINE_CLASSES}; set it to 0")
    for first in range(0, frame_count, FRAMES_PER_RENDERED_DIVE):
        dive = Dive(FIRST_RENDERED_SEED + first)
        for index in range(min(FRAMES_PER_RENDERED_DIVE, frame_count - first)):
            view = dive.render_view(LAP_DURATION_S * index / FRAMES_PER_RENDERED_DIVE)
            cache.add_image(view.pixels, dive.create_ground_truth(view))
