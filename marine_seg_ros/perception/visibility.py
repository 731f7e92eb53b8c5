"""Detection of frames that show nothing usable."""

import math
from enum import Enum

import cv2
import numpy as np

# Gray levels.
MAX_BLACK_LEVEL = 14
MAX_DIM_LEVEL, MIN_DIM_CONTRAST = 40, 4  # a dim image is black if it also has no contrast
MIN_WHITE_LEVEL = 238
FROZEN_REPEAT_COUNT = 15  # fewer repeats come from drivers that pad their frame rate


class BlindReason(str, Enum):
    """Why a frame has no result. The values appear in diagnostics and in targets.jsonl."""

    BLACK = "black"
    WASHED_OUT = "washed out"
    DUPLICATE = "duplicate"  # the previous frame's pixels and stamp
    FROZEN = "frozen"  # the same pixels under new stamps
    MASKED = "masked"  # the ignore mask covers the whole image
    UNCONFIRMED = "unconfirmed"  # the tracker needs another frame

    def __str__(self) -> str:
        return self.value


class RepeatDetector:
    """Counts consecutive frames with identical pixels."""

    def __init__(self) -> None:
        self.repeat_count = 0
        self.is_duplicate = False
        self._thumbnail, self._time = np.empty(0, np.uint8), math.nan

    def add_frame(self, gray_thumbnail: np.ndarray, time: float | None) -> None:
        """An independent image, which has no `time`, never counts as a repeat."""
        is_repeat = time is not None and np.array_equal(gray_thumbnail, self._thumbnail)
        self.repeat_count = self.repeat_count + 1 if is_repeat else 0
        self.is_duplicate = is_repeat and time == self._time
        self._thumbnail, self._time = gray_thumbnail, math.nan if time is None else time


def create_gray_thumbnail(image: np.ndarray) -> np.ndarray:
    """Return the BGR `image` in gray at a quarter of its size, which averages out sensor noise."""
    thumbnail = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    for _ in range(2):  # OpenCV has a fast path for a factor of 2, but not of 4
        thumbnail = cv2.resize(thumbnail, None, fx=0.5, fy=0.5)
    return thumbnail


def detect_exposure_failure(gray_thumbnail: np.ndarray) -> BlindReason | None:
    """Return BLACK or WASHED_OUT if `gray_thumbnail` is unusable, otherwise None.

    Uses the 2nd and 98th intensity percentiles, so that text overlays and hot pixels are ignored.
    """
    cumulative_counts = cv2.calcHist([gray_thumbnail], [0], None, [256], [0, 256]).cumsum()
    pixel_count = gray_thumbnail.size
    low, high = cumulative_counts.searchsorted((pixel_count / 50, 49 * pixel_count / 50)).tolist()
    if high < MAX_BLACK_LEVEL or (high < MAX_DIM_LEVEL and high - low < MIN_DIM_CONTRAST):
        return BlindReason.BLACK
    return BlindReason.WASHED_OUT if low > MIN_WHITE_LEVEL else None
