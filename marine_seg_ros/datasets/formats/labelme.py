"""JSON files of LabelMe, and of its forks AnyLabeling and X-AnyLabeling."""

import base64
import io
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

import cv2
import numpy as np
from PIL import Image

from marine_seg_ros.datasets.file_index import FileIndex
from marine_seg_ros.datasets.ground_truth import (
    DatasetEntry,
    GroundTruth,
    Region,
    compose_ground_truth,
)
from marine_seg_ros.datasets.label_files import parse_class_name, read_json, read_text
from marine_seg_ros.datasets.parse_result import ParseResult
from marine_seg_ros.datasets.rasterization import Shape, rasterize_shapes, require_declared_size
from marine_seg_ros.perception.resizing import Size
from marine_seg_ros.utils.files import write_json

Record = dict[str, Any]

MODEL_LABELLED_FLAG = "model-labelled"
# The shape types that have an area, and the number of points that each needs.
_MIN_POINT_COUNTS = {
    "polygon": 3, "oriented_rectangle": 3, "rotation": 3, "quadrilateral": 3,
    "rectangle": 2, "circle": 2, "mask": 1,
}  # fmt: skip
_OTHER_SHAPE_TYPES = ("line", "linestrip", "point", "points", "cuboid")


def parse_labelme(index: FileIndex) -> ParseResult:
    result = ParseResult()
    for path in index.list_by_suffix(".json"):
        with result.collect_errors(path):
            text = read_text(path)
            if '"shapes"' not in text and '"categories"' in text:  # COCO, which is slow to parse
                continue
            document = json.loads(text)
            if isinstance(document, dict) and "shapes" in document:
                result.entries.append(_create_entry(document, path, index, result))
    result.class_names.sort()
    return result


def write_labelme_file(
    image_path: Path, size: Size, regions: Iterable[Region], description: str
) -> None:
    """Write model-labelled `regions` next to `image_path`, as one group of polygons each."""
    shapes = [
        {
            "label": region.class_name,
            "points": points,
            "shape_type": "polygon",
            "group_id": group_id,
            "description": description,
            "flags": {},
        }
        for group_id, region in enumerate(regions, 1)
        for points in _trace_polygons(region, tolerance=max(size) / 800)
    ]
    document = {
        "version": "5.5.0",
        "flags": {MODEL_LABELLED_FLAG: True},
        "shapes": shapes,
        "imagePath": image_path.name,
        "imageData": None,
        "imageWidth": size[0],
        "imageHeight": size[1],
    }
    write_json(image_path.with_suffix(".json"), document)


def _trace_polygons(region: Region, tolerance: float) -> Iterator[list[list[int]]]:
    pixels = np.asarray(region.pixels).astype(np.uint8)
    contours, _ = cv2.findContours(
        pixels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=region.origin
    )
    for contour in contours:
        simplified = cv2.approxPolyDP(contour, tolerance, True)
        points = simplified if len(simplified) >= 3 else contour
        if len(points) >= 3:
            yield points[:, 0].tolist()


def _create_entry(
    document: Record, path: Path, index: FileIndex, result: ParseResult
) -> DatasetEntry:
    shapes = _list_area_shapes(document)
    if skipped_count := len(document["shapes"] or []) - len(shapes):
        result.warnings.append(f"{path}: skipped {skipped_count} shapes that have no area")
    # A renamed pair keeps a stale imagePath, so the label file's own name takes precedence.
    written_path = document.get("imagePath") or path.stem
    written_paths = [path.stem, written_path]
    if PureWindowsPath(written_path).stem.casefold() == path.stem.casefold():
        written_paths.insert(0, written_path)
    is_embedded = document.get("imageData") and not index.find_image(path, *written_paths)
    image_path = path if is_embedded else index.require_image(path, *written_paths)
    result.class_names += [parse_class_name(shape["label"]) for shape in shapes]
    # X-AnyLabeling gives a score to the shapes that a model predicted.
    has_scores = any(shape.get("score") is not None for shape in shapes)
    return DatasetEntry(
        image_path,
        partial(_load_ground_truth, path),
        path,
        is_model_labelled=has_scores
        or bool((document.get("flags") or {}).get(MODEL_LABELLED_FLAG)),
        embedded=partial(_read_embedded_image, path) if is_embedded else None,
    )


def _list_area_shapes(document: Record) -> list[Record]:
    return [
        shape
        for shape in document["shapes"] or []
        if len(shape["points"]) >= _MIN_POINT_COUNTS.get(_get_shape_type(shape), np.inf)
    ]


def _get_shape_type(shape: Record) -> str:
    shape_type = (shape.get("shape_type") or "polygon").strip().lower()
    if shape_type not in _MIN_POINT_COUNTS and shape_type not in _OTHER_SHAPE_TYPES:
        raise ValueError(f"unknown shape_type {shape_type!r}")
    return shape_type


def _read_embedded_image(path: Path) -> bytes:
    return base64.b64decode(read_json(path)["imageData"])


def _load_ground_truth(path: Path, size: Size, class_ids: Mapping[str, int]) -> GroundTruth:
    document = read_json(path)  # read again: a large dataset's outlines would take gigabytes
    require_declared_size(document.get("imageWidth"), document.get("imageHeight"), size)
    groups = defaultdict(list)
    for shape_index, shape in enumerate(_list_area_shapes(document)):
        group_id = shape.get("group_id")
        group_key = ("ungrouped", shape_index) if group_id in (None, "") else group_id
        groups[parse_class_name(shape["label"]), group_key].append(shape)
    regions = (
        replace(
            rasterize_shapes(class_name, map(_convert_shape, shapes), size),
            is_ignored=shapes[0].get("difficult") is True,
        )
        for (class_name, _), shapes in groups.items()
    )
    return compose_ground_truth(regions, size, class_ids)


def _convert_shape(shape: Record) -> Shape:
    if (shape_type := _get_shape_type(shape)) != "mask":
        return Shape(shape_type, shape["points"])
    bitmap = np.asarray(Image.open(io.BytesIO(base64.b64decode(shape["mask"])))) > 0
    return Shape("mask", shape["points"], Image.fromarray(bitmap))
