"""The grasp of a single animal in image space, regardless of its neighbours."""

import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from marine_seg_ros.perception.segmentation.instance_mask import InstanceMask, Point

MIN_DEPTH_RATIO = 0.85  # of the largest distance from a mask pixel to the outline
_CHORD_COUNT = 12
_RAY_ANGLES = np.linspace(0, 2 * np.pi, 2 * _CHORD_COUNT, endpoint=False)
_RAY_DIRECTIONS = np.stack([np.cos(_RAY_ANGLES), np.sin(_RAY_ANGLES)]).astype(np.float32)
_DOUBLED_ANGLES = np.exp(2j * _RAY_ANGLES[:_CHORD_COUNT])


@dataclass(frozen=True)
class Grasp:
    point: Point  # source pixels
    angle: float  # the closing direction, in radians
    opening: float  # the body's width at `point`, in source pixels


def compute_grasp(mask: InstanceMask, centroid: Point) -> Grasp:
    """Return the deep interior point nearest `centroid`, closing across the body there."""
    center_x, center_y = mask.from_image_coordinates(*centroid)
    depth = cv2.distanceTransform(mask.pixels, cv2.DIST_L2, 3)
    max_depth = cv2.minMaxLoc(depth)[1]
    x, y = round(center_x), round(center_y)
    if depth[y, x] < MIN_DEPTH_RATIO * max_depth:
        rows, columns = np.nonzero(depth >= MIN_DEPTH_RATIO * max_depth)
        nearest = ((columns - center_x) ** 2 + (rows - center_y) ** 2).argmin()
        x, y = int(columns[nearest]), int(rows[nearest])

    # Short rays sample only the body near the grasp, which matters for a curled animal.
    ray_x, ray_y = _create_rays(math.ceil(2.5 * max_depth + 0.5))
    inside = cv2.remap(mask.pixels, ray_x + x, ray_y + y, cv2.INTER_NEAREST)
    inside[:, -1] = 0
    ray_lengths = inside.argmin(axis=1)
    chords = ray_lengths[:_CHORD_COUNT] + ray_lengths[_CHORD_COUNT:]
    long_axis = complex(chords**2 @ _DOUBLED_ANGLES)
    closing_angle = 0.5 * math.atan2(long_axis.imag, long_axis.real) + math.pi / 2
    opening = max(1, int(chords[round(closing_angle / math.pi * _CHORD_COUNT) % _CHORD_COUNT]))
    return Grasp(
        mask.to_image_coordinates(x, y), wrap_axis_angle(closing_angle), opening * mask.scale
    )


def wrap_axis_angle(angle: float) -> float:
    """Wrap the angle of an undirected axis into (-pi/2, pi/2]."""
    return math.pi / 2 - (math.pi / 2 - angle) % math.pi


@lru_cache(maxsize=128)
def _create_rays(length: int) -> tuple[np.ndarray, ...]:
    """Return x and y offsets, each of shape (ray_count, length)."""
    return tuple(_RAY_DIRECTIONS[:, :, None] * np.arange(0.5, length, dtype=np.float32))
