"""Fixed changes of water, light, focus and scale for labelled frames.

They are independent of the training augmentation, so that a change there can't move a result.
"""

from collections.abc import Callable, Iterable, Iterator

import cv2
import numpy as np

from benchmarks.common import LabelledFrame
from marine_seg_ros.datasets.ground_truth import create_ground_truth_from_mask
from marine_seg_ros.perception.decoding import Frame

PHOTOMETRIC_PERTURBATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "haze": lambda image: (0.4 * image + 0.6 * image.mean(axis=(0, 1))).round().astype(np.uint8),
    "dark": lambda image: cv2.convertScaleAbs(image, alpha=0.3),
    "colour cast": lambda image: cv2.transform(image, np.diag([1.3, 0.9, 0.5])),
    "blur": lambda image: cv2.GaussianBlur(image, (0, 0), 2.0),
}


def zoom_frame(
    labelled_frame: LabelledFrame, zoom: float, focus: tuple[float, float] | None = None
) -> LabelledFrame:
    """Zoom on the frame's centre, or as near to `focus` as keeps the view inside the frame."""
    frame, ground_truth = labelled_frame
    center = (np.array(frame.size) - 1) / 2
    view_center = np.clip(focus, center / zoom, 2 * center - center / zoom) if focus else center
    warp = np.column_stack([zoom * np.eye(2), center - zoom * view_center])
    image = cv2.warpAffine(frame.pixels, warp, frame.size, borderValue=cv2.mean(frame.pixels))
    mask, instances = (
        cv2.warpAffine(labels, warp, frame.size, flags=cv2.INTER_NEAREST)
        for labels in (ground_truth.mask, ground_truth.instances)
    )
    return Frame.of(image), create_ground_truth_from_mask(mask, instances)


def iter_close_ups(frames: Iterable[LabelledFrame], by_area: bool) -> Iterator[LabelledFrame]:
    """Zoom until the largest animal's box fills a third of the frame's width, or of its area."""
    for frame, ground_truth in frames:
        if ground_truth.animals:
            animal = max(ground_truth.animals, key=lambda animal: animal.box[2] * animal.box[3])
            (_, _, box_width, box_height), (width, height) = animal.box, frame.size
            zoom = (
                (width * height / (3 * box_width * box_height)) ** 0.5
                if by_area
                else width / (3 * max(box_width, box_height))
            )
            yield zoom_frame((frame, ground_truth), max(1, zoom), animal.centroid)
