"""Images and labels, downscaled once and stored on disk, for fast loading in constant memory."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import cv2
import numpy as np

from marine_seg_ros.datasets.ground_truth import GroundTruth
from marine_seg_ros.perception.resizing import (
    Size,
    get_size,
    limit_area,
    resize_image,
    resize_labels,
)
from marine_seg_train.data.sample import Sample

OVERSAMPLING = 1.67  # times the input size is kept, for zooming in and for larger input sizes
DistillationTarget = Literal["teacher_features", "teacher_outputs"]


class EncodedSample(NamedTuple):
    jpeg: bytes
    runs: bytes  # int32 rows: class id, instance id, run length
    class_ids: list[int]  # of each animal
    boxes: np.ndarray | None  # as in `Sample`


class SampleCache:
    def __init__(self, directory: Path, input_size: Size) -> None:
        directory.mkdir(parents=True)
        self._directory = directory
        self.max_size = round(OVERSAMPLING * input_size[0]), round(OVERSAMPLING * input_size[1])
        self.class_ids: list[list[int]] = []  # for each image, the class of each animal
        self._boxes: list[np.ndarray | None] = []

    def __len__(self) -> int:
        return len(self.class_ids)

    def __iter__(self) -> Iterator[Sample]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> Sample:
        pixels = cv2.imdecode(np.fromfile(self._directory / f"{index}.jpg", "u1"), cv2.IMREAD_COLOR)
        assert pixels is not None
        runs = np.fromfile(self._directory / f"{index}.runs", np.int32)
        class_ids, instance_ids, lengths = runs.reshape(3, -1)
        mask = class_ids.astype(np.uint8).repeat(lengths).reshape(pixels.shape[:2])
        instances = instance_ids.astype(np.uint16).repeat(lengths).reshape(mask.shape)
        return Sample(pixels, mask, instances, self._boxes[index])

    def add_image(self, pixels: np.ndarray, ground_truth: GroundTruth) -> None:
        self.add_encoded(self.encode_sample(pixels, ground_truth))

    def encode_sample(self, pixels: np.ndarray, ground_truth: GroundTruth) -> EncodedSample:
        """Downscale and compress. This changes no state, so that worker processes can call it."""
        label_size = get_size(ground_truth.mask)
        size = limit_area(label_size, self.max_size[0] * self.max_size[1])
        jpeg = cv2.imencode(".jpg", resize_image(pixels, size), [cv2.IMWRITE_JPEG_QUALITY, 95])[1]
        class_ids = [animal.class_id for animal in ground_truth.animals]
        boxes = None
        if not ground_truth.has_masks:
            boxes = np.reshape([(a.class_id, *a.box) for a in ground_truth.animals], (-1, 5))
            boxes = boxes * (1, *np.divide(size, label_size), *np.divide(size, label_size))
        # Run lengths are smaller than PNG, and ten times faster to read.
        labels = np.stack(
            [
                resize_labels(layer, size).ravel()
                for layer in (ground_truth.mask, ground_truth.instances)
            ]
        )
        starts = np.append(0, np.flatnonzero(np.diff(labels).any(axis=0)) + 1)
        runs = np.vstack([labels[:, starts], np.diff(starts, append=labels.shape[1])])
        return EncodedSample(jpeg.tobytes(), runs.astype(np.int32).tobytes(), class_ids, boxes)

    def add_encoded(self, sample: EncodedSample) -> None:
        (self._directory / f"{len(self)}.jpg").write_bytes(sample.jpeg)
        (self._directory / f"{len(self)}.runs").write_bytes(sample.runs)
        self.class_ids.append(sample.class_ids)
        self._boxes.append(sample.boxes)

    def load_distillation_target(self, index: int, name: DistillationTarget) -> np.ndarray:
        """Return shape (rows, columns, channels), on a coarse grid that covers the image."""
        return np.load(self._directory / f"{index}.{name}.npy").astype(np.float32)

    def save_distillation_target(
        self, index: int, name: DistillationTarget, grid: np.ndarray
    ) -> None:
        np.save(self._directory / f"{index}.{name}.npy", np.ascontiguousarray(grid, np.float16))

    def count_animals(self) -> Counter[int]:
        """Return the number of animals by class id."""
        return Counter(class_id for class_ids in self.class_ids for class_id in class_ids)
