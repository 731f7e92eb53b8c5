"""Assignment of images to splits, from list files, data.yaml, and directory and file names."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from marine_seg_ros.datasets.file_index import FileIndex
from marine_seg_ros.datasets.formats.yolo import read_yolo_config
from marine_seg_ros.datasets.ground_truth import DatasetEntry
from marine_seg_ros.datasets.label_files import PARSE_ERRORS, describe_error, read_lines
from marine_seg_ros.datasets.path_matching import (
    SPLIT_NAMES,
    Parts,
    PathMatcher,
    split_written_path,
)
from marine_seg_ros.errors import UserError

_SPLIT_WORD = re.compile(rf"(?<![a-z])({'|'.join(SPLIT_NAMES)})(?![a-z])")
# What may accompany the split word in a name: "train2017", "images_val", "instances_test".
_GENERIC_WORDS = re.compile(
    r"images?|imgs?|frames|masks?|labels?|annotations?|instances|boxes|coco|set|split|autosplit"
    r"|data(set)?|obj|input|ground.?truth|gt|^20\d\d$|[\W_]"
)
# CamVid's lists have the mask's path after the image's.
_SECOND_COLUMN = re.compile(r"(?:(?<=\.png)|(?<=\.jpg))[\s,;].*", re.IGNORECASE)


def assign_splits(
    index: FileIndex, entries: list[DatasetEntry], warnings: list[str]
) -> list[str | None]:
    """Return each entry's split, and append any problems to `warnings`."""
    image_paths = {*index.images, *(entry.image for entry in entries)}
    listed_splits = _resolve_overlaps(_read_listed_splits(index, image_paths, warnings), warnings)
    paths = image_paths | {entry.label_path for entry in entries}
    names = {name for path in paths for name in index.get_directory_names(path)}
    splits_by_name = _detect_split_names(names | {entry.subset_name for entry in entries})

    def get_split(entry: DatasetEntry) -> str | None:
        entry_names = [
            entry.subset_name,
            *reversed(index.get_directory_names(entry.image)),
            *reversed(index.get_directory_names(entry.label_path)),
        ]
        named_splits = (splits_by_name[name] for name in entry_names if name in splits_by_name)
        return listed_splits.get(entry.image) or next(named_splits, None)

    return [get_split(entry) for entry in entries]


def _detect_split_names(names: Collection[str]) -> dict[str, str]:
    """Return the split of each name that denotes one.

    "tank_test" denotes none, unless there is also a "tank_train" or a "tank_val".
    """
    splits_by_template: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for name in names:
        for match in _SPLIT_WORD.finditer(name):
            template = name[: match.start()], name[match.end() :]
            splits_by_template[template][name] = SPLIT_NAMES[match[1]]
    return {
        name: split
        for template, splits in splits_by_template.items()
        if len(set(splits.values())) > 1 or not any(_GENERIC_WORDS.sub("", t) for t in template)
        for name, split in splits.items()
    }


def _read_listed_splits(
    index: FileIndex, image_paths: set[Path], warnings: list[str]
) -> dict[str, set[Path]]:
    listed_images: dict[str, set[Path]] = defaultdict(set)
    list_paths = set(_find_list_files(index, image_paths))
    for split, path in _find_config_paths(index):
        if path.is_dir():
            listed_images[split].update(image for image in image_paths if path in image.parents)
        elif path.suffix.lower() == ".txt":
            list_paths.add((split, path))
        else:
            listed_images[split].add(path)
    matcher = PathMatcher(index.root, image_paths if list_paths else ())
    for split, list_path in sorted(list_paths):
        listed_images[split].update(_read_list_file(list_path, matcher, warnings))
    return listed_images


def _find_list_files(index: FileIndex, image_paths: set[Path]) -> Iterator[tuple[str, Path]]:
    image_stems = {path.stem.lower() for path in image_paths}
    text_paths = index.list_by_suffix(".txt")
    # VOC lists different images for each task.
    has_segmentation_lists = any(path.parent.name.lower() == "segmentation" for path in text_paths)
    voc_task = "segmentation" if has_segmentation_lists and index.masks else "main"
    for path in text_paths:
        name, directories = path.stem.lower(), index.get_directory_names(path)
        if directories[-2:-1] == ["imagesets"] and directories[-1] != voc_task:
            continue
        split_names = _detect_split_names([name]) if name not in image_stems else {}
        if name in split_names or directories[-1:] == ["splits"]:
            yield split_names.get(name, name), path


def _find_config_paths(index: FileIndex) -> Iterator[tuple[str, Path]]:
    """Yield the directories, lists and images that data.yaml gives for each split."""
    config_path, config = read_yolo_config(index)
    if config_path is None:
        return
    directories = {path.parent for path in index.files}
    paths = {
        *index.files,
        *directories,
        *(parent for path in directories for parent in path.parents),
    }
    paths_by_parts = {split_written_path(str(path)): path for path in paths}
    base_directories = [config_path.parent, index.root]
    for key, value in config.items():
        if key in SPLIT_NAMES:
            for item in value if isinstance(value, list) else [value]:
                if path := _resolve_config_path(str(item), base_directories, paths_by_parts):
                    yield SPLIT_NAMES[key], path


def _resolve_config_path(
    written_path: str, base_directories: list[Path], paths_by_parts: dict[Parts, Path]
) -> Path | None:
    """Return the file or directory that ends with the longest suffix of `written_path`.

    Roboflow writes "../train/images" for "train/images", and Colab users write absolute paths.
    """
    written_parts = split_written_path(written_path)
    for start in range(len(written_parts)):
        for directory in base_directories:
            parts = split_written_path(str(directory)) + written_parts[start:]
            if path := paths_by_parts.get(parts):
                return path
    return None


def _read_list_file(path: Path, matcher: PathMatcher, warnings: list[str]) -> set[Path]:
    try:
        lines = read_lines(path)
    except PARSE_ERRORS as error:
        raise UserError(f"split list {path}: {describe_error(error)}") from error
    images = set()
    unmatched_lines: list[str] = []
    ambiguous_lines: list[str] = []
    for line in lines:
        written_path = _SECOND_COLUMN.sub("", line).strip("\"',;")
        matches = matcher.find_matches(written_path, path)
        images.update(matches)
        if len(matches) != 1:
            (ambiguous_lines if matches else unmatched_lines).append(line)
    if unmatched_lines:
        warnings.append(
            f"{path}: {len(unmatched_lines)} lines match no image, such as {unmatched_lines[0]!r}"
        )
    if ambiguous_lines:
        warnings.append(
            f"{path}: {len(ambiguous_lines)} lines, such as {ambiguous_lines[0]!r}, match several "
            "images, which all get this split; list paths relative to the dataset's root"
        )
    return images


def _resolve_overlaps(listed_images: dict[str, set[Path]], warnings: list[str]) -> dict[Path, str]:
    """An image that is in several splits is held out, so that it is never trained on."""
    train_images = listed_images.pop("train", set())
    splits = dict.fromkeys(train_images, "train")
    for split in sorted(listed_images, key=lambda name: (name == "test", name == "val", name)):
        images = listed_images[split]
        if train_images <= images:  # a superset, such as trainval, holds nothing out
            images = images - train_images
        elif overlap_count := len(images & train_images):
            warnings.append(
                f"{overlap_count} images are in both train and {split}; they count as {split}"
            )
        splits.update(dict.fromkeys(images, split))
    return splits
