"""The search for a grasp whose open jaws clear every other animal."""

import math
from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from marine_seg_ros.perception.resizing import get_size, resize_labels
from marine_seg_ros.perception.segmentation.grasp import Grasp, wrap_axis_angle
from marine_seg_ros.perception.target import Target
from marine_seg_ros.settings import Settings

UNSEEN = 2**16 - 1  # the label outside the image and behind the vehicle's own parts
SAMPLE_SPACING_M = 0.007
MAX_HALF_SAMPLE_COUNT = 40
# The chord between the jaws, relative to the default grasp's. The upper limit keeps the jaws within
# about 45 degrees of square to a long body, and the lower one away from its tips.
CHORD_RATIO_LIMITS = (0.6, 1.5)
# A grasp that is searched for lies close to neighbours, so it depends on the outlines. Those of
# less certain detections, and of wide ones, often include part of a second animal.
MIN_SEARCH_SCORE = 0.97
MAX_SEARCH_CHORD_RATIO = 0.75  # of max_jaw_opening
# Along the body, as fractions of its length less the opening. A round body has no room to shift.
_SHIFTS = (0.15, -0.15, 0.3, -0.3, 0.45, -0.45)
_ROTATIONS = np.radians([0, 15, -15, 30, -30, 45, -45, 60, -60, 75, -75, 90])
# (shift, rotation) candidates by preference. A stage is tried only where the last one failed.
_STAGES = [
    np.array([(0.0, 0.0)]),
    np.array([(0.0, rotation) for rotation in _ROTATIONS[1:]]),
    np.array([(shift, rotation) for shift in _SHIFTS for rotation in _ROTATIONS[:7]]),
]
_MAX_BATCH_SIZE = 128  # animals: cv2.remap takes fewer than 32,767 rows


def find_clear_grasps(
    targets: Sequence[Target],
    instances: np.ndarray,
    ignore_mask: np.ndarray | None,
    settings: Settings,
    is_unseen_clear: bool = False,
) -> list[Grasp | None]:
    """Return for each target the clear grasp nearest its default one, or None.

    A grasp is clear if the rectangle that the jaws sweep from `max_jaw_opening`, grown by
    `jaw_clearance`, holds no other animal, and the open jaws land beside the body.

    Args:
        instances: `Obstacles.labels`, at the masks' working size.
        is_unseen_clear: Whether the jaws may be outside the image or over `ignore_mask`.
    """
    if ignore_mask is not None and not is_unseen_clear:
        is_ignored = resize_labels(ignore_mask, get_size(instances)) > 0
        instances = np.where(is_ignored, np.uint16(UNSEEN), instances)
    grasps: list[Grasp | None] = [None] * len(targets)
    pending = [
        index
        for index, target in enumerate(targets)
        if target.pose and CHORD_RATIO_LIMITS[0] * target.pose.opening < settings.max_jaw_opening
    ]
    border = 0 if is_unseen_clear else UNSEEN
    for candidates in _STAGES:
        for start in range(0, len(pending), _MAX_BATCH_SIZE):
            indices = pending[start : start + _MAX_BATCH_SIZE]
            batch = [targets[index] for index in indices]
            for index, grasp in zip(
                indices, _test_grasps(batch, candidates, instances, border, settings), strict=True
            ):
                grasps[index] = grasp
        pending = [
            index
            for index in pending
            if grasps[index] is None and targets[index].animal.score >= MIN_SEARCH_SCORE
        ]
    return grasps


def _test_grasps(
    targets: Sequence[Target],
    candidates: np.ndarray,
    instances: np.ndarray,
    border: int,
    settings: Settings,
) -> list[Grasp | None]:
    """Return each target's first clear candidate."""
    x, y, angles, openings, shift_ranges, scales, labels = np.array(
        [_describe_target(target) for target in targets]
    ).T[:, :, None]
    shifts, rotations = candidates.T
    centers = x + 1j * y + 1j * np.exp(1j * angles) * shift_ranges * shifts
    closing_axes = np.exp(1j * (angles + rotations)) * scales
    samples, is_landing, chord_columns, spacing = _create_samples(
        settings.max_jaw_opening, settings.jaw_width, settings.jaw_clearance
    )
    image_size, working_size = targets[0].animal.mask.image_size, get_size(instances)
    ratio_x, ratio_y = np.divide(working_size, image_size)
    x_terms = [closing_axes.real, -closing_axes.imag, centers.real + 0.5 - 0.5 / ratio_x]
    y_terms = [closing_axes.imag, closing_axes.real, centers.imag + 0.5 - 0.5 / ratio_y]
    map_x, map_y = (
        (ratio * np.reshape(terms, (3, -1)).T).astype(np.float32) @ samples
        for ratio, terms in ((ratio_x, x_terms), (ratio_y, y_terms))
    )
    sampled = cv2.remap(instances, map_x, map_y, cv2.INTER_NEAREST, borderValue=(border,))
    sampled = sampled.reshape(*centers.shape, -1)
    is_own = sampled == labels.astype(np.uint16)[:, :, None]
    is_blocked = ((sampled > 0) & (~is_own | is_landing)).any(axis=2)

    # The chord is the run of the body through the centre, along the closing direction.
    half_chords = is_own[:, :, chord_columns].argmin(axis=3)
    chords = (half_chords.sum(axis=2) - 1) * spacing * scales
    is_default = (shifts == 0) & (rotations == 0)
    is_stable = np.abs(half_chords[..., 0] - half_chords[..., 1]) <= half_chords.min(axis=2)
    is_stable &= (chords > CHORD_RATIO_LIMITS[0] * openings) & (
        chords < CHORD_RATIO_LIMITS[1] * openings
    )
    is_stable &= chords < MAX_SEARCH_CHORD_RATIO * settings.max_jaw_opening * scales
    is_clear = ~is_blocked & (is_stable | is_default)
    grasps: list[Grasp | None] = []
    for row, column in enumerate(is_clear.argmax(axis=1).tolist()):
        if not is_clear[row, column]:
            grasps.append(None)
        elif is_default[column]:
            grasps.append(targets[row].animal.grasp)
        else:
            center = complex(centers[row, column])
            angle = wrap_axis_angle(float(angles[row, 0] + rotations[column]))
            grasps.append(Grasp((center.real, center.imag), angle, float(chords[row, column])))
    return grasps


def _describe_target(target: Target) -> tuple[float, ...]:
    animal, pose, grasp = target.animal, target.pose, target.animal.grasp
    assert pose is not None
    pixels_per_metre = max(grasp.opening / pose.opening, animal.length / pose.length)
    return (
        *grasp.point,
        grasp.angle,
        grasp.opening,
        max(animal.length - grasp.opening, 0),
        pixels_per_metre,
        animal.mask.instance_id,
    )


@lru_cache(maxsize=4)
def _create_samples(
    opening: float, jaw_width: float, clearance: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Return a grid over the swept rectangle, in metres, with u along the closing direction.

    Returns:
        The rows u, v and 1, of shape (3, sample_count); which samples the open jaws land on; the
        indices (2, n) of the samples from the centre outwards along u; and the spacing along u.
    """
    half_extents = opening / 2 + clearance, jaw_width / 2 + clearance
    u_count, v_count = (
        min(max(math.ceil(extent / SAMPLE_SPACING_M), minimum), MAX_HALF_SAMPLE_COUNT)
        for extent, minimum in zip(half_extents, (12, 2), strict=True)
    )
    v_steps, u_steps = np.mgrid[-v_count : v_count + 1, -u_count : u_count + 1].reshape(2, -1)
    spacing = half_extents[0] / u_count
    u, v = u_steps * spacing, v_steps * half_extents[1] / v_count
    is_landing = (np.abs(u) > opening / 2 - spacing) & (np.abs(v) <= jaw_width / 2)
    chord_columns = len(u) // 2 + np.outer((1, -1), np.arange(u_count + 1))
    return np.array([u, v, np.ones_like(u)], np.float32), is_landing, chord_columns, spacing
