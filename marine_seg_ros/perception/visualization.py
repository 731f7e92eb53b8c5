"""Overlay images: class masks, outlines, grasps and text labels."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from marine_seg_ros.perception.decoding import Frame
from marine_seg_ros.perception.resizing import (
    Size,
    get_size,
    rescale_points,
    resize_image,
    resize_labels,
)
from marine_seg_ros.perception.result import Result
from marine_seg_ros.perception.target import Target

# The Okabe-Ito palette, which is distinguishable with colour blindness. BGR.
_CLASS_COLORS = [
    (0, 159, 230),
    (167, 121, 204),
    (66, 228, 240),
    (233, 180, 86),
    (0, 94, 213),
    (178, 114, 0),
]
PALETTE = np.array([(0, 0, 0), *(_CLASS_COLORS * 43)[:254], (255, 255, 255)], np.uint8)
WHITE = (255, 255, 255)
MAX_FULL_LABELS = 8  # with more targets, a label is only the id, and a legend names the classes
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_REFERENCE_SIDE_PX = 640  # of a square image on which text and lines have their base size
# Directions from an animal in which its label may be drawn, in order of preference.
_LABEL_DIRECTIONS = np.array([(0, -1), (1, 0), (0, 1), (-1, 0), (1, -1), (-1, -1), (1, 1), (-1, 1)])
_MIN_BODY_TO_LABEL_RATIO = 3  # a label is drawn on a body this much larger, and else beside it
_LABEL_OVERLAP_COST = 10  # relative to covering the same area of an animal


def overlay_mask(pixels: np.ndarray, mask: np.ndarray, opacity: float = 0.5) -> np.ndarray:
    """Return a copy of `pixels` blended with the class colours of `mask`, which has any size."""
    mask = resize_labels(mask, get_size(pixels))
    colors = cv2.LUT(cv2.cvtColor(mask, cv2.COLOR_GRAY2BGR), PALETTE[None])
    return cv2.copyTo(cv2.addWeighted(pixels, 1 - opacity, colors, opacity, 0), mask, pixels.copy())


def draw_ground_truth(
    pixels: np.ndarray, mask: np.ndarray, boxes: Iterable[tuple[int, Sequence[float]]]
) -> np.ndarray:
    """`boxes` has a class id and (left, top, width, height) in the pixels of `mask`."""
    image = overlay_mask(pixels, mask)
    scale = np.tile(np.divide(get_size(image), get_size(mask)), 2)
    for class_id, box in boxes:
        rectangle = np.rint(scale * box).astype(int).tolist()
        cv2.rectangle(image, rectangle, PALETTE[class_id].tolist(), 2)
    return image


def draw_overlay(frame: Frame, result: Result, classes: Sequence[str], size: Size) -> np.ndarray:
    """Return an image of `size` with the mask and each target's outline, grasp and label."""
    image = resize_image(frame.pixels, size)
    scale = max(0.85, (size[0] * size[1]) ** 0.5 / _REFERENCE_SIDE_PX)
    if result.segmentation:
        image = overlay_mask(image, result.segmentation.working_mask, 0.35)
    if result.blind:
        _draw_text(image, f"blind: {result.blind}", (0, 0), WHITE, scale)
    if result.targets:
        extents = [_draw_target(image, target, frame.size, scale) for target in result.targets]
        grasp_points = np.array([target.animal.grasp.point for target in result.targets])
        anchors = rescale_points(grasp_points, frame.size, size).round().astype(int)
        _draw_labels(image, result.targets, np.array(extents), anchors, classes, scale)
    return image


def _draw_target(image: np.ndarray, target: Target, image_size: Size, scale: float) -> np.ndarray:
    """Draw the outline and the grasp, and return the outline's (left, top, right, bottom)."""
    animal, grasp, thickness = target.animal, target.animal.grasp, round(scale)
    mask, size = animal.mask, get_size(image)
    contours = cv2.findContours(mask.pixels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    outlines = [
        np.rint(rescale_points(contour[:, 0] + mask.origin, mask.working_size, size)).astype(
            np.int32
        )
        for contour in contours
    ]
    cv2.polylines(image, outlines, True, PALETTE[animal.class_id].tolist(), thickness, cv2.LINE_AA)
    half_opening = np.array([np.cos(grasp.angle), np.sin(grasp.angle)]) * grasp.opening / 2
    points = np.array([animal.centroid, grasp.point - half_opening, grasp.point + half_opening])
    centroid, *jaws = rescale_points(points, image_size, size).round().astype(int).tolist()
    cv2.line(image, jaws[0], jaws[1], WHITE, thickness, cv2.LINE_AA)
    cv2.circle(image, centroid, 2 * thickness, WHITE, -1, cv2.LINE_AA)
    vertices = np.concatenate(outlines)
    return np.concatenate([vertices.min(axis=0), vertices.max(axis=0)])


def _draw_labels(
    image: np.ndarray,
    targets: Sequence[Target],
    extents: np.ndarray,
    anchors: np.ndarray,
    classes: Sequence[str],
    scale: float,
) -> None:
    """`anchors` has a point on each animal's body."""
    is_compact = len(targets) > MAX_FULL_LABELS
    label_boxes: list[np.ndarray] = []
    class_ids = [target.animal.class_id for target in targets]
    for class_id in sorted(set(class_ids)) if is_compact else ():
        text = f"{classes[class_id]}: {class_ids.count(class_id)}"
        origin = np.array([label_boxes[-1][2] if label_boxes else 0, 0])
        _draw_text(image, text, origin.tolist(), PALETTE[class_id].tolist(), scale)
        label_boxes.append(np.concatenate([origin, origin + _measure_text(text, scale)]))
    for index, (target, anchor) in enumerate(zip(targets, anchors, strict=True)):
        text, color = target.id, PALETTE[class_ids[index]].tolist()
        if not is_compact:
            text += f" {classes[class_ids[index]]} {target.animal.score:.2f}"
        label_size, extent = _measure_text(text, scale), extents[index]
        if (extent[2:] - extent[:2] > _MIN_BODY_TO_LABEL_RATIO * np.array(label_size)).all():
            extent = np.concatenate([anchor - 3 * scale, anchor + 3 * scale])
        other_extents = np.delete(extents, index, axis=0)
        box = choose_label_box(extent, label_size, get_size(image), other_extents, label_boxes)
        label_boxes.append(box)
        leader_end = np.clip(anchor, box[:2], box[2:])
        cv2.line(image, anchor.tolist(), leader_end.tolist(), color, round(scale), cv2.LINE_AA)
        _draw_text(image, text, box[:2].tolist(), color, scale)


def choose_label_box(
    extent: np.ndarray,
    label_size: Size,
    image_size: Size,
    animal_boxes: np.ndarray,
    label_boxes: Sequence[np.ndarray],
) -> np.ndarray:
    """Return the box beside `extent` that covers least of other labels and of the animals.

    Every box is (left, top, right, bottom) in pixels.
    """
    size = np.array(label_size)
    center, half_extent = (extent[:2] + extent[2:]) / 2, (extent[2:] - extent[:2]) / 2
    # A rounded body leaves the corners of its box free, so diagonal labels move closer.
    distances = half_extent / np.hypot(*_LABEL_DIRECTIONS.T)[:, None] + size / 2
    origins = center + _LABEL_DIRECTIONS * distances - size / 2
    origins = np.clip(origins, 0, np.maximum(image_size - size, 0)).round().astype(int)
    candidates = np.hstack([origins, origins + size])
    obstacles = np.vstack([animal_boxes, *label_boxes])
    top_left = np.maximum(candidates[:, None, :2], obstacles[:, :2])
    bottom_right = np.minimum(candidates[:, None, 2:], obstacles[:, 2:])
    overlaps = np.maximum(bottom_right - top_left, 0).prod(axis=2)
    overlaps[:, len(animal_boxes) :] *= _LABEL_OVERLAP_COST
    return candidates[overlaps.sum(axis=1).argmin()]


def _measure_text(text: str, scale: float) -> Size:
    (width, height), _ = cv2.getTextSize(text, _FONT, 0.45 * scale, round(scale))
    return width + round(4 * scale), height + round(5 * scale)


def _draw_text(
    image: np.ndarray, text: str, top_left: Sequence[int], color: Sequence[int], scale: float
) -> None:
    """Draw `text` on a darkened background, through which an animal stays visible."""
    (left, top), (width, height) = top_left, _measure_text(text, scale)
    image[top : top + height, left : left + width] //= 4
    baseline_origin = left + round(2 * scale), top + height - round(3.5 * scale)
    cv2.putText(image, text, baseline_origin, _FONT, 0.45 * scale, color, round(scale), cv2.LINE_AA)
