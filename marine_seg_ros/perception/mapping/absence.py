"""Which landmarks the camera should have detected, and did not."""

from collections.abc import Sequence

import numpy as np

from marine_seg_ros.perception.localization.camera_model import CameraModel
from marine_seg_ros.perception.localization.transform_buffer import Transform
from marine_seg_ros.perception.mapping.landmarks import Landmark
from marine_seg_ros.perception.resizing import get_size
from marine_seg_ros.perception.tracking.tracking_result import TrackingResult

MAX_DISTANCE_RATIO = 1.25  # of the farthest distance from which the animal was detected
MAX_LENGTH_RATIO = 0.5  # of the image's shorter side: the network misses larger animals


def find_absent_landmarks(
    landmarks: Sequence[Landmark],
    drift_sigmas: np.ndarray,
    camera_pose: Transform,
    camera: CameraModel,
    tracking: TrackingResult,
) -> list[Landmark]:
    """Return the landmarks in clear view with no candidate of their class, however weak."""
    points = camera_pose.invert().apply(np.array([landmark.position for landmark in landmarks]))
    max_distances = MAX_DISTANCE_RATIO * np.array([item.max_distance for item in landmarks])
    indices = np.flatnonzero((points[:, 2] > 0) & ((points**2).sum(axis=1) < max_distances**2))
    if not len(indices):
        return []
    points = points[indices]
    half_lengths = np.array([landmarks[index].size[0] / 2 for index in indices.tolist()])
    shifted = points + half_lengths[:, None] * (1, 0, 0)
    pixels, end_pixels = camera.project_points(np.concatenate([points, shifted])).reshape(2, -1, 2)
    radii = np.hypot(*(end_pixels - pixels).T)
    margins = radii * (1 + drift_sigmas[indices] / half_lengths)
    size = np.array(camera.image_size)
    is_inside = ((pixels > margins[:, None]) & (pixels < size - margins[:, None])).all(axis=1)
    is_inside &= 2 * radii < MAX_LENGTH_RATIO * size.min()
    absent = []
    for index, pixel, radius, margin in zip(
        indices[is_inside], pixels[is_inside], radii[is_inside], margins[is_inside], strict=True
    ):
        landmark, (x, y) = landmarks[index], pixel.tolist()
        has_candidate = any(
            animal.class_id == landmark.class_id
            and abs(complex(animal.centroid[0] - x, animal.centroid[1] - y))
            < max(radius, animal.length / 2)
            for animal in tracking.candidates
        )
        if not has_candidate and not _is_ignored(tracking.ignore_mask, pixel / size, margin / size):
            absent.append(landmark)
    return absent


def _is_ignored(ignore_mask: np.ndarray | None, center: np.ndarray, margin: np.ndarray) -> bool:
    """`center` and `margin` are (x, y) fractions of the image size."""
    if ignore_mask is None:
        return False
    corners = np.array([center - margin, center + margin]) * get_size(ignore_mask)
    (left, top), (right, bottom) = corners.astype(int)
    return bool(ignore_mask[top : bottom + 1, left : right + 1].any())
