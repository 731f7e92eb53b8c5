"""The distance to an animal along its ray, from depth, disparity or an altimeter."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from marine_seg_ros.perception.localization.camera_model import CameraModel
from marine_seg_ros.perception.resizing import Size, get_size, rescale_points
from marine_seg_ros.perception.segmentation.animal import Animal

Distance = tuple[float, float]  # metres along the ray, and the standard deviation of that

MAX_RANGE_M = 20.0  # beyond underwater visibility: a larger reading is saturated or not in metres
MIN_VALID_DEPTH_FRACTION = 0.2  # of the animal's mask
MAX_DEPTH_SAMPLE_COUNT = 400
MIN_GRAZING_SINE = math.sin(math.radians(12))  # a flatter ray gives an unbounded range error
INTERQUARTILE_RANGE_SIGMAS = 1.35
DISPARITY_SIGMA_PX = 0.25


class RangeSource(Protocol):
    def measure_distance(
        self, animal: Animal, origin: np.ndarray, direction: np.ndarray
    ) -> Distance | None:
        """Return the distance from `origin` along the unit `direction`, or None if unknown."""


@dataclass(frozen=True)
class DepthImage:
    samples: np.ndarray  # (height, width), registered to the image
    metres_per_unit: float
    relative_sigma: float

    def measure_distance(
        self, animal: Animal, origin: np.ndarray, direction: np.ndarray
    ) -> Distance | None:
        depths = self.sample_depths(_sample_mask(animal), animal.mask.working_size)
        return _compute_median_distance(depths, self.relative_sigma, 0, origin, direction)

    def sample_depths(self, pixels: np.ndarray, size: Size) -> np.ndarray:
        """Return z in metres, or NaN, at `pixels` (count, 2) of the image resized to `size`."""
        depths = _sample_nearest(self.samples, pixels, size) * self.metres_per_unit
        return np.where((depths > 0) & (depths < MAX_RANGE_M), depths, np.nan)


@dataclass(frozen=True)
class DisparityImage:
    samples: np.ndarray  # (height, width), in pixels of the rectified image
    focal_baseline: float  # focal length in pixels times baseline in metres
    limits: tuple[float, float]  # of valid disparities
    camera: CameraModel
    relative_sigma: float

    def measure_distance(
        self, animal: Animal, origin: np.ndarray, direction: np.ndarray
    ) -> Distance | None:
        depths = self.sample_depths(_sample_mask(animal), animal.mask.working_size)
        inverse_sigma = DISPARITY_SIGMA_PX / self.focal_baseline
        return _compute_median_distance(
            depths, self.relative_sigma, inverse_sigma, origin, direction
        )

    def sample_depths(self, pixels: np.ndarray, size: Size) -> np.ndarray:
        """As `DepthImage.sample_depths`."""
        image_size = self.camera.image_size
        rectified = self.camera.rectify_pixels(rescale_points(pixels, size, image_size))
        disparities = _sample_nearest(self.samples, rectified, image_size)
        is_valid = (disparities >= self.limits[0]) & (disparities <= self.limits[1])
        return self.focal_baseline / np.where(is_valid & (disparities > 0), disparities, np.nan)


@dataclass(frozen=True)
class SeabedPlane:
    """A level plane through the point that the altimeter's beam hits, in the optical frame."""

    footprint: np.ndarray  # (3,), that point
    down: np.ndarray  # (3,), the unit gravity vector
    altitude_sigma: float  # metres
    tilt_sigma: float  # radians, of the seabed's slope and the vehicle's attitude together

    def measure_distance(
        self, animal: Animal, origin: np.ndarray, direction: np.ndarray
    ) -> Distance | None:
        grazing_sine = float(direction @ self.down)
        height = float((self.footprint - origin) @ self.down)
        if not (grazing_sine > MIN_GRAZING_SINE and 0 < height < MAX_RANGE_M * grazing_sine):
            return None
        distance = height / grazing_sine
        footprint_distance = math.dist(origin + distance * direction, self.footprint)
        height_sigma = math.hypot(
            self.altitude_sigma, math.tan(self.tilt_sigma) * footprint_distance
        )
        return distance, height_sigma / grazing_sine


def _sample_nearest(samples: np.ndarray, pixels: np.ndarray, size: Size) -> np.ndarray:
    """Return `samples` at `pixels` of an image of `size`, or NaN outside it."""
    points = np.rint(rescale_points(pixels, size, get_size(samples)))
    is_inside = ((points >= 0) & (points < get_size(samples))).all(axis=1)
    columns, rows = np.where(is_inside[:, None], points, 0).astype(int).T
    return np.where(is_inside, samples[rows, columns], np.nan)


def _sample_mask(animal: Animal) -> np.ndarray:
    points = animal.mask.points
    return points[:: 1 + len(points) // MAX_DEPTH_SAMPLE_COUNT]


def _compute_median_distance(
    depths: np.ndarray,
    relative_sigma: float,
    inverse_depth_sigma: float,
    origin: np.ndarray,
    direction: np.ndarray,
) -> Distance | None:
    valid_depths = np.sort(depths[(depths > origin[2]) & (depths < MAX_RANGE_M)])
    if len(valid_depths) < MIN_VALID_DEPTH_FRACTION * len(depths):
        return None
    lower, median, upper = (
        float(valid_depths[len(valid_depths) * quartile // 4]) for quartile in (1, 2, 3)
    )
    sigma = math.hypot(
        relative_sigma * median,
        inverse_depth_sigma * median**2,
        (upper - lower) / INTERQUARTILE_RANGE_SIGMAS,
    )
    return (median - origin[2]) / direction[2], sigma / direction[2]
