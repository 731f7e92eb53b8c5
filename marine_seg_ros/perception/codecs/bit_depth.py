"""Scaling of 16-bit samples to 8 bits."""

import cv2
import numpy as np

# Cameras store 10, 12 or 14 bits in the low end of 16, where the high byte alone is black.
BIT_DEPTHS = (12, 14, 16)
# Hot pixels and metadata that a camera embeds in the first row must not set the gain.
MAX_SATURATED_FRACTION = 0.002


class BitDepthScaler:
    """Scales by the highest bit depth observed so far, so a dark frame does not raise the gain."""

    def __init__(self) -> None:
        self._bit_depth = BIT_DEPTHS[0]

    def convert_to_uint8(self, samples: np.ndarray) -> np.ndarray:
        subsample = samples[1::3, 1::3] if min(samples.shape[:2]) > 16 else samples
        max_saturated_count = MAX_SATURATED_FRACTION * subsample.size
        self._bit_depth = next(
            bit_depth
            for bit_depth in BIT_DEPTHS
            if bit_depth >= self._bit_depth
            and np.count_nonzero(subsample > (1 << bit_depth) - 1) <= max_saturated_count
        )
        return cv2.convertScaleAbs(samples, alpha=255 / ((1 << self._bit_depth) - 1))
