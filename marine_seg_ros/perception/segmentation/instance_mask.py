"""One animal's binary mask, stored as a crop of the working-resolution image."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from marine_seg_ros.perception.resizing import Size, get_size

Point = tuple[float, float]  # x, y


@dataclass(frozen=True)
class InstanceMask:
    """A crop of the working image, which covers the source image at a lower resolution."""

    window: np.ndarray  # the instance ids within the animal's bounding box
    instance_id: int
    origin: tuple[int, int]  # x, y of pixels[0, 0] in the working image
    working_size: Size
    image_size: Size

    @classmethod
    def from_full_mask(cls, mask: np.ndarray, image_size: Size | None = None) -> "InstanceMask":
        """Crop a mask that covers the whole working image, and is non-zero on the animal."""
        is_foreground, working_size = (mask != 0).view(np.uint8), get_size(mask)
        x, y, width, height = cv2.boundingRect(is_foreground)
        window = is_foreground[y : y + height, x : x + width].copy()
        return cls(window, 1, (x - 1, y - 1), working_size, image_size or working_size)

    @cached_property
    def pixels(self) -> np.ndarray:
        """uint8 (height, width): 1 on the animal, with a one-pixel border of zeros."""
        height, width = self.window.shape
        pixels = np.zeros((height + 2, width + 2), np.uint8)
        pixels[1:-1, 1:-1] = self.window == self.instance_id
        return pixels

    def to_image_coordinates(self, x: float, y: float) -> Point:
        """Convert a position in `pixels` to source image pixels."""
        return (
            (self.origin[0] + x + 0.5) * self.image_size[0] / self.working_size[0] - 0.5,
            (self.origin[1] + y + 0.5) * self.image_size[1] / self.working_size[1] - 0.5,
        )

    def from_image_coordinates(self, x: float, y: float) -> Point:
        """Convert a position in source image pixels to one in `pixels`."""
        return (
            (x + 0.5) * self.working_size[0] / self.image_size[0] - 0.5 - self.origin[0],
            (y + 0.5) * self.working_size[1] / self.image_size[1] - 0.5 - self.origin[1],
        )

    @property
    def scale(self) -> float:
        """Source pixels per working pixel."""
        (width, height), (working_width, working_height) = self.image_size, self.working_size
        return math.sqrt(width * height / (working_width * working_height))

    @cached_property
    def points(self) -> np.ndarray:
        """Shape (pixel_count, 2): x and y of each foreground pixel in the working image."""
        return cv2.findNonZero(self.pixels).reshape(-1, 2) + self.origin

    @property
    def first_point(self) -> tuple[int, int]:
        """`points[0]`, without computing the other points."""
        column = int((self.window[0] == self.instance_id).argmax())
        return self.origin[0] + 1 + column, self.origin[1] + 1

    @property
    def is_truncated(self) -> bool:
        """Whether the mask touches the image border."""
        (left, top), (height, width) = self.origin, self.window.shape
        right, bottom = left + width + 1, top + height + 1
        return min(left, top) < 0 or right >= self.working_size[0] or bottom >= self.working_size[1]
