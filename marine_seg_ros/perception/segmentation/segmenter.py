"""Preprocessing, inference and post-processing of one frame."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from marine_seg_ros.perception.decoding import Frame
from marine_seg_ros.perception.resizing import Size, compute_resized_size, pad_image, resize_image
from marine_seg_ros.perception.segmentation.postprocessing import Segmentation
from marine_seg_ros.perception.segmentation.score_calibration import ScoreCalibration


@dataclass
class Segmenter:
    network: Callable[
        [np.ndarray], np.ndarray
    ]  # (height, width, 3) BGR to (channels, rows, columns)
    input_size: Size
    calibration: ScoreCalibration

    def __call__(self, frame: Frame) -> Segmentation:
        return self.postprocess_outputs(self.infer(self.preprocess_image(frame)), frame.size)

    def preprocess_image(self, frame: Frame) -> np.ndarray:
        return resize_image(frame.pixels, compute_resized_size(frame.size, self.input_size))

    def infer(self, resized_image: np.ndarray) -> np.ndarray:
        """Return the output maps, cropped to the cells that cover `resized_image`."""
        maps = self.network(pad_image(resized_image, self.input_size))
        stride = self.input_size[0] // maps.shape[2]
        return maps[:, : resized_image.shape[0] // stride, : resized_image.shape[1] // stride]

    def postprocess_outputs(
        self, maps: np.ndarray, image_size: Size, ignore_mask: np.ndarray | None = None
    ) -> Segmentation:
        max_working_area = self.input_size[0] * self.input_size[1]
        return Segmentation(maps, self.calibration, image_size, max_working_area, ignore_mask)
