"""Assignment of one frame's detections to tracks."""

import math
from collections.abc import Sequence

import numpy as np

from marine_seg_ros.perception.resizing import Size
from marine_seg_ros.perception.segmentation.animal import Animal
from marine_seg_ros.perception.tracking.track import Track
from marine_seg_ros.utils import lazy_scipy

GATING_DISTANCE_RATIO = 0.6  # of the animal's length, from the predicted position
MAX_LOG_LENGTH_RATIO = 1.2
MAX_CLASS_CHANGE_GAP_S = 0.5  # after a longer absence, another class is another animal
_MAX_COST = 1.5  # so that two poor matches never outweigh one good match


def associate_detections(
    animals: Sequence[Animal], tracks: Sequence[Track], image_size: Size, previous_time: float
) -> dict[int, int]:
    """Return a mapping from animal index to track index.

    `previous_time` is that of the last frame in which `tracks` could have been detected.
    """
    if not animals or not tracks:
        return {}
    detections = np.array(
        [(*animal.centroid, animal.length, animal.class_id, animal.score) for animal in animals]
    )
    positions = np.array([track.position for track in tracks])
    states = np.array(
        [(track.length, track.class_id, not track.id, track.last_seen_time) for track in tracks]
    )
    # In a crowd few pairs are within the widest possible gate, and only those need a cost.
    min_gate, distances = (
        0.01 * math.hypot(*image_size),
        lazy_scipy.cdist(detections[:, :2], positions),
    )
    max_gate = (
        GATING_DISTANCE_RATIO * math.exp(MAX_LOG_LENGTH_RATIO) * detections[:, 2:3] + min_gate
    )
    rows, columns = np.divmod(np.flatnonzero(distances < max_gate), len(tracks))
    length, class_id, score = detections[rows, 2:].T
    track_length, track_class_id, is_tentative, last_seen_time = states[columns].T
    gate = GATING_DISTANCE_RATIO * np.maximum(length, track_length) + min_gate
    distance = distances[rows, columns] / gate
    growth = np.abs(np.log(length / track_length))
    is_other_class = class_id != track_class_id
    pair_cost = distance + 0.3 * growth + 0.4 * is_other_class + 0.3 * (is_tentative - score)
    is_allowed = (distance < 1) & (growth < MAX_LOG_LENGTH_RATIO)
    is_allowed &= ~is_other_class | (previous_time - last_seen_time <= MAX_CLASS_CHANGE_GAP_S)
    cost = np.full(distances.shape, _MAX_COST)
    cost[rows, columns] = np.where(is_allowed, np.minimum(pair_cost, _MAX_COST), _MAX_COST)
    rows, columns = lazy_scipy.linear_sum_assignment(cost)
    is_matched = cost[rows, columns] < _MAX_COST
    return dict(zip(rows[is_matched].tolist(), columns[is_matched].tolist(), strict=True))
