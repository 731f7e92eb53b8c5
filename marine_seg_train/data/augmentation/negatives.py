"""Synthetic images with no animal in them, as uint8 BGR."""

import cv2
import numpy as np
from numpy.random import Generator

from marine_seg_ros.perception.resizing import Size
from marine_seg_train.data.augmentation.photometric import add_sensor_noise, apply_blur


def create_empty_water(size: Size, rng: Generator) -> np.ndarray:
    """Return anything from smooth open water to sensor noise."""
    noise_sigma = float(rng.choice([0, 2, 6, 25, 70]))
    return add_sensor_noise(_create_color_field(size, rng), noise_sigma, rng)


def create_pattern(size: Size, rng: Generator) -> np.ndarray:
    """Return a regular grid of dark marks, as on a calibration board, a net or a tiled pool."""
    period = np.exp(rng.uniform(np.log(10), np.log(90)))
    grid_to_image = period * (
        np.eye(2) + rng.normal(0, rng.choice([0.01, 0.25]), (2, 2)).clip(-0.4, 0.4)
    )
    coordinates = np.tensordot(np.linalg.inv(grid_to_image), np.indices(size[::-1]), 1)
    tile_indices, offsets = np.divmod(coordinates + rng.random((2, 1, 1)), 1)
    row, column = tile_indices.astype(int)
    match rng.integers(4):
        case 0:  # circles
            darkness = np.hypot(*(offsets - 0.5)) < rng.uniform(0.1, 0.42)
        case 1:  # checkerboard
            darkness = (row + column) % 2
        case 2:  # mesh
            darkness = offsets.min(axis=0) < rng.uniform(0.05, 0.3)
        case _:  # tiles of several shades, with grout between them
            shades = rng.uniform(0.4, 1, (32, 32)) * (rng.random((32, 32)) < rng.uniform(0.1, 0.7))
            darkness = shades[row % 32, column % 32] * (offsets.min(axis=0) > rng.uniform(0, 0.15))
    attenuation = 1 - darkness[..., None] * (rng.uniform(0.4, 1) * rng.uniform(0.8, 1, 3))
    pixels = (_create_color_field(size, rng) * attenuation).astype(np.uint8)
    return apply_blur(pixels, rng.uniform(0.4, 2))


def _create_color_field(size: Size, rng: Generator) -> np.ndarray:
    side = int(rng.choice([2, 2, 4, 12, 40]))
    field = rng.uniform(0, 255, 3) + rng.normal(0, rng.uniform(0, 40), (side, side, 1))
    field += rng.normal(0, rng.uniform(0, 15), (side, side, 3))
    return cv2.resize(field.clip(0, 255).astype(np.uint8), size, interpolation=cv2.INTER_CUBIC)
