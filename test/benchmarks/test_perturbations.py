import numpy as np
import pytest

from benchmarks.perturbations import iter_close_ups
from marine_seg_ros.datasets.ground_truth import create_ground_truth_from_mask
from marine_seg_ros.perception.decoding import Frame


@pytest.mark.parametrize(("by_area", "expected_side"), [(False, 40), (True, 60)])
def test_iter_close_ups_enlarges_image_and_labels_together(by_area, expected_side):
    mask = np.zeros((90, 120), np.uint8)
    mask[5:15, 100:110] = 2
    labelled_frame = Frame.of(np.dstack([100 * mask] * 3)), create_ground_truth_from_mask(mask)
    [(frame, ground_truth)] = iter_close_ups([labelled_frame], by_area)
    assert ground_truth.animals[0].box[2:] == pytest.approx((expected_side,) * 2, abs=1)
    assert np.mean((frame.pixels[..., 0] > 100) == (ground_truth.mask > 0)) > 0.98
