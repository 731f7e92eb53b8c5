"""Selecting the training and validation images."""

import math

from marine_seg_ros.datasets.dataset import Dataset
from marine_seg_ros.datasets.ground_truth import DatasetEntry
from marine_seg_ros.errors import UserError

VAL_FRACTION = 0.15
RUN_LENGTH = 30
MAX_VAL_SIZE = 500  # per dataset; more would take time from training


def select_train_and_val(
    dataset: Dataset, hold_out: tuple[str, str] | None = None, may_lack_val: bool = False
) -> tuple[list[DatasetEntry], list[DatasetEntry]]:
    """Return the dataset's own splits if it has them. Other splits, such as test, are left out.

    With `may_lack_val`, a dataset that has only a train split is not split further.
    """
    train = [entry for entry in dataset.entries if entry.split == "train"]
    train = train or [entry for entry in dataset.entries if entry.split is None]
    val = [entry for entry in dataset.entries if entry.split == "val"]
    if hold_out:
        val += [entry for entry in train if hold_out[0] <= entry.image.stem <= hold_out[1]]
        train = [entry for entry in train if not hold_out[0] <= entry.image.stem <= hold_out[1]]
    if train and not val and may_lack_val and train[0].split == "train":
        return train, []
    if len(train) < (1 if val else 2):
        raise UserError(
            f"dataset {dataset.root} has {len(train)} training and {len(val)} validation images; "
            "expected at least 1 of each, or at least 2 training images to split."
        )
    if not val:
        train_indices, val_indices = split_in_runs(len(train))
        train, val = [train[i] for i in train_indices], [train[i] for i in val_indices]
    return train, val[:: math.ceil(len(val) / MAX_VAL_SIZE)]


def split_in_runs(count: int) -> tuple[list[int], list[int]]:
    """Return train and val indices. Val is runs of consecutive images, with a gap on each side."""
    val_size = max(1, round(count * VAL_FRACTION))
    runs = math.ceil(val_size / RUN_LENGTH)
    gap = min(3, count // 20)
    val: list[int] = []
    for run in range(1, runs + 1):
        end = count * run // runs
        val += range(end - val_size // runs, end)
    excluded = {index + step for index in val for step in range(-gap, gap + 1)}
    return [index for index in range(count) if index not in excluded], val
