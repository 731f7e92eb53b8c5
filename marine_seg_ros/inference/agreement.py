"""Comparison of output maps with those of a reference runtime."""

import numpy as np

from marine_seg_ros.perception.segmentation.output_maps import CLASS_ID, MARGIN, OFFSETS

MIN_AGREEMENT = 0.995
TIE_MARGIN = 0.05  # logits; within this distance of the decision boundary either class is correct
MIN_REFERENCE_DEVIATION = 0.02  # keeps the relative error of a constant map finite


def compute_agreement(maps: np.ndarray, reference: np.ndarray) -> float:
    """Return the fraction of cells with the same class, or 0 if `maps` is invalid."""
    if maps.shape != reference.shape or not np.isfinite(maps).all():
        return 0.0
    class_ids, reference_ids = (
        output[CLASS_ID] * (output[MARGIN] > 0) for output in (maps, reference)
    )
    is_tied = (np.abs(maps[MARGIN]) < TIE_MARGIN) & (np.abs(reference[MARGIN]) < TIE_MARGIN)
    return float(((class_ids == reference_ids) | is_tied).mean())


def compute_relative_errors(maps: np.ndarray, reference: np.ndarray) -> dict[int, float]:
    """Return the RMS error of each continuous channel, over the reference's standard deviation.

    Offsets are trained and used only on animals, so they are compared only there.
    """
    is_foreground = reference[MARGIN] > 0
    errors = {}
    for channel in range(MARGIN, len(reference)):
        cells = is_foreground if channel >= OFFSETS.start and is_foreground.any() else ...
        values, expected_values = maps[channel][cells], reference[channel][cells]
        deviation = max(expected_values.std(), MIN_REFERENCE_DEVIATION)
        errors[channel] = float(np.sqrt(np.square(values - expected_values).mean()) / deviation)
    return errors
