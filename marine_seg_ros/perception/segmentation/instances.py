"""Grouping the foreground cells of the network's output grid into instances."""

import cv2
import numpy as np

MIN_PEAK_HEAT = 0.2  # a lower value finds more faint animals in a crowd, and splits more long ones
PEAK_WINDOW = np.ones((5, 5), np.uint8)
MAX_SADDLE_RATIO = 0.65  # of the lower peak: the heat between two animals falls at least to this
MAX_VOTE_DISTANCE = 2.0  # cells: a vote this near a peak joins it, even across an occlusion
MAX_PEAKS = 500
_CELLS_PER_BATCH = 768
_IS_EARLIER = np.tri(MAX_PEAKS, k=-1, dtype=bool)  # [i, j]: j < i


def label_components(
    cells: np.ndarray, class_ids: np.ndarray, class_grid: np.ndarray
) -> np.ndarray:
    """Return an id from 1 for each of `cells`, shared within a connected region of one class.

    Args:
        cells: Flat indices of the non-zero cells of `class_grid`.
        class_ids: The values of `class_grid` at `cells`.
    """
    component_ids, component_count = np.zeros(len(cells), np.int32), 0
    for class_id in np.bincount(class_ids).nonzero()[0].tolist():
        count, components = cv2.connectedComponents((class_grid == class_id).view(np.uint8))
        np.copyto(
            component_ids, components.take(cells) + component_count, where=class_ids == class_id
        )
        component_count += count - 1
    return component_ids


def split_at_centres(
    cells: np.ndarray,
    class_ids: np.ndarray,
    component_ids: np.ndarray,
    centres: np.ndarray,
    offsets: np.ndarray,
) -> np.ndarray:
    """Return an instance id for each of `cells`. The ids are not consecutive.

    Each cell votes for its animal's centre, and joins the nearest peak of `centres` that is in its
    component or within MAX_VOTE_DISTANCE of the vote. Cells with no such peak keep their component.

    Args:
        cells: Ascending flat indices of the foreground cells.
        centres: Shape (rows, columns), centre probabilities.
        offsets: Shape (2, rows, columns), x and y from each cell to its animal's centre.
    """
    heat = centres.take(cells)
    peaks = _find_peaks(cells, heat, centres.shape)
    if not len(peaks):
        return component_ids
    coordinates = np.array(np.divmod(cells, centres.shape[1]), np.int32)  # row, column
    votes = coordinates.astype(np.float32) + offsets.reshape(2, -1).take(cells, axis=1)[::-1]
    # A peak is located at its own cell's vote, so two peaks on one animal coincide. `take` keeps
    # C order; on `votes[:, peaks]`, broadcasting is several times slower.
    is_duplicate = _find_duplicate_peaks(
        coordinates.take(peaks, axis=1), votes.take(peaks, axis=1), class_ids[peaks], centres
    )
    peaks = peaks[~is_duplicate]
    first_peak_id, instance_ids = component_ids.max() + 1, component_ids.copy()
    for start in range(0, len(cells), _CELLS_PER_BATCH):
        batch, peak_ranks = slice(start, start + _CELLS_PER_BATCH), np.arange(len(peaks))
        if len(cells) > _CELLS_PER_BATCH:
            peak_ranks = _find_reachable_peaks(peaks, batch, votes[0], component_ids)
        if not len(batch_peaks := peaks[peak_ranks]):
            continue
        distances = _compute_squared_distances(votes.take(batch_peaks, axis=1), votes[:, batch])
        is_allowed = distances < MAX_VOTE_DISTANCE**2
        is_allowed &= class_ids[batch_peaks][:, None] == class_ids[batch]
        is_allowed |= component_ids[batch_peaks][:, None] == component_ids[batch]
        distances[~is_allowed] = np.inf
        nearest_ids = (first_peak_id + peak_ranks)[distances.argmin(axis=0)]
        np.copyto(instance_ids[batch], nearest_ids, where=is_allowed.any(axis=0))
    return instance_ids


def _find_reachable_peaks(
    peaks: np.ndarray, batch: slice, vote_rows: np.ndarray, component_ids: np.ndarray
) -> np.ndarray:
    """Return the indices into `peaks` of those that a cell of `batch` may join.

    Consecutive cells form a band of rows, which reaches only a few of a crowd's peaks.
    """
    peak_rows, batch_rows = vote_rows[peaks], vote_rows[batch]
    is_in_band = peak_rows >= batch_rows.min() - MAX_VOTE_DISTANCE
    is_in_band &= peak_rows <= batch_rows.max() + MAX_VOTE_DISTANCE
    is_in_batch = np.bincount(component_ids[batch], minlength=component_ids.max() + 1) > 0
    return (is_in_band | is_in_batch[component_ids[peaks]]).nonzero()[0]


def _find_peaks(cells: np.ndarray, heat: np.ndarray, grid_shape: tuple[int, ...]) -> np.ndarray:
    """Return the indices into `cells` of the local maxima of `heat`, highest first."""
    foreground_heat = np.zeros(grid_shape, heat.dtype)
    foreground_heat.put(cells, heat)
    local_maximum = cv2.dilate(foreground_heat, PEAK_WINDOW).take(cells)
    peaks = ((heat >= local_maximum) & (heat > MIN_PEAK_HEAT)).nonzero()[0]
    return peaks[(-heat[peaks]).argsort(kind="stable")[:MAX_PEAKS]]


def _find_duplicate_peaks(
    coordinates: np.ndarray, votes: np.ndarray, class_ids: np.ndarray, centres: np.ndarray
) -> np.ndarray:
    """Return whether each peak is on the same animal as an earlier, and so higher, one.

    Two peaks of a class are on one animal if their votes are close, or if no saddle separates them,
    as on the broad maximum of an animal at close range. The heat between them is sampled at the
    midpoint first, which eliminates most pairs, and then at the two quarter points.

    Args:
        coordinates: Shape (2, peak_count), int32 rows and columns.
        votes: Shape (2, peak_count), in the same units.
    """
    peak_count, width = len(class_ids), centres.shape[1]
    max_saddle = MAX_SADDLE_RATIO * centres[coordinates[0], coordinates[1]]
    is_close = _compute_squared_distances(votes, votes) < MAX_VOTE_DISTANCE**2
    rows, columns = ((coordinates + 1)[:, :, None] + coordinates[:, None]) >> 1
    is_pair = is_close | (centres.take(rows * width + columns) > max_saddle[:, None])
    is_pair &= (class_ids[:, None] == class_ids) & _IS_EARLIER[:peak_count, :peak_count]
    pairs = np.array(np.divmod(is_pair.ravel().nonzero()[0], peak_count))
    is_duplicate = np.zeros(peak_count, bool)
    if pairs.size:
        (lower, higher), ends = pairs, coordinates.take(pairs, axis=1)  # coordinate, end, pair
        rows, columns = (3 * ends + ends[:, ::-1] + 2) >> 2
        has_no_saddle = np.minimum(*centres.take(rows * width + columns)) > max_saddle[lower]
        is_duplicate[lower[is_close[lower, higher] | has_no_saddle]] = True
    return is_duplicate


def _compute_squared_distances(points: np.ndarray, other_points: np.ndarray) -> np.ndarray:
    """Return shape (n, m), for points of shapes (2, n) and (2, m)."""
    differences = points[:, :, None] - other_points[:, None]
    differences *= differences
    return differences[0] + differences[1]
