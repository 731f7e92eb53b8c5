import cv2
import numpy as np
import pytest
from helpers.tracking import crop_thumbnail
from hypothesis import given
from hypothesis import strategies as st

from marine_seg_ros.perception.tracking.camera_motion import estimate_motion, extract_texture


def draw_jaws(width):
    mask = np.zeros((90, 120), np.uint8)
    for x in (35, 85):
        cv2.line(mask, (x, 90), (x + (60 - x) // 3, 45), (1,), width)
    return mask


@pytest.mark.parametrize(("jaw_width", "is_masked"), [(8, False), (8, True), (26, True)])
@given(pan=st.integers(-20, 20))
def test_estimate_motion_ignores_gripper(pan, jaw_width, is_masked):
    jaws = draw_jaws(jaw_width)
    textures = [
        extract_texture(
            np.where(jaws, 0, 100 + crop_thumbnail(offset) // 3), 1 - jaws if is_masked else None
        )
        for offset in (0, pan)
    ]
    assert estimate_motion(*textures) @ (60, 45, 1) == pytest.approx((60 - pan, 45, 1), abs=0.4)


def test_estimate_motion_ignores_open_water():
    rng, textures = np.random.default_rng(0), []
    for pan in (0, 4):
        gray = crop_thumbnail(pan)
        gray[:60] = rng.normal(128, 1, (60, 120))
        textures.append(extract_texture(gray))
    assert estimate_motion(*textures) @ (60, 75, 1) == pytest.approx((56, 75, 1), abs=0.4)


@pytest.mark.parametrize("seabed", [1, 2, 3])
def test_estimate_motion_detects_scene_change_behind_gripper(seabed):
    jaws = draw_jaws(8)
    textures = [extract_texture(np.where(jaws, 0, crop_thumbnail(0, n))) for n in (0, seabed)]
    assert estimate_motion(*textures) is None
