"""The tracker's output for one frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from marine_seg_ros.perception.segmentation.animal import Animal


@dataclass(frozen=True)
class TrackingResult:
    animals: list[tuple[str, Animal]]  # confirmed, with the track's id, class and score
    candidates: Sequence[Animal]  # every detection, confirmed or not
    is_conclusive: bool = True  # False if an empty `animals` would not mean "saw nothing"
    threshold: float = 0.0  # the score that confirms a track
    live_ids: frozenset[str] = frozenset()  # of all confirmed tracks, detected in this frame or not
    motion: np.ndarray | None = None  # 3x3, from the previous frame, in source pixels
    image: np.ndarray | None = None  # the frame in BGR, resized; None if it is untracked
    ignore_mask: np.ndarray | None = None  # non-zero on the vehicle's own parts; any resolution
