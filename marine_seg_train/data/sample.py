"""One image with its labels, and geometric transforms of both."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from marine_seg_ros.class_names import IGNORE
from marine_seg_ros.datasets.ground_truth import (
    GroundTruth,
    create_ground_truth_from_boxes,
    create_ground_truth_from_mask,
)
from marine_seg_ros.perception.resizing import Size, get_size

BOX_CORE_RATIO = 0.6  # of a box's sides: the central ellipse that is assumed to be on the animal


def create_centered_warp(linear: np.ndarray, center: np.ndarray, size: Size) -> np.ndarray:
    """Return the 2x3 warp that applies `linear` and maps `center` to the middle of `size`."""
    return np.column_stack([linear, (np.array(size) - 1) / 2 - linear @ center])


@dataclass(frozen=True)
class Sample:
    pixels: np.ndarray  # uint8 BGR
    mask: np.ndarray  # uint8 class ids, or IGNORE
    instances: np.ndarray  # uint16 instance ids, from 1
    boxes: np.ndarray | None = None  # box-only labels: rows of class id, left, top, width, height

    def warp(self, linear: np.ndarray, center: np.ndarray, size: Size) -> "Sample":
        """Transform the image and masks. The result has no `boxes`."""
        warp = create_centered_warp(linear, center, size)
        return Sample(
            cv2.warpAffine(self.pixels, warp, size, borderValue=cv2.mean(self.pixels[::4, ::4])),
            cv2.warpAffine(self.mask, warp, size, flags=cv2.INTER_NEAREST),
            cv2.warpAffine(self.instances, warp, size, flags=cv2.INTER_NEAREST),
        )

    def zoom(self, factor: float, target: tuple[float, float] | None = None) -> "Sample":
        """Scale about the image's middle, or as near `target` as stays inside the image."""
        size = get_size(self.pixels)
        center = middle = (np.array(size) - 1) / 2
        if target:
            center = np.clip(target, middle / factor, 2 * middle - middle / factor)
        zoomed = self.warp(factor * np.eye(2), center, size)
        if self.boxes is None:
            return zoomed
        top_left = (self.boxes[:, 1:3] - 0.5 - center) * factor + middle + 0.5
        bottom_right = np.clip(top_left + factor * self.boxes[:, 3:], 0, size)
        top_left = np.clip(top_left, 0, size)
        boxes = np.column_stack([self.boxes[:, 0], top_left, bottom_right - top_left])
        return replace(zoomed, boxes=boxes[(boxes[:, 3:] >= 1).all(axis=1)])

    def rasterize_boxes(self) -> "Sample":
        """Turn box-only labels into masks: each box's core is its animal, and the rest ignored."""
        if self.boxes is None:
            return self
        mask, instances = self.mask.copy(), self.instances.copy()
        for _, left, top, width, height in self.boxes.round().astype(int):
            mask[max(top, 0) : top + height, max(left, 0) : left + width] = IGNORE
        for index in np.argsort(-self.boxes[:, 3] * self.boxes[:, 4]).tolist():
            class_id, left, top, width, height = self.boxes[index].tolist()
            center = left + width / 2 - 0.5, top + height / 2 - 0.5
            core = center, (BOX_CORE_RATIO * width, BOX_CORE_RATIO * height), 0.0
            cv2.ellipse(mask, core, (class_id,), cv2.FILLED)
            cv2.ellipse(instances, core, (index + 1,), cv2.FILLED)
        return Sample(self.pixels, mask, instances)

    def create_ground_truth(self) -> GroundTruth:
        if self.boxes is None:
            return create_ground_truth_from_mask(self.mask, self.instances)
        boxes = [(int(class_id), tuple(box)) for class_id, *box in self.boxes.tolist()]
        return replace(create_ground_truth_from_boxes(boxes, get_size(self.mask)), mask=self.mask)
