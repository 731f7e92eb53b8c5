from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers.sensors import make_header

from marine_seg_ros.errors import FrameDecodeError, UserError
from marine_seg_ros.perception.ignore_mask import join_ignore_masks, read_ignore_mask
from marine_seg_ros.rosbag.typestore import BAG_MESSAGES

RIGHT_HALF = np.uint8([[0, 0, 1, 1]] * 4)
ONES = np.ones_like(RIGHT_HALF)


def write_mask(directory, pixels):
    cv2.imwrite(str(directory / "mask.png"), pixels)
    return str(directory / "mask.png")


@pytest.mark.parametrize(
    "pixels",
    [
        RIGHT_HALF,
        RIGHT_HALF * 255,
        RIGHT_HALF.astype(np.uint16) * 65535,
        np.dstack([ONES, ONES, ONES, RIGHT_HALF]) * 255,  # white, partly transparent
        np.dstack([RIGHT_HALF, RIGHT_HALF, RIGHT_HALF, ONES]) * 255,
    ],
)
def test_read_ignore_mask_selects_opaque_white(tmp_path, pixels):
    assert np.array_equal(read_ignore_mask(write_mask(tmp_path, pixels)), RIGHT_HALF)


@pytest.mark.parametrize(
    ("pixels", "cause"),
    [(ONES, "hides everything"), (np.dstack([0 * ONES] * 3 + [255 * RIGHT_HALF]), "transparent")],
)
def test_read_ignore_mask_rejects_ambiguous_file(tmp_path, pixels, cause):
    with pytest.raises(UserError, match=cause):
        read_ignore_mask(write_mask(tmp_path, pixels))


def test_join_ignore_masks_takes_union_at_any_resolution():
    message = BAG_MESSAGES.make_image(make_header(), np.uint8([[0, 0], [7, 7]]))
    assert np.array_equal(join_ignore_masks(RIGHT_HALF, message, (4, 4)), RIGHT_HALF | RIGHT_HALF.T)
    with pytest.raises(FrameDecodeError, match=r"camera/ignore_mask.*mono8"):
        join_ignore_masks(None, replace(message, encoding="bgr8"), (4, 4))
