"""The bounding box, centroid and axes of every instance of an image, in one vectorised pass.

Sums are taken over horizontal runs of equal ids, so the cost follows the outlines' length and
not the instances' area or count.
"""

from typing import NamedTuple

import numpy as np


class InstanceShape(NamedTuple):
    """In pixels of the instance image."""

    left: int
    top: int
    right: int  # inclusive
    bottom: int  # inclusive
    area: float
    center_x: float  # the centroid, from (left - 1, top - 1)
    center_y: float
    angle: float  # of the principal axis, in [-pi/2, pi/2]
    axial_extent: float  # along that axis
    transverse_extent: float


def measure_shapes(instances: np.ndarray) -> dict[int, InstanceShape]:
    """Return the shape of each non-zero id of `instances`, which has shape (height, width)."""
    run_ids, run_rows, run_columns = _find_runs(instances)
    if not len(run_ids):
        return {}
    run_counts = np.bincount(run_ids)
    instance_ids = run_counts.nonzero()[0]
    run_counts = run_counts[instance_ids]
    ends = run_counts.cumsum()
    starts = ends - run_counts
    left, top = np.minimum.reduceat(run_columns[0], starts), run_rows[starts]
    right, bottom = np.maximum.reduceat(run_columns[1], starts), run_rows[ends - 1]

    # Coordinates within each instance's own crop keep the second moments small, and so precise.
    x, y = run_columns - (left - 1.0).repeat(run_counts), run_rows - (top - 1.0).repeat(run_counts)
    length, middle = x[1] - x[0] + 1, (x[0] + x[1]) / 2
    sum_x, sum_y = length * middle, length * y
    sum_xx = sum_x * middle + length * (length * length - 1) / 12
    run_moments = np.array([length, sum_x, sum_y, sum_xx, sum_x * y, sum_y * y])
    area, m10, m01, m20, m11, m02 = np.add.reduceat(run_moments, starts, axis=1)
    inverse_area = 1 / area
    center_x, center_y = m10 * inverse_area, m01 * inverse_area
    mu20, mu11, mu02 = m20 - m10 * center_x, m11 - m10 * center_y, m02 - m01 * center_y
    angle = 0.5 * np.arctan2(2 * mu11, mu20 - mu02)

    # A linear function of position has its extremes at the ends of runs.
    cos, sin = np.cos(angle).repeat(run_counts), np.sin(angle).repeat(run_counts)
    projections = np.array([cos * x + sin * y, cos * y - sin * x])  # axis, run end, run
    highest = np.maximum.reduceat(np.maximum(projections[:, 0], projections[:, 1]), starts, axis=1)
    lowest = np.minimum.reduceat(np.minimum(projections[:, 0], projections[:, 1]), starts, axis=1)
    fields = left, top, right, bottom, area, center_x, center_y, angle, *(highest - lowest + 1)
    shapes = map(InstanceShape, *(field.tolist() for field in fields))
    return dict(zip(instance_ids.tolist(), shapes, strict=True))


def _find_runs(instances: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each run's id, row, and (first, last) column, ordered by id and then by position."""
    ids, width = instances.ravel(), instances.shape[1]
    is_boundary = np.empty(len(ids) + 1, bool)
    np.not_equal(ids[1:], ids[:-1], out=is_boundary[1:-1])
    is_boundary[::width] = True
    boundaries = is_boundary.nonzero()[0]
    run_ids = ids[boundaries[:-1]]
    order = run_ids.argsort(kind="stable")[len(run_ids) - np.count_nonzero(run_ids) :]
    first, last = boundaries[order], boundaries[order + 1] - 1
    rows = first // width
    return run_ids[order], rows, np.array([first, last]) - rows * width
