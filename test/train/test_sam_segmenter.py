import cv2
import numpy as np
import pytest

from marine_seg_train.sam_segmenter import upsample_mask_in_box


@pytest.mark.parametrize("box", [(30.5, 20, 100, 60), (-20, -20, 400, 400)])
def test_upsample_mask_in_box_matches_full_resize(box):
    logits = np.random.default_rng(0).normal(size=(16, 16)).astype(np.float32)
    mask, (x, y) = upsample_mask_in_box(logits, box, (200, 120))
    expected = cv2.resize(logits, (200, 120))[y : y + len(mask), x : x + mask.shape[1]] > 0
    assert mask.size >= 100 * 60 and (mask == expected).mean() > 0.98


def test_upsample_mask_in_box_is_empty_outside_image():
    assert not upsample_mask_in_box(np.ones((4, 4), np.float32), (50, 0, 5, 5), (20, 20))[0].size
