"""The legal-size test, which remembers an animal's length while part of it is hidden."""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from marine_seg_ros.perception.resizing import resize_labels
from marine_seg_ros.perception.segmentation.animal import Animal
from marine_seg_ros.perception.target import Target
from marine_seg_ros.settings import Settings

LENGTH_EMA_DECAY = 0.7


def find_partial_animals(animals: Sequence[Animal], ignore_mask: np.ndarray | None) -> list[bool]:
    """Return for each animal whether it touches the image border or `ignore_mask`."""
    is_partial = [animal.mask.is_truncated for animal in animals]
    if ignore_mask is None or not animals:
        return is_partial
    # The outline ends up to one output cell short of the ignored region.
    resized = resize_labels(ignore_mask, animals[0].mask.working_size)
    is_near = cv2.dilate(resized, np.ones((9, 9), np.uint8))
    for index, animal in enumerate(animals):
        if not is_partial[index]:
            (x, y), pixels = animal.mask.origin, animal.mask.pixels
            window = is_near[y : y + pixels.shape[0], x : x + pixels.shape[1]]
            is_partial[index] = bool(np.logical_and(window, pixels).any())
    return is_partial


class LengthMemory:
    """The length of each track, from the frames in which the whole animal was measured."""

    def __init__(self) -> None:
        self._lengths: dict[str, float] = {}

    def keep_tracks(self, track_ids: frozenset[str]) -> None:
        for track_id in self._lengths.keys() - track_ids:
            del self._lengths[track_id]

    def update_length(self, target: Target, map_size: np.ndarray | None) -> tuple[Target, float]:
        """Return `target` with its whole length in its pose, and that length or NaN."""
        pose = target.pose
        if pose and not target.is_partial:
            previous = self._lengths.get(target.id, pose.length)
            self._lengths[target.id] = pose.length + LENGTH_EMA_DECAY * (previous - pose.length)
            return target, pose.length
        length = self._lengths.get(target.id, math.nan if map_size is None else float(map_size[0]))
        if pose and not math.isnan(length):
            target = replace(target, pose=replace(pose, length=length))
        return target, length


def is_legal_length(length: float, settings: Settings) -> bool:
    """With a limit set, an unknown (NaN) `length` is not legal."""
    has_limit = settings.min_size or settings.max_size
    return not has_limit or settings.min_size <= length <= (settings.max_size or math.inf)
