"""Synthetic network output for the post-processing tests."""

import cv2
import numpy as np

from marine_seg_ros.perception.segmentation.postprocessing import Segmentation
from marine_seg_ros.perception.segmentation.score_calibration import ScoreCalibration

STRIDE = 4
DEFAULT_CALIBRATION = ScoreCalibration.create_default(4)


def make_random_maps(seed, grid_shape=(20, 26), noise_shape=(6, 8)):
    """Return smooth random maps with three foreground classes."""
    noise = np.random.default_rng(seed).normal(0, 4, (5, *noise_shape))
    maps = np.array([cv2.resize(channel, grid_shape[::-1]) for channel in noise], np.float32)
    maps[0], maps[2] = maps[0] // 4 % 3 + 1, 1 / (1 + np.exp(maps[2]))
    return maps


def segment_maps(maps, calibration=DEFAULT_CALIBRATION, ignore_mask=None):
    image_size = STRIDE * maps.shape[2], STRIDE * maps.shape[1]
    return Segmentation(maps, calibration, image_size, 10**6, ignore_mask)
