"""Network output with a known number of animals, whatever the weights."""

import numpy as np
from numpy.typing import ArrayLike

CROWD_COLUMNS, CROWD_ROWS = 17, 12


def make_disc_maps(
    centres: ArrayLike, radius: float, grid_shape: tuple[int, int] = (40, 52)
) -> np.ndarray:
    """Return maps with a disc of class 2 and `radius` cells at each (x, y) of `centres`."""
    offsets = np.array(centres, float)[:, :, None, None] - np.indices(grid_shape)[::-1]
    distances = np.hypot(offsets[:, 0], offsets[:, 1])
    nearest_offsets = np.take_along_axis(offsets, distances.argmin(0)[None, None], 0)[0]
    distance = distances.min(0)
    heat = np.exp(-((2.5 * distance / radius) ** 2))
    return np.array(
        [np.full_like(heat, 2), 4 * (radius - distance), heat, *nearest_offsets], np.float32
    )


def make_crowd_maps(grid_shape: tuple[int, int]) -> np.ndarray:
    """Return maps of 204 separate discs on a jittered lattice, which cover 40% of the grid."""
    spacing = np.divide(grid_shape[::-1], (CROWD_COLUMNS, CROWD_ROWS))
    lattice = np.indices((CROWD_COLUMNS, CROWD_ROWS)).reshape(2, -1).T + 0.5
    jitter = np.random.default_rng(0).uniform(-0.05, 0.05, lattice.shape)
    return make_disc_maps((lattice + jitter) * spacing - 0.5, 0.37 * spacing.min(), grid_shape)
