"""Training targets for the centre heatmap and the offsets."""

import numpy as np

INSTANCE_STRIDE = 4
SIGMA_RATIO = 0.55  # of the standard deviation of the instance's own cells
MIN_VARIANCE = 0.8  # cells squared; the grid can't represent a narrower Gaussian


def create_instance_targets(instances: np.ndarray) -> np.ndarray:
    """Return shape (4, rows, columns), at INSTANCE_STRIDE; background cells are 0.

    The channels are the centre heatmap, the x and y offsets to the centroid in cells, and the
    reciprocal of the instance's cell count.
    """
    first = INSTANCE_STRIDE // 2
    grid = instances[first::INSTANCE_STRIDE, first::INSTANCE_STRIDE]
    targets = np.zeros((4, *grid.shape), np.float32)
    rows, columns = np.nonzero(grid)
    _, indices, cell_counts = np.unique(
        grid[rows, columns], return_inverse=True, return_counts=True
    )

    def compute_instance_means(values: np.ndarray) -> np.ndarray:
        return (np.bincount(indices, values) / cell_counts)[indices]

    x, y = compute_instance_means(columns) - columns, compute_instance_means(rows) - rows
    xx, xy, yy = (SIGMA_RATIO**2 * compute_instance_means(p) for p in (x * x, x * y, y * y))
    xx, yy = xx + MIN_VARIANCE, yy + MIN_VARIANCE
    heat = np.exp(-0.5 * (yy * x * x - 2 * xy * x * y + xx * y * y) / (xx * yy - xy * xy))
    # A curled animal's centroid is outside its body, and its peak must still be 1.
    peaks = np.full(len(cell_counts), 1e-9)
    np.maximum.at(peaks, indices, heat)
    targets[:, rows, columns] = heat / peaks[indices], x, y, 1 / cell_counts[indices]
    return targets
