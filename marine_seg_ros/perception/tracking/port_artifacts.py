"""Detections that stay fixed in the image while the scene moves, such as dirt on the port."""

import math
from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from marine_seg_ros.perception.resizing import Size
from marine_seg_ros.perception.segmentation.animal import Animal
from marine_seg_ros.perception.tracking.camera_motion import transform_points
from marine_seg_ros.utils import lazy_scipy

ANCHOR_RADIUS_RATIO = 0.3  # of the length: the centroid jitter of a stationary detection
SCENE_CHANGE_RADIUS_RATIO = 0.12  # the same, where position is the only evidence
FIXED_MARGIN_RATIO = 0.25  # of the length
SUSPECT_MARGIN_RATIO = 0.002  # of the image diagonal
MAX_SUSPECT_COUNT = 3
MAX_LENGTH_RATIO = 0.5  # of the image diagonal: a larger body's centroid hardly follows it
MOTION_DECAY_S = 2.0  # forgets the error that motion estimates accumulate on a still camera
MIN_FIXED_COUNT = 3  # frames of evidence, after which an anchor stays fixed when the camera stops
ANCHOR_TIMEOUT_S = 60.0

# The columns of an anchor: a detection's first position, and that point moved with the scene.
_POSITION, _SCENE_POSITION = slice(0, 2), slice(2, 4)
_LENGTH, _LAST_SEEN_TIME, _FIXED_COUNT = 4, 5, 6


class ArtifactEvidence(IntEnum):
    NONE = 0
    SUSPECT = 1  # enough to delay a confirmation
    FIXED = 2  # enough to withhold a confirmed track


class PortArtifactDetector:
    """Compares two predictions of each detection: fixed in the image, or fixed in the scene.

    With a still camera they coincide, so there is no evidence against any detection.
    """

    def __init__(self) -> None:
        self._anchors = np.empty((0, 7))
        self._time = -math.inf

    def classify_detections(
        self, animals: Sequence[Animal], motion: np.ndarray | None, image_size: Size, time: float
    ) -> list[int]:
        """Return an `ArtifactEvidence` for each animal.

        `motion` is from the previous frame, in source pixels, or None after a scene change.
        """
        previous_time, self._time = self._time, time
        anchors = self._anchors = self._advance_anchors(motion, time, time - previous_time)
        if not animals:
            return []
        detections = np.array(
            [(*animal.centroid, *animal.centroid, animal.length, time, 0) for animal in animals]
        )
        if not len(anchors):
            self._anchors = detections
            return [ArtifactEvidence.NONE] * len(animals)
        positions, lengths = detections[:, _POSITION], detections[:, _LENGTH]
        distances = lazy_scipy.cdist(positions, anchors[:, _POSITION])
        length_ratios = lengths[:, None] / anchors[:, _LENGTH]
        distances[(length_ratios < 0.6) | (length_ratios > 1.7)] = np.inf
        nearest, image_error = distances.argmin(axis=1), distances.min(axis=1)
        is_anchored = image_error < ANCHOR_RADIUS_RATIO * lengths
        diagonal = math.hypot(*image_size)
        is_candidate = is_anchored & (lengths < MAX_LENGTH_RATIO * diagonal)
        is_fixed = anchors[nearest, _FIXED_COUNT] >= MIN_FIXED_COUNT
        if motion is None:
            is_suspect = image_error < SCENE_CHANGE_RADIUS_RATIO * lengths
        else:
            # A detection is explained if scene motion brings any anchor to it.
            scene_error = lazy_scipy.cdist(positions, anchors[:, _SCENE_POSITION]).min(axis=1)
            is_suspect = scene_error > image_error + SUSPECT_MARGIN_RATIO * diagonal
            # Where many detections disagree with the scene's motion, the cause is parallax.
            is_suspect &= (
                np.count_nonzero(is_suspect & is_candidate & ~is_fixed) <= MAX_SUSPECT_COUNT
            )
            is_evident = scene_error > 2 * image_error + FIXED_MARGIN_RATIO * lengths
            anchors[nearest[is_candidate & is_evident], _FIXED_COUNT] += 1
        anchors[nearest[is_anchored], _LAST_SEEN_TIME] = time
        is_kept = anchors[:, _FIXED_COUNT] >= MIN_FIXED_COUNT
        is_kept |= anchors[:, _LAST_SEEN_TIME] >= (time if motion is None else previous_time)
        self._anchors = np.concatenate([anchors[is_kept], detections[~is_anchored]])
        return (is_candidate * np.where(is_fixed, ArtifactEvidence.FIXED, is_suspect)).tolist()

    def _advance_anchors(
        self, motion: np.ndarray | None, time: float, interval: float
    ) -> np.ndarray:
        anchors = self._anchors[np.abs(time - self._anchors[:, _LAST_SEEN_TIME]) < ANCHOR_TIMEOUT_S]
        positions = anchors[:, _POSITION]
        if motion is None:
            anchors[:, _SCENE_POSITION] = positions
        else:
            decay = math.exp(-abs(interval) / MOTION_DECAY_S)
            decayed = positions + decay * (anchors[:, _SCENE_POSITION] - positions)
            anchors[:, _SCENE_POSITION] = transform_points(motion, decayed)
        return anchors
