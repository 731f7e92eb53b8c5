"""Matching tracks to the landmarks of earlier visits."""

from collections.abc import Sequence

import numpy as np

from marine_seg_ros.perception.mapping.landmarks import Landmark
from marine_seg_ros.perception.mapping.odometry.drift import DriftEstimator
from marine_seg_ros.perception.mapping.visits.observations import Observations
from marine_seg_ros.utils import lazy_scipy

# Between two visits, the outline and the viewpoint differ.
REVISIT_SIGMA_RATIO = 0.12  # of the animal's length
LOG_LENGTH_SIGMA = 0.3
MAX_COST = 12.0  # a chi-square value
SEARCH_RADIUS_M = 1.0  # for a group of animals that all moved by one offset
MIN_GROUP_SIZE = 4
GROUP_PENALTY = 2 * MAX_COST


def match_landmarks(
    visits: Sequence[Landmark],
    landmarks: Sequence[Landmark],
    is_allowed: np.ndarray,
    is_unmatched: np.ndarray,
    drift: DriftEstimator,
) -> dict[int, int]:
    """Return visit index to landmark index for the unmatched visits, and correct `drift`.

    All the visits in view vote on the odometry's offset, so that a neighbour's position is not
    taken for drift.

    Args:
        visits: Each visit's own estimate, with the current offset removed.
        is_allowed: Shape (visit_count, landmark_count): the pairs that may be one animal.
        is_unmatched: For each visit, whether it has no landmark of an earlier visit yet.
    """
    visit_positions, visit_covariances, visit_lengths = _stack_fields(visits)
    positions, covariances, lengths = _stack_fields(landmarks)
    sigmas = drift.compute_relative_sigmas(landmarks)
    all_residuals = visit_positions[:, None] - positions
    is_near = (all_residuals**2).sum(axis=2) < (SEARCH_RADIUS_M + 3 * sigmas) ** 2
    rows, columns = np.nonzero(is_allowed & is_near)
    if not is_unmatched[rows].any():
        return {}
    residuals, sigmas = all_residuals[rows, columns], sigmas[columns]
    body_variances = (REVISIT_SIGMA_RATIO * np.maximum(visit_lengths[rows], lengths[columns])) ** 2
    pair_covariances = visit_covariances[rows] + covariances[columns]
    pair_covariances += body_variances[:, None, None] * np.eye(3)
    variances = (pair_covariances[:, 0, 0] + pair_covariances[:, 1, 1]) / 2
    pair_covariances[:, 2, 2] += sigmas**2
    size_costs = np.minimum(
        np.log(visit_lengths[rows] / lengths[columns]) ** 2 / LOG_LENGTH_SIGMA**2, 4
    )

    # Hypothesis 0 is no further offset. Each other one is that a pair is one animal.
    seeds = np.flatnonzero(is_unmatched[rows])
    offsets = np.concatenate([np.zeros((1, 3)), residuals[seeds] * (1, 1, 0)])
    errors = residuals[:, None] - offsets
    costs = ((errors @ np.linalg.inv(pair_covariances)) * errors).sum(axis=2) + size_costs[:, None]
    first_pairs = np.flatnonzero(np.diff(rows, prepend=-1))
    supports = np.maximum.reduceat(np.maximum(MAX_COST - costs, 0), first_pairs)
    inlier_counts = np.count_nonzero(supports > MAX_COST / 2, axis=0)
    penalties = np.zeros(len(offsets))
    penalties[1:] = (offsets[1:] ** 2).sum(axis=1) / (sigmas[seeds] ** 2 + variances[seeds])
    penalties[1:] += 2 * np.log1p(sigmas[seeds] ** 2 / variances[seeds]) + 1
    is_group = inlier_counts >= max(MIN_GROUP_SIZE, len(visits) / 2, 2 * inlier_counts[0])
    is_group &= penalties > GROUP_PENALTY
    best = int((supports.sum(axis=0) - np.where(is_group, GROUP_PENALTY, penalties)).argmax())

    table = np.full(is_allowed.shape, MAX_COST)
    table[rows, columns] = costs[:, best]
    matches = {row: column for row, column in _assign_pairs(table).items() if is_unmatched[row]}
    if is_group[best]:
        drift.add_jump(float(np.linalg.norm(offsets[best])))
    initial_offset = drift.offset
    for pair, (row, column) in enumerate(zip(rows.tolist(), columns.tolist(), strict=True)):
        if matches.get(row) == column:
            residual = residuals[pair] - (drift.offset - initial_offset)
            drift.correct_offset(residual, float(variances[pair]), landmarks[column])
    return matches


def match_rays(
    observations: Observations,
    rows: list[int],
    is_partial: Sequence[bool],
    landmarks: Sequence[Landmark],
    is_allowed: np.ndarray,
    drift: DriftEstimator,
) -> dict[int, int]:
    """Return index in `rows` to landmark index, from single observations that need no range.

    This gives an animal its old id in its first frame. `match_landmarks` confirms or replaces it.
    """
    positions, covariances, lengths = _stack_fields(landmarks)
    sigmas = drift.compute_relative_sigmas(landmarks)
    offsets = positions + drift.offset - observations.origins[rows, None]
    along = (offsets * observations.directions[rows, None]).sum(axis=2)
    ratios = np.where(is_partial, 2 * REVISIT_SIGMA_RATIO, REVISIT_SIGMA_RATIO)[:, None]
    variances = (ratios * lengths) ** 2 + np.trace(covariances, axis1=1, axis2=2) / 3
    variances += np.minimum(sigmas, lengths / 4) ** 2
    costs = ((offsets**2).sum(axis=2) - along**2) / variances
    range_errors = (along - observations.distances[rows, None]) ** 2
    costs += np.nan_to_num(range_errors / (observations.distance_variances[rows, None] + variances))
    return _assign_pairs(np.where(is_allowed & (along > 0), 1.5 * costs, MAX_COST))


def _assign_pairs(costs: np.ndarray) -> dict[int, int]:
    pairs = zip(*lazy_scipy.linear_sum_assignment(np.fmin(costs, MAX_COST)), strict=True)
    return {int(row): int(column) for row, column in pairs if costs[row, column] < MAX_COST}


def _stack_fields(landmarks: Sequence[Landmark]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return (
        np.array([landmark.position for landmark in landmarks]),
        np.array([landmark.covariance for landmark in landmarks]),
        np.array([landmark.size[0] for landmark in landmarks]),
    )
