"""Follows one animal's body by aligning a stored image patch with each frame.

The segmentation's outline changes when the image border or the jaws hide part of the body. Its
texture does not.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from marine_seg_ros.perception.resizing import Size, get_size
from marine_seg_ros.perception.segmentation.animal import Animal
from marine_seg_ros.perception.segmentation.instance_mask import Point
from marine_seg_ros.perception.tracking.camera_motion import (
    Texture,
    align_textures,
    create_resize_transform,
    extract_texture,
    transform_points,
)

PATCH_SIZE = (64, 64)
PATCH_LENGTH_RATIO = 1.7  # the patch's side over the animal's length
MAX_PATCH_RATIO = 1.2  # the patch's side over the image's shorter side
MAX_KEYFRAME_ZOOM = 1.3
MIN_VISIBLE_FRACTION = 0.15  # of the body's pixels in the keyframe
_FEATURE_GRID = np.mgrid[6:58:7j, 6:58:7j].reshape(2, -1).T
_MIN_FEATURE_COUNT = 12


@dataclass(frozen=True)
class ImagePair:
    """A frame, and the mask of the vehicle's own parts. Each may have any resolution."""

    gray: np.ndarray
    ignore_mask: np.ndarray | None
    image_size: Size

    def sample_patch(self, image_from_patch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the patch's gray levels, and the mask of the pixels that show the scene."""
        gray = self.gray
        step = get_scale(image_from_patch) / self.image_size[0]  # in image widths
        while step * gray.shape[1] > 2 and min(gray.shape) > 1:
            gray = cv2.resize(gray, (gray.shape[1] // 2, gray.shape[0] // 2))  # against aliasing
        ignore_mask = np.zeros_like(gray) if self.ignore_mask is None else self.ignore_mask
        patch, is_hidden = (
            cv2.warpAffine(
                pixels,
                (create_resize_transform(self.image_size, get_size(pixels)) @ image_from_patch)[:2],
                PATCH_SIZE,
                flags=interpolation | cv2.WARP_INVERSE_MAP,
                borderValue=(1,),
            )
            for pixels, interpolation in (
                (gray, cv2.INTER_LINEAR),
                (ignore_mask, cv2.INTER_NEAREST),
            )
        )
        return patch, (cv2.dilate(is_hidden, np.ones((5, 5), np.uint8)) == 0).view(np.uint8)


@dataclass(frozen=True)
class Keyframe:
    patch_from_body: np.ndarray  # body coordinates are the source pixels of the lock's first frame
    scale: float  # source pixels per body unit
    gray: np.ndarray
    texture: Texture
    body_mask: np.ndarray  # the visible body and a margin, so that it includes the outline
    points: np.ndarray


def create_keyframe(
    images: ImagePair, image_from_body: np.ndarray, animal: Animal, grasp_point: Point
) -> Keyframe:
    """`animal` and `grasp_point` are in body coordinates."""
    scale = get_scale(image_from_body)
    side, center = PATCH_LENGTH_RATIO * animal.length, animal.centroid
    if side > (max_side := MAX_PATCH_RATIO * min(images.image_size) / scale):
        side, center = max_side, grasp_point
    zoom = PATCH_SIZE[0] / side
    patch_from_body = np.diag([zoom, zoom, 1.0])
    patch_from_body[:2, 2] = (PATCH_SIZE[0] - 1) / 2 - zoom * np.array(center)
    gray, valid_mask = images.sample_patch(image_from_body @ np.linalg.inv(patch_from_body))

    mask = animal.mask
    patch_from_mask = patch_from_body @ create_resize_transform(mask.working_size, mask.image_size)
    patch_from_mask[:2, 2] = transform_points(patch_from_mask, np.array(mask.origin))
    body_mask = cv2.warpAffine(mask.pixels, patch_from_mask[:2], PATCH_SIZE)
    body_mask = cv2.dilate(body_mask, np.ones((7, 7), np.uint8)) & valid_mask
    # Features on the body come first, because the seabed beside it has parallax.
    distances = cv2.distanceTransform(1 - body_mask, cv2.DIST_L1, 3) + 1000.0 * (1 - valid_mask)
    columns, rows = _FEATURE_GRID.astype(int).T
    distances = distances[rows, columns]
    points = _FEATURE_GRID[distances <= max(4, np.sort(distances)[_MIN_FEATURE_COUNT])]
    texture = extract_texture(gray, valid_mask)
    return Keyframe(patch_from_body, scale, gray, texture, body_mask, points)


def register_body(
    keyframe: Keyframe, images: ImagePair, predicted: np.ndarray
) -> tuple[np.ndarray | None, float]:
    """Refine `predicted`, the 3x3 transform from body coordinates to source pixels.

    Returns:
        The refined transform, or None if the patch does not align; and the correlation of the
        body's visible pixels with the keyframe's, which is low if the animal is gone or hidden.
    """
    image_from_patch = predicted @ np.linalg.inv(keyframe.patch_from_body)
    gray, valid_mask = images.sample_patch(image_from_patch)
    columns, rows = keyframe.points.astype(int).T
    points = keyframe.points[valid_mask[rows, columns] > 0]
    motion = align_textures(keyframe.texture, extract_texture(gray, valid_mask), points)
    refined = None
    if motion is not None:
        refined = image_from_patch @ motion @ keyframe.patch_from_body
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        aligned = cv2.warpAffine(
            cv2.merge([gray, 255 * valid_mask]), motion[:2], PATCH_SIZE, flags=flags
        )
        gray, valid_mask = aligned[..., 0], aligned[..., 1] // 255
    return refined, _correlate_patch(keyframe, gray, valid_mask)


def correlate_body(keyframe: Keyframe, images: ImagePair, image_from_body: np.ndarray) -> float:
    """Return the correlation of `register_body` for a transform, without refining it."""
    image_from_patch = image_from_body @ np.linalg.inv(keyframe.patch_from_body)
    return _correlate_patch(keyframe, *images.sample_patch(image_from_patch))


def _correlate_patch(keyframe: Keyframe, gray: np.ndarray, valid_mask: np.ndarray) -> float:
    is_compared = (keyframe.body_mask & valid_mask).view(bool)
    if is_compared.sum() <= max(MIN_VISIBLE_FRACTION * keyframe.body_mask.sum(), 20):
        return 0.0
    first, second = (
        pixels[is_compared] - pixels[is_compared].mean() for pixels in (keyframe.gray, gray)
    )
    return float(first @ second / (math.sqrt(first @ first * (second @ second)) + 1))


def get_scale(similarity: np.ndarray) -> float:
    return math.sqrt(abs(similarity[0, 0] * similarity[1, 1] - similarity[0, 1] * similarity[1, 0]))
