"""Random scale, rotation and position of a training crop."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from marine_seg_ros.perception.resizing import Size, get_size
from marine_seg_train.data.sample import Sample

CLOSE_UP_PROBABILITY, CLOSE_UP_ZOOM = 0.07, (1.49, 3.86)
ANIMAL_CROP_PROBABILITY = 0.6


def sample_linear_transform(rng: Generator, zoom_range: tuple[float, float]) -> np.ndarray:
    """Return a 2x2 matrix with a random zoom, aspect ratio, mirroring and rotation."""
    is_close_up = rng.random() < CLOSE_UP_PROBABILITY
    zoom = math.exp(rng.uniform(*np.log(CLOSE_UP_ZOOM if is_close_up else zoom_range)))
    stretch = math.exp(rng.normal(0, 0.1))
    angle = rng.uniform(-math.pi, math.pi) if rng.random() < 0.15 else rng.normal(0, 0.1)
    rotation = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    return rotation @ np.diag([zoom * stretch * rng.choice([-1, 1]), zoom / stretch])


def sample_crop_center(
    sample: Sample,
    instance_weights: np.ndarray,
    linear: np.ndarray,
    crop_size: Size,
    rng: Generator,
) -> np.ndarray:
    """Return x and y in the sample: usually near an animal, drawn by `instance_weights`."""
    image_size = np.array(get_size(sample.pixels))
    point = rng.uniform(0, image_size)
    if len(instance_weights) and rng.random() < ANIMAL_CROP_PROBABILITY:
        index = int(rng.choice(len(instance_weights), p=instance_weights / instance_weights.sum()))
        x, y, width, height = cv2.boundingRect((sample.instances == index + 1).view(np.uint8))
        point = np.array([x + width / 2, y + height / 2])
    half_extent = np.minimum(np.array(crop_size) / np.linalg.norm(linear, axis=0), image_size) / 2
    point += rng.uniform(-0.8, 0.8, 2) * half_extent
    return np.clip(point, 0.9 * half_extent, image_size - 0.9 * half_extent)


def limit_animal_size(sample: Sample, linear: np.ndarray, max_size: float) -> np.ndarray:
    """Scale `linear` down until the largest animal covers at most `max_size` squared pixels."""
    largest_area = 16 * np.bincount(sample.instances[::4, ::4].ravel())[1:].max(initial=1)
    return linear * min(1.0, max_size / math.sqrt(largest_area * abs(np.linalg.det(linear))))


def tile_around_animal(sample: Sample, rng: Generator) -> Sample:
    """Fill the sample with copies of a window around one of its animals, if it has any."""
    instance_ids = np.unique(sample.instances[::4, ::4])
    if not instance_ids[-1]:
        return sample
    is_selected = sample.instances == rng.choice(instance_ids[instance_ids > 0])
    x, y, width, height = cv2.boundingRect(is_selected.view(np.uint8))
    padding = max(4, round(max(width, height) * rng.choice([0.1, 0.3, 0.6, 1.2])))
    top, left = max(0, y - padding), max(0, x - padding)
    window = np.s_[top : y + height + padding, left : x + width + padding]
    (tile_rows, rows), (tile_columns, columns) = (
        np.divmod(np.arange(side) + rng.integers(tile_side), tile_side)
        for side, tile_side in zip(sample.mask.shape, sample.mask[window].shape, strict=True)
    )
    pixels, mask, instances = (
        layer[window][rows][:, columns] for layer in (sample.pixels, sample.mask, sample.instances)
    )
    tile_ids = np.add.outer(tile_rows * (tile_columns[-1] + 1), tile_columns)
    local_ids = np.searchsorted(np.union1d(0, sample.instances[window]), instances)
    instances = (tile_ids * local_ids.max() + local_ids) * (instances > 0)
    return Sample(
        np.ascontiguousarray(pixels), np.ascontiguousarray(mask), instances.astype(np.uint16)
    )
