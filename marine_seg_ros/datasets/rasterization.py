"""Rasterization of vector shapes and run-length encodings. Pillow draws them as LabelMe does."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw

from marine_seg_ros.datasets.ground_truth import Region
from marine_seg_ros.perception.resizing import Size

MAX_COORDINATE = 1e6


class Shape(NamedTuple):
    shape_type: str  # "circle", "rectangle" or "mask"; any other is drawn as a polygon
    points: ArrayLike
    bitmap: Image.Image | None = None  # of a mask, whose origin is the first point


def rasterize_shapes(class_name: str, shapes: Iterable[Shape], size: Size) -> Region:
    """Return the union of `shapes`. Only their bounding box is drawn, which is faster at 4K."""
    outlines = [(shape, _get_outline_points(shape)) for shape in shapes]
    all_points = np.vstack([points for _, points in outlines])
    origin = np.clip(np.floor(all_points.min(axis=0)), 0, size).astype(int)
    end = np.clip(all_points.max(axis=0) + 2, origin, size).astype(int)
    image = Image.new("L", (int(end[0] - origin[0]), int(end[1] - origin[1])))
    drawer = ImageDraw.Draw(image)
    draw_functions = {"circle": drawer.ellipse, "rectangle": drawer.rectangle}
    for shape, points in outlines:
        coordinates = (points - origin).ravel().tolist()
        if shape.bitmap:
            image.paste(1, (int(coordinates[0]), int(coordinates[1])), shape.bitmap)
        else:
            draw_shape = draw_functions.get(shape.shape_type, drawer.polygon)
            draw_shape(coordinates, fill=1, outline=1)  # type: ignore[operator]
    return Region(class_name, np.asarray(image), (int(origin[0]), int(origin[1])))


def decode_run_lengths(run_lengths: Sequence[int], pixel_count: int) -> np.ndarray:
    """Return a flat boolean array from alternating run lengths, of which the first is False."""
    if sum(run_lengths) != pixel_count:
        raise ValueError(f"a mask's run lengths sum to {sum(run_lengths)}; expected {pixel_count}")
    return np.repeat(np.arange(len(run_lengths)) % 2 == 1, run_lengths)


def require_size(label_size: Size, image_size: Size) -> None:
    if label_size != image_size:
        raise ValueError(
            f"the label is for an image of {label_size[0]}x{label_size[1]}, but the image is "
            f"{image_size[0]}x{image_size[1]} after EXIF orientation"
        )


def require_declared_size(
    width: str | float | None, height: str | float | None, size: Size
) -> None:
    """Like `require_size`, for optional fields. Tools write 0 if they could not read the image."""
    label_size = round(float(width or 0)), round(float(height or 0))
    if all(label_size):
        require_size(label_size, size)


def _get_outline_points(shape: Shape) -> np.ndarray:
    """Return a polygon's vertices, or the top-left and bottom-right corners of any other shape."""
    points = np.array(shape.points, float).reshape(-1, 2)
    if not (np.abs(points) < MAX_COORDINATE).all():
        raise ValueError(
            f"a {shape.shape_type} has a coordinate that is NaN or beyond {MAX_COORDINATE:,.0f}"
        )
    if shape.bitmap:
        return np.array([points[0], points[0] + shape.bitmap.size])
    if shape.shape_type == "circle":
        radius = math.dist(*points)
        return np.array([points[0] - radius, points[0] + radius])
    if shape.shape_type == "rectangle":
        return np.array([points.min(axis=0), points.max(axis=0)])
    if len(points) < 3:
        raise ValueError(f"a {shape.shape_type} has {len(points)} points; expected at least 3")
    return points
