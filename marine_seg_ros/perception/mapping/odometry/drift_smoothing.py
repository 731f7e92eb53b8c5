"""The odometry's drift along the whole path, by least squares over every revisit.

The filter in drift.py corrects the drift only where animals are seen again. This also corrects the
stretches before and between them. Positions on the path are values of `total_sigma`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

KNOT_COUNT = 64
RATE_CORRELATION_SIGMA_M = 0.5  # the drift's rate persists over a path with this expected drift
RANDOM_WALK_RATIO = 0.15  # of a segment's expected drift: the part that its neighbours do not share
OUTLIER_SIGMAS = 2.0


class Revisit(NamedTuple):
    first_drift: float
    second_drift: float
    x: float  # the drift between the two visits, in metres
    y: float
    variance: float


def smooth_drift(
    revisits: Sequence[Revisit],
    jumps: Sequence[tuple[float, float]],
    total_sigma: float,
    query_drifts: np.ndarray,
) -> np.ndarray:
    """Return the offset (count, 3) at each of `query_drifts`. It is zero at the start.

    `jumps` are the intervals of `total_sigma` that a discontinuity added, and not travel.
    """
    offsets = np.zeros((len(query_drifts), 3))
    if not revisits or not total_sigma:
        return offsets
    largest_jumps = np.reshape(sorted(jumps, key=lambda j: j[0] - j[1])[:KNOT_COUNT], (-1, 2))

    def is_within_jump(drifts: np.ndarray) -> np.ndarray:
        return ((drifts > largest_jumps[:, :1]) & (drifts < largest_jumps[:, 1:])).any(axis=0)

    knots = np.linspace(0, total_sigma, KNOT_COUNT)
    knots = np.union1d(knots[~is_within_jump(knots)], largest_jumps)
    lengths, centers = np.diff(knots), (knots[1:] + knots[:-1]) / 2
    is_jump = is_within_jump(centers)
    # The unknowns are the segments' rates: metres of drift for each metre of expected drift.
    prior = np.exp(-np.abs(centers[:, None] - centers) / RATE_CORRELATION_SIGMA_M)
    prior *= np.outer(~is_jump, ~is_jump)
    prior += np.diag(
        np.where(is_jump, 1, RANDOM_WALK_RATIO**2 * total_sigma / KNOT_COUNT / lengths.clip(1e-6))
    )

    def integrate_rates(drifts: np.ndarray) -> np.ndarray:
        return np.clip(drifts[:, None] - knots[:-1], 0, lengths)

    table = np.array(revisits)
    design = integrate_rates(table[:, 1]) - integrate_rates(table[:, 0])
    weights, prior_information = 1 / table[:, 4], np.linalg.inv(prior)
    for _ in range(3):  # reweighted, so that a wrong match has little effect
        weighted = design.T * weights
        rates = np.linalg.solve(weighted @ design + prior_information, weighted @ table[:, 2:4])
        squared_errors = ((design @ rates - table[:, 2:4]) ** 2).sum(axis=1)
        weights = 1 / (table[:, 4] + squared_errors / OUTLIER_SIGMAS**2)
    offsets[:, :2] = integrate_rates(query_drifts) @ rates
    return offsets
