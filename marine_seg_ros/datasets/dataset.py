"""A directory of labelled images, in any supported format."""

import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from marine_seg_ros.class_names import IGNORE, IGNORED, assign_class_ids, normalize_class_name
from marine_seg_ros.datasets.file_index import FileIndex
from marine_seg_ros.datasets.formats.coco import parse_coco
from marine_seg_ros.datasets.formats.cvat import parse_cvat
from marine_seg_ros.datasets.formats.labelme import parse_labelme
from marine_seg_ros.datasets.formats.masks import parse_masks
from marine_seg_ros.datasets.formats.voc import parse_voc
from marine_seg_ros.datasets.formats.yolo import parse_yolo
from marine_seg_ros.datasets.ground_truth import DatasetEntry, GroundTruth, discard_masks
from marine_seg_ros.datasets.label_files import PARSE_ERRORS, describe_error
from marine_seg_ros.datasets.parse_result import ParseResult
from marine_seg_ros.datasets.split_detection import assign_splits
from marine_seg_ros.errors import UserError
from marine_seg_ros.perception.decoding import Frame, decode_compressed
from marine_seg_ros.perception.resizing import Size
from marine_seg_ros.utils.files import get_natural_sort_key

Parser = Callable[[FileIndex], ParseResult]

MODEL_LABELLED_MARKER = "model_labelled.txt"
_MAX_LISTED_PATHS = 3


@dataclass
class Dataset:
    root: Path
    format: str
    classes: tuple[str, ...]
    class_ids: dict[str, int]  # by raw class name
    entries: list[DatasetEntry]
    warnings: list[str]
    unusable_label_count: int = 0  # labels rejected while opening, which have no entry

    @property
    def is_model_labelled(self) -> bool:
        """Whether the files say that a model made any of the labels."""
        return any(entry.is_model_labelled for entry in self.entries)

    def load_frame(self, entry: DatasetEntry, min_decode_size: Size | None = None) -> Frame:
        try:
            data = entry.read_image_bytes()
            return decode_compressed(data, min_decode_size, apply_orientation=True)
        except PARSE_ERRORS as error:
            raise UserError(f"{entry.image}: {describe_error(error)}") from error

    def load_ground_truth(self, entry: DatasetEntry, size: Size) -> GroundTruth:
        try:
            ground_truth = entry.load_ground_truth(size, self.class_ids)
        except PARSE_ERRORS as error:
            raise UserError(f"{entry.image}: bad label: {describe_error(error)}") from error
        return ground_truth if entry.has_masks else discard_masks(ground_truth)

    def select_split(self, name: str | None) -> list[DatasetEntry]:
        """Return the entries of split `name`, or all entries if it is None."""
        entries = [entry for entry in self.entries if name in (None, entry.split)]
        if not entries:
            splits = sorted({entry.split for entry in self.entries if entry.split})
            raise UserError(f"{self.root} has no split {name!r}; it has: {splits or 'none'}")
        return entries

    def get_renamed_classes(self) -> dict[str, str]:
        """Return the class name of each raw name that differs from it."""
        names = dict(enumerate(self.classes)) | {IGNORE: IGNORED}
        return {
            raw_name: names[class_id]
            for raw_name, class_id in self.class_ids.items()
            if raw_name != names[class_id]
        }

    def remap_classes(self, classes: tuple[str, ...]) -> "Dataset":
        """Return this dataset with a model's class ids. Classes that it lacks become background."""
        ids_by_key = {normalize_class_name(name): index for index, name in enumerate(classes)}
        unknown = [
            name for name in self.classes[1:] if normalize_class_name(name) not in ids_by_key
        ]
        if unknown and len(unknown) == len(self.classes) - 1:
            raise UserError(f"the labels have {unknown}, but the model finds {list(classes[1:])}")
        ids_by_key[IGNORED] = IGNORE
        class_ids = {name: ids_by_key.get(normalize_class_name(name), 0) for name in self.class_ids}
        warnings = [
            f"class {name!r} is unknown to the model; taken as background" for name in unknown
        ]
        return replace(
            self, classes=classes, class_ids=class_ids, warnings=self.warnings + warnings
        )


def open_dataset(
    root: Path,
    default_class_names: tuple[str, ...] = (),
    allow_missing_images: bool = False,
) -> Dataset:
    """Detect the label format of `root`. Outlines are preferred to boxes.

    Args:
        default_class_names: The names of mask values, if no file in the dataset gives them.
        allow_missing_images: Accept labels without image files, as for a video or a bag.
    """
    parsers: dict[str, Parser] = {
        "LabelMe": parse_labelme,
        "COCO": parse_coco,
        "YOLO": parse_yolo,
        "masks": partial(parse_masks, default_class_names=default_class_names),
        "CVAT": parse_cvat,
        "VOC": parse_voc,
    }
    return _parse_dataset(_index_directory(root, allow_missing_images), parsers, True)


def open_box_dataset(root: Path, excluded_directory: Path) -> Dataset:
    """Open the labels of `root` for their boxes, ignoring the files in `excluded_directory`."""
    parsers: dict[str, Parser] = {
        "VOC": parse_voc,
        "COCO": parse_coco,
        "YOLO": parse_yolo,
        "CVAT": parse_cvat,
        "LabelMe": parse_labelme,
    }
    return _parse_dataset(_index_directory(root, False, excluded_directory), parsers, False)


def _index_directory(
    root: Path, allow_missing_images: bool, excluded_directory: Path | None = None
) -> FileIndex:
    if not root.is_dir():
        raise UserError(f"{root} is not a directory of labelled images")
    return FileIndex(root, allow_missing_images, excluded_directory)


def _parse_dataset(index: FileIndex, parsers: dict[str, Parser], prefer_masks: bool) -> Dataset:
    results: dict[str, ParseResult] = {}

    def rank_format(name: str) -> tuple[bool, int]:
        entries = results[name].entries
        has_masks = {entry.has_masks for entry in entries}
        is_box_only = False in has_masks and True not in has_masks
        return bool(entries) and not (prefer_masks and is_box_only), len(entries)

    for name, parse in parsers.items():
        results[name] = parse(index)
        is_preferred, entry_count = rank_format(name)
        if is_preferred and 2 * entry_count >= len(index.images):
            break
    format_name = max(results, key=rank_format)
    result = results.pop(format_name)
    other_errors = [
        error for other in results.values() if not other.entries for error in other.errors
    ]
    if not result.entries:
        lines = [
            f"no labelled images in {index.root}. Expected labels in one of these formats: "
            f"{', '.join(parsers)}.",
            *dict.fromkeys(result.errors + other_errors + result.warnings),
        ]
        raise UserError("\n  ".join(lines))
    result.warnings += [error for error in other_errors if error not in result.errors]
    result.warnings += [
        f"{index.root} also has {name} labels for {len(other.entries)} images, which are not used"
        for name, other in results.items()
        if other.entries
    ]
    return _assemble_dataset(index, format_name, result)


def _assemble_dataset(index: FileIndex, format_name: str, result: ParseResult) -> Dataset:
    warnings = list(dict.fromkeys(result.errors + result.warnings))
    splits = assign_splits(index, result.entries, warnings)
    has_marker = index.find_by_name(MODEL_LABELLED_MARKER) is not None
    entries = [
        replace(entry, split=split, is_model_labelled=entry.is_model_labelled or has_marker)
        for entry, split in zip(result.entries, splits, strict=True)
    ]
    labelled_paths = {entry.image for entry in entries}
    if unlabelled_paths := [path for path in index.images if path not in labelled_paths]:
        warnings.append(_describe_paths(unlabelled_paths, "have no label"))
    entries = _resolve_empty_entries(_remove_duplicates(entries, warnings))
    entries.sort(key=lambda entry: get_natural_sort_key(entry.image))
    classes, class_ids = assign_class_ids(list(dict.fromkeys(result.class_names)))
    return Dataset(
        index.root, format_name, classes, class_ids, entries, warnings, len(result.errors)
    )


def _remove_duplicates(entries: list[DatasetEntry], warnings: list[str]) -> list[DatasetEntry]:
    """Keep one entry for each file, so that no image is both trained on and held out."""
    real_paths = {entry.image: os.path.realpath(entry.image) for entry in entries}

    def rank_entry(entry: DatasetEntry) -> tuple[bool, ...]:
        is_link = not real_paths[entry.image].endswith(os.path.join(*entry.image.parts[-3:]))
        # An orphaned label file in another directory may also have matched this image's name.
        is_in_other_tree = not entry.label_path.is_relative_to(entry.image.parent.parent)
        return entry.split in (None, "train"), is_in_other_tree, not entry.has_masks, is_link

    unique_entries: dict[str, DatasetEntry] = {}
    duplicate_paths = []
    for entry in sorted(entries, key=rank_entry):
        if unique_entries.setdefault(real_paths[entry.image], entry) is not entry:
            duplicate_paths.append(entry.image)
    if duplicate_paths:
        warnings.append(_describe_paths(duplicate_paths, "are labelled twice, and used once"))
    return list(unique_entries.values())


def _resolve_empty_entries(entries: list[DatasetEntry]) -> list[DatasetEntry]:
    """An image without annotations is box-only if most of its split, or else its dataset, is."""
    counts = Counter((entry.split, entry.has_masks) for entry in entries)
    dataset_counts = Counter(entry.has_masks for entry in entries)

    def infer_has_masks(split: str | None) -> bool:
        if counts[split, True] or counts[split, False]:
            return counts[split, True] >= counts[split, False]
        return dataset_counts[True] >= dataset_counts[False]

    return [
        replace(entry, has_masks=infer_has_masks(entry.split)) if entry.has_masks is None else entry
        for entry in entries
    ]


def _describe_paths(paths: list[Path], predicate: str) -> str:
    examples = ", ".join(map(str, paths[:_MAX_LISTED_PATHS]))
    return (
        f"{len(paths)} images {predicate}: {examples}{', ...' * (len(paths) > _MAX_LISTED_PATHS)}"
    )
