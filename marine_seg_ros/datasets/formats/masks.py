"""Directories of class masks: indexed, palette, RGB or 0/255. This includes VOC's layout."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np

from marine_seg_ros.datasets.file_index import MASK_SUFFIX, FileIndex
from marine_seg_ros.datasets.formats.mask_classes import COLOR_FLAG, name_mask_values
from marine_seg_ros.datasets.ground_truth import (
    DatasetEntry,
    GroundTruth,
    create_ground_truth_from_mask,
)
from marine_seg_ros.datasets.parse_result import ParseResult
from marine_seg_ros.datasets.rasterization import require_size
from marine_seg_ros.perception.codecs.image_files import get_orientation, open_image, orient_pixels
from marine_seg_ros.perception.resizing import Size, get_size

MAX_VALUES_PER_MASK = 64  # more come from antialiasing or lossy compression
_OBJECT_DIRECTORY = "segmentationobject"


def parse_masks(index: FileIndex, default_class_names: tuple[str, ...] = ()) -> ParseResult:
    """`default_class_names` name the indices if no file in the dataset does."""
    result = ParseResult()
    mask_paths = index.masks
    if index.allow_missing_images and not mask_paths and not index.list_by_suffix(".xml"):
        mask_paths = index.list_by_suffix(".png")  # a bare directory of masks
    object_paths = {
        _get_voc_key(index, path): path
        for path in mask_paths
        if _OBJECT_DIRECTORY in index.get_directory_names(path)
    }
    class_names: dict[
        int, str
    ] = {}  # shared with the entries, and filled once all values are known
    values: set[int] = set()
    for path in mask_paths:
        object_path = object_paths.get(_get_voc_key(index, path))
        if object_path == path:
            continue
        with result.collect_errors(path):
            image_path = index.require_image(path, MASK_SUFFIX.sub("", path.stem))
            values.update(_list_values(path))
            load = partial(_load_ground_truth, path, object_path, image_path, class_names)
            result.entries.append(DatasetEntry(image_path, load, path))
    if result.entries:
        class_names.update(name_mask_values(index, sorted(values), default_class_names))
        result.class_names = list(class_names.values())
    return result


def read_mask_values(path: Path, size: Size, image_path: Path) -> np.ndarray:
    """Return each pixel's index or packed colour as int32, oriented as the image is displayed."""
    values, orientation = _read_stored_values(path)
    if orientation == 1 and get_size(values) != size and image_path.is_file():
        # A mask drawn on the stored pixels of a rotated photo has its axes swapped.
        with open_image(image_path.read_bytes()) as image:
            orientation = get_orientation(image)
    values = orient_pixels(values, orientation)
    require_size(get_size(values), size)
    return values


def _read_stored_values(path: Path) -> tuple[np.ndarray, int]:
    """Return the values and the EXIF orientation. A gray colour is an index."""
    with open_image(path.read_bytes()) as image:
        orientation = get_orientation(image)
        if len(image.getbands()) == 1:
            values = np.asarray(image.convert("L") if image.mode == "1" else image)
            return values.astype(np.int32), orientation
        red, green, blue = np.asarray(image.convert("RGB")).astype(np.int32).transpose(2, 0, 1)
    is_gray = (red == green) & (green == blue)
    return np.where(is_gray, red, COLOR_FLAG | red << 16 | green << 8 | blue), orientation


def _list_values(path: Path) -> list[int]:
    pixels = _read_stored_values(path)[0].ravel()
    # Masks consist of long runs, so sorting only the first pixel of each is much faster.
    values = np.unique(np.append(pixels[:1], pixels[1:][pixels[1:] != pixels[:-1]]))
    if len(values) > MAX_VALUES_PER_MASK:
        raise ValueError(
            f"has {len(values)} distinct values, over the limit of {MAX_VALUES_PER_MASK}; "
            "save masks as PNG, without antialiasing"
        )
    return values.tolist()


def _get_voc_key(index: FileIndex, path: Path) -> tuple[str, ...]:
    """Return a key that is equal for an image's SegmentationClass and SegmentationObject files."""
    directories = index.get_directory_names(path)
    return *(name for name in directories if not name.startswith("segmentation")), path.stem


def _load_ground_truth(
    path: Path,
    object_path: Path | None,
    image_path: Path,
    class_names: dict[int, str],
    size: Size,
    class_ids: Mapping[str, int],
) -> GroundTruth:
    values = read_mask_values(path, size, image_path)
    mask = np.zeros(values.shape, np.uint8)
    for value, class_name in class_names.items():
        if class_ids[class_name]:
            mask[values == value] = class_ids[class_name]
    object_ids = read_mask_values(object_path, size, image_path) if object_path else None
    return create_ground_truth_from_mask(mask, object_ids)
