"""The ground truth of one image, independent of the label format."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from marine_seg_ros.class_names import IGNORE
from marine_seg_ros.perception.resizing import Size

Box = tuple[float, float, float, float]  # left, top, width, height, from the image's corner
MAX_INSTANCE_COUNT = 65_535


@dataclass(frozen=True)
class GroundTruthInstance:
    class_id: int
    box: Box
    centroid: tuple[float, float]
    identity: str = ""  # constant across frames, if known


@dataclass(frozen=True)
class GroundTruth:
    mask: np.ndarray  # uint8: class id per pixel, or IGNORE
    instances: np.ndarray  # uint16: 0, or 1 + the index in `animals`
    animals: list[GroundTruthInstance]
    # False for box-only labels: `instances` is all 0, and `mask` is 0 outside ignore regions.
    has_masks: bool = True


@dataclass(frozen=True)
class Region:
    """One annotation. `box` and `centroid` are computed from `pixels` if they are None."""

    class_name: str
    pixels: np.ndarray | None  # non-zero inside the region; None if only `box` is known
    origin: tuple[int, int] = (0, 0)  # (x, y) of `pixels` in the image
    box: Box | None = None
    centroid: tuple[float, float] | None = None
    is_ignored: bool = False  # a detection here is neither a true nor a false positive
    identity: str = ""


@dataclass(frozen=True)
class DatasetEntry:
    image: Path
    # Takes the image's size, and the class id of each raw class name.
    load_ground_truth: Callable[[Size, Mapping[str, int]], GroundTruth]
    label_path: Path
    has_masks: bool | None = True  # while parsing, None for an image without annotations
    is_model_labelled: bool = False
    subset_name: str = ""  # in lower case, from a label file of many images; may denote a split
    split: str | None = None
    embedded: Callable[[], bytes] | None = None  # reads an image that is inside the label file

    def read_image_bytes(self) -> bytes:
        return self.embedded() if self.embedded else self.image.read_bytes()


def create_box(x0: float, y0: float, x1: float, y1: float) -> Box:
    """Return the box that has these two opposite corners."""
    if not all(map(math.isfinite, (x0, y0, x1, y1))):
        raise ValueError(f"box corners ({x0}, {y0}) and ({x1}, {y1}) are not finite")
    return min(x0, x1), min(y0, y1), abs(x1 - x0), abs(y1 - y0)


def compose_ground_truth(
    regions: Iterable[Region], size: Size, class_ids: Mapping[str, int]
) -> GroundTruth:
    """Later regions cover earlier ones. If any animal has only a box, the result is box-only."""
    mask = np.zeros(size[::-1], np.uint8)
    instances = np.zeros(size[::-1], np.uint16)
    animals: list[GroundTruthInstance] = []
    has_masks = True
    for region in regions:
        class_id = IGNORE if region.is_ignored else class_ids[region.class_name]
        if region.pixels is None:
            assert region.box is not None
            if class_id == IGNORE:
                mask[_get_box_slices(region.box)] = IGNORE
            elif class_id:
                has_masks = False
                animals.append(GroundTruthInstance(class_id, region.box, (0, 0), region.identity))
            continue
        pixels = np.ascontiguousarray(region.pixels, np.uint8)
        x, y, width, height = cv2.boundingRect(pixels) if pixels.size else (0, 0, 0, 0)
        if not width:
            continue
        left, top = region.origin[0] + x, region.origin[1] + y
        window = np.s_[top : top + height, left : left + width]
        is_inside = pixels[y : y + height, x : x + width] > 0
        mask[window][is_inside] = class_id
        if class_id in (0, IGNORE):
            instances[window][is_inside] = 0
            continue
        rows, columns = np.nonzero(is_inside)
        centroid = region.centroid or (left + float(columns.mean()), top + float(rows.mean()))
        box = region.box or (left, top, width, height)
        animals.append(GroundTruthInstance(class_id, box, centroid, region.identity))
        instances[window][is_inside] = len(animals)
    ground_truth = GroundTruth(mask, instances, animals)
    return ground_truth if has_masks else discard_masks(ground_truth)


def discard_masks(ground_truth: GroundTruth) -> GroundTruth:
    """Return the box-only form of `ground_truth`, whose centroids are the box centres."""
    animals = []
    for animal in ground_truth.animals:
        left, top, width, height = animal.box
        center = (left + width / 2, top + height / 2)
        animals.append(GroundTruthInstance(animal.class_id, animal.box, center, animal.identity))
    mask = (ground_truth.mask == IGNORE) * np.uint8(IGNORE)
    return GroundTruth(mask, np.zeros(mask.shape, np.uint16), animals, has_masks=False)


def create_ground_truth_from_boxes(boxes: Iterable[tuple[int, Box]], size: Size) -> GroundTruth:
    """Return box-only ground truth from (class_id, box) pairs. IGNORE boxes are ignore regions."""
    regions = [Region(str(class_id), None, box=box) for class_id, box in boxes]
    class_ids = {region.class_name: int(region.class_name) for region in regions}
    return discard_masks(compose_ground_truth(regions, size, class_ids))


def create_ground_truth_from_mask(
    mask: np.ndarray, object_ids: np.ndarray | None = None
) -> GroundTruth:
    """An animal is a connected component of a class, or its pixels with one of `object_ids`."""
    instances = np.zeros(mask.shape, np.uint16)
    animals: list[GroundTruthInstance] = []
    for class_id in np.flatnonzero(np.bincount(mask.ravel(), minlength=256)[1:IGNORE]) + 1:
        is_class = mask == class_id
        component_ids = object_ids
        if component_ids is None:
            component_ids = cv2.connectedComponents(is_class.view(np.uint8))[1]
        rows, columns = np.nonzero(is_class)
        _, component_indices, areas = np.unique(
            component_ids[is_class], return_inverse=True, return_counts=True
        )
        if len(animals) + len(areas) > MAX_INSTANCE_COUNT:
            raise ValueError(f"the mask has more than {MAX_INSTANCE_COUNT:,} separate regions")
        instances[is_class] = len(animals) + 1 + component_indices
        sorted_pixel_indices = np.argsort(component_indices, kind="stable")
        for pixel_indices in np.split(sorted_pixel_indices, np.cumsum(areas)[:-1]):
            x, y = columns[pixel_indices], rows[pixel_indices]
            box = (int(x.min()), int(y.min()), int(np.ptp(x)) + 1, int(np.ptp(y)) + 1)
            centroid = (float(x.mean()), float(y.mean()))
            animals.append(GroundTruthInstance(int(class_id), box, centroid))
    return GroundTruth(mask, instances, animals)


def _get_box_slices(box: Box) -> tuple[slice, slice]:
    left, top, width, height = box
    x0, y0, x1, y1 = (max(0, round(value)) for value in (left, top, left + width, top + height))
    return slice(y0, y1), slice(x0, x1)
