"""The pixels that the jaws must avoid."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from marine_seg_ros.perception.resizing import get_size

POSSIBLE_ANIMAL = 2**16 - 2  # the label of pixels that belong to no candidate
MIN_POSSIBLE_MARGIN = -3.5  # logits of the likeliest animal class over the background
HALO_CELLS = 1.5  # around a candidate, the margin is high because of the candidate itself


@dataclass(frozen=True)
class Obstacles:
    instances: np.ndarray  # `Segmentation.instances`: every candidate, whatever its score
    margins: np.ndarray | None = None  # the network's margin map

    @cached_property
    def labels(self) -> np.ndarray:
        """`instances`, and the regions that the network suspects but made no candidate of.

        Without them, the search would prefer the apparent gap where a faint animal lies.
        """
        if self.margins is None:
            return self.instances
        size = get_size(self.instances)
        radius = round(HALO_CELLS * size[0] / self.margins.shape[1])
        kernel = np.ones((2 * radius + 1,) * 2, np.uint8)
        is_possible = cv2.resize(self.margins, size) > MIN_POSSIBLE_MARGIN
        is_possible &= cv2.dilate((self.instances > 0).view(np.uint8), kernel) == 0
        return np.where(is_possible, np.uint16(POSSIBLE_ANIMAL), self.instances)
