"""Resizing of a frame of any size and aspect ratio to the network's input."""

from functools import lru_cache

import cv2
import numpy as np

Size = tuple[int, int]  # width, height

MAX_STRETCH = 1.45  # training covers this aspect ratio change; it lets 16:9 fill a 4:3 input
SIZE_MULTIPLE = 8  # a multiple of every network's output stride, so padding crops off exactly


def compute_resized_size(image_size: Size, input_size: Size) -> Size:
    """Return the size of the top-left region of the network's input that the image fills."""
    stretch = (image_size[0] / image_size[1]) / (input_size[0] / input_size[1])
    width = input_size[0] * min(1.0, stretch * MAX_STRETCH)
    height = input_size[1] * min(1.0, MAX_STRETCH / stretch)
    return (
        SIZE_MULTIPLE * max(1, round(width / SIZE_MULTIPLE)),
        SIZE_MULTIPLE * max(1, round(height / SIZE_MULTIPLE)),
    )


def resize_image(pixels: np.ndarray, size: Size) -> np.ndarray:
    """Resize with little aliasing, several times faster than INTER_AREA at a non-integer ratio."""
    if intermediate_size := compute_intermediate_size(get_size(pixels), size):
        pixels = cv2.resize(pixels, intermediate_size)
    return cv2.resize(pixels, size)


def compute_intermediate_size(image_size: Size, size: Size) -> Size | None:
    """Return the size of the first of `resize_image`'s two steps, or None if it takes one."""
    return (2 * size[0], 2 * size[1]) if image_size[0] > 2.5 * size[0] else None


def pad_image(resized_image: np.ndarray, input_size: Size) -> np.ndarray:
    """Pad the right and bottom with the mean colour, which the network normalizes to zero."""
    if get_size(resized_image) == input_size:
        return resized_image
    right, bottom = input_size[0] - resized_image.shape[1], input_size[1] - resized_image.shape[0]
    mean_color = cv2.mean(resized_image)
    return cv2.copyMakeBorder(
        resized_image, 0, bottom, 0, right, cv2.BORDER_CONSTANT, value=mean_color
    )


def limit_area(size: Size, max_area: float) -> Size:
    """Return `size`, scaled down proportionally if it has more than `max_area` pixels."""
    scale = min(1.0, (max_area / (size[0] * size[1])) ** 0.5)
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def resize_labels(labels: np.ndarray, size: Size) -> np.ndarray:
    """Resize by nearest neighbour, with pixel centres aligned."""
    if get_size(labels) == size:
        return labels
    rows, columns = _compute_nearest_indices(get_size(labels), size)
    # Transposing and copying whole rows is five times faster than OpenCV's per-pixel loop.
    if size[1] < len(labels):
        return _take_columns(labels.take(rows, axis=0), columns)
    return _take_columns(labels, columns).take(rows, axis=0)


def _take_columns(labels: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return cv2.transpose(cv2.transpose(labels).take(columns, axis=0))


@lru_cache(maxsize=32)
def _compute_nearest_indices(from_size: Size, to_size: Size) -> tuple[np.ndarray, np.ndarray]:
    """Return the source index of each row, and of each column, of the resized image."""
    columns, rows = (
        cv2.resize(
            np.arange(from_count, dtype=np.int32)[None],
            (to_count, 1),
            interpolation=cv2.INTER_NEAREST_EXACT,
        )[0].astype(np.intp)
        for from_count, to_count in zip(from_size, to_size, strict=True)
    )
    if to_size[1] >= 2 * from_size[1]:  # released masks break ties this way, unlike OpenCV
        rows = (2 * np.arange(to_size[1]) + 1) * from_size[1] // (2 * to_size[1])
    return rows, columns


def rescale_points(points: np.ndarray, from_size: Size, to_size: Size) -> np.ndarray:
    """Convert (x, y) pixel coordinates between two sizes of the same image."""
    return (points + 0.5) * (to_size[0] / from_size[0], to_size[1] / from_size[1]) - 0.5


def get_size(pixels: np.ndarray) -> Size:
    return pixels.shape[1], pixels.shape[0]
