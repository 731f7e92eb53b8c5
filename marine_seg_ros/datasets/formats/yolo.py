"""YOLO text files: on each line, a class index and a polygon or box in fractions of the image."""

import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from marine_seg_ros.datasets.file_index import FileIndex
from marine_seg_ros.datasets.ground_truth import (
    DatasetEntry,
    GroundTruth,
    Region,
    compose_ground_truth,
    create_box,
)
from marine_seg_ros.datasets.label_files import (
    PARSE_ERRORS,
    describe_error,
    parse_class_name,
    read_lines,
    read_yaml,
)
from marine_seg_ros.datasets.parse_result import ParseResult, summarize_has_masks
from marine_seg_ros.datasets.rasterization import Shape, rasterize_shapes
from marine_seg_ros.errors import UserError
from marine_seg_ros.perception.resizing import Size

_NAME_FILES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels", "darknet.labels")
_LABEL_DIRECTORY = re.compile(r"labels|obj_.*_data")
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")


class _Annotation(NamedTuple):
    class_name: str
    points: np.ndarray  # a polygon's vertices, or a box's centre and size
    has_confidence: bool


def parse_yolo(index: FileIndex) -> ParseResult:
    result = ParseResult()
    image_stems = {path.stem.casefold() for path in index.images + index.masks}
    label_paths = [
        path
        for path in index.list_by_suffix(".txt")
        if path.name.lower() not in _NAME_FILES
        and (
            path.stem.casefold() in image_stems
            or (index.allow_missing_images and not image_stems)
            or any(map(_LABEL_DIRECTORY.fullmatch, index.get_directory_names(path)))
        )
    ]
    if not label_paths:
        return result
    config_path, config = read_yolo_config(index)
    class_names = _read_class_names(index, config_path, config)
    result.class_names += class_names.values()
    for path in label_paths:
        with result.collect_errors(path):
            image_path = index.require_image(path, path.stem)
            is_pose = "kpt_shape" in config
            annotations = [_parse_line(line, class_names, is_pose) for line in read_lines(path)]
            result.class_names += [annotation.class_name for annotation in annotations]
            result.entries.append(_create_entry(image_path, path, annotations))
    if not class_names:
        result.class_names.sort()
    _add_background_images(index, label_paths, result)
    return result


def read_yolo_config(index: FileIndex) -> tuple[Path | None, dict[str, Any]]:
    """Return the path and content of data.yaml, or of any other YAML file with `names`."""
    paths = index.list_by_suffix(".yaml", ".yml")
    for path in sorted(paths, key=lambda path: (len(path.parts), path.stem.lower() != "data")):
        try:
            config = read_yaml(path)
        except PARSE_ERRORS as error:
            if path.stem.lower() in ("data", "dataset") or b"names" in path.read_bytes():
                raise UserError(f"{path}: {describe_error(error)}") from error
            continue
        if isinstance(config, dict) and isinstance(config.get("names"), list | dict):
            return path, config
    return None, {}


def _read_class_names(
    index: FileIndex, config_path: Path | None, config: dict[str, Any]
) -> dict[int, str]:
    path = config_path or index.find_by_name(*_NAME_FILES)
    if path is None:
        return {}
    try:
        names = config["names"] if config else read_lines(path)
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        return {int(class_index): parse_class_name(name) for class_index, name in pairs}
    except PARSE_ERRORS as error:
        raise UserError(f"{path}: bad class names: {describe_error(error)}") from error


def _parse_line(line: str, class_names: dict[int, str], is_pose: bool) -> _Annotation:
    has_other_separator = len(re.split(r"[\s;]+", line)) >= 5
    text = _DECIMAL_COMMA.sub(".", line) if has_other_separator and "." not in line else line
    class_index, *values = map(float, re.findall(r"[^\s,;]+", text))
    if is_pose:  # a box, then keypoints
        values = values[:4]
    if len(values) < 4 or not all(-0.5 <= value <= 1.5 for value in values):
        raise ValueError(f"{line[:40]!r} is not a class index and x y pairs between 0 and 1")
    if class_index % 1 or class_index < 0 or (class_names and class_index not in class_names):
        raise ValueError(f"class index {class_index:g} is not among the dataset's names")
    class_name = class_names.get(int(class_index), f"class_{class_index:g}")
    has_confidence = len(values) % 2 == 1  # Ultralytics' save_conf appends it
    points = np.reshape(values[: len(values) - has_confidence], (-1, 2))
    return _Annotation(class_name, points, has_confidence)


def _create_entry(
    image_path: Path, label_path: Path, annotations: list[_Annotation]
) -> DatasetEntry:
    return DatasetEntry(
        image_path,
        partial(_load_ground_truth, annotations),
        label_path,
        summarize_has_masks(len(annotation.points) > 2 for annotation in annotations),
        any(annotation.has_confidence for annotation in annotations),
    )


def _add_background_images(index: FileIndex, label_paths: list[Path], result: ParseResult) -> None:
    """In Ultralytics' images/ and labels/ layout, an image without a label file has no objects.

    A directory without any labelled image, such as an unlabelled test split, stays unlabelled.
    """
    labelled_paths = {entry.image for entry in result.entries}
    labelled_directories = {path.parent for path in labelled_paths}
    used_label_paths = {entry.label_path for entry in result.entries}
    rejected_stems = {path.stem.casefold() for path in label_paths if path not in used_label_paths}
    background_paths = [
        path
        for path in index.images
        if path.parent in labelled_directories
        and "images" in index.get_directory_names(path)
        and path not in labelled_paths
        and path.stem.casefold() not in rejected_stems
    ]
    result.entries += [_create_entry(path, path, []) for path in background_paths]
    if background_paths:
        result.warnings.append(
            f"{len(background_paths)} images, such as {background_paths[0]}, have no label file "
            "and count as background, as in Ultralytics"
        )


def _load_ground_truth(
    annotations: list[_Annotation], size: Size, class_ids: Mapping[str, int]
) -> GroundTruth:
    regions = (_create_region(annotation, size) for annotation in annotations)
    return compose_ground_truth(regions, size, class_ids)


def _create_region(annotation: _Annotation, size: Size) -> Region:
    points = annotation.points * size
    if len(points) > 2:
        return rasterize_shapes(annotation.class_name, [Shape("polygon", points)], size)
    center, half_size = points[0], points[1] / 2
    box = create_box(*(center - half_size).tolist(), *(center + half_size).tolist())
    return Region(annotation.class_name, None, box=box)
