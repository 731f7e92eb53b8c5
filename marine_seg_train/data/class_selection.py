"""Choosing a run's classes from its datasets, its recipe and its starting weights."""

from collections.abc import Sequence

from marine_seg_ros.class_names import BACKGROUND, assign_class_ids, normalize_class_name
from marine_seg_ros.datasets.dataset import Dataset


def select_classes(
    datasets: Sequence[Dataset], requested: Sequence[str], retained: tuple[str, ...]
) -> tuple[str, ...]:
    """Return `retained` with unchanged ids, then `requested`, or else the datasets' classes."""
    names = list(requested) or [name for dataset in datasets for name in dataset.classes]
    retained_keys = set(map(normalize_class_name, retained))
    added = [n for n in assign_class_ids(names)[0] if normalize_class_name(n) not in retained_keys]
    return (*retained, *added)


def find_unlabelled_class_ids(datasets: Sequence[Dataset], classes: tuple[str, ...]) -> list[int]:
    """Return the classes that no dataset names. Their animals may be labelled as background."""
    labelled = {normalize_class_name(name) for dataset in datasets for name in dataset.classes}
    labelled.add(BACKGROUND)
    return [i for i, name in enumerate(classes) if normalize_class_name(name) not in labelled]
