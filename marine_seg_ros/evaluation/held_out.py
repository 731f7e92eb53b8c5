"""Keeping a model's own training images out of its evaluation."""

import hashlib
import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from marine_seg_ros.datasets.dataset import Dataset
from marine_seg_ros.datasets.ground_truth import DatasetEntry
from marine_seg_ros.errors import UserError

TRAINING_RECORD_NAME = "images.json"
TRAINING_SPLIT_WARNING = (
    "this is a training split. If the model was trained on it, the scores overstate its accuracy."
)


@dataclass(frozen=True)
class TrainingRecord:
    """What `train` stores beside the model."""

    training_hashes: frozenset[str]  # SHA-256 of each training image's file
    dataset_directories: list[Path]


def read_training_record(run_directory: Path) -> TrainingRecord | None:
    path = run_directory / TRAINING_RECORD_NAME
    if not path.is_file():
        return None
    try:
        record = json.loads(path.read_bytes())
        return TrainingRecord(frozenset(record["train"]), [*map(Path, record.get("datasets", []))])
    except (ValueError, LookupError, TypeError) as error:
        raise UserError(f"{path} is not a record of training images: {error!r}") from error


def select_held_out_entries(
    dataset: Dataset, split: str | None, records: Collection[TrainingRecord]
) -> Dataset:
    """Return the entries of `split` that are in no record, and add a warning for the others.

    The split `train` is returned whole, since the user has asked for training images.
    """
    entries, warnings = dataset.select_split(split), list(dataset.warnings)
    training_hashes = frozenset().union(*(record.training_hashes for record in records))
    if split == "train":
        warnings.append(TRAINING_SPLIT_WARNING)
    elif training_hashes:
        held_out = [entry for entry in entries if _hash_image(entry) not in training_hashes]
        if not held_out:
            raise UserError(
                f"the model was trained on all {len(entries)} selected images of {dataset.root}. "
                "Evaluate it on other images."
            )
        if excluded_count := len(entries) - len(held_out):
            warnings.append(
                f"{excluded_count} of {len(entries)} labelled images are not scored, because the "
                "model was trained on them"
            )
        entries = held_out
    # A rejected label has no split, so the selection is charged its proportion of them.
    unusable_label_count = dataset.unusable_label_count * len(entries) // len(dataset.entries)
    return replace(
        dataset, entries=entries, warnings=warnings, unusable_label_count=unusable_label_count
    )


def _hash_image(entry: DatasetEntry) -> str | None:
    with suppress(OSError, ValueError):  # a label may have no image file
        return hashlib.sha256(entry.read_image_bytes()).hexdigest()
    return None
