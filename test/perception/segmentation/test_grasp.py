import math

import cv2
import numpy as np
import pytest
from helpers.support import draw_ellipse, make_animal
from hypothesis import given
from hypothesis import strategies as st


@given(st.integers(-89, 89), st.sampled_from([1, 3]))
def test_compute_grasp_closes_across_ellipse(degrees, scale):
    mask = draw_ellipse((200, 150), (60, 15), degrees)
    grasp = make_animal(mask, image_size=(640 * scale, 480 * scale)).grasp
    assert abs(math.cos(grasp.angle - math.radians(degrees))) < 0.1
    assert grasp.opening == pytest.approx(31 * scale, abs=3 * scale)


def test_compute_grasp_stays_on_curled_body():
    mask = cv2.ellipse(np.zeros((200, 200), np.uint8), (100, 100), (50, 50), 0, 30, 330, 1, 16)
    animal = make_animal(mask)
    assert not mask[round(animal.centroid[1]), round(animal.centroid[0])]
    x, y = animal.grasp.point
    assert math.hypot(x - 100, y - 100) == pytest.approx(50, abs=3)
    assert abs(math.cos(animal.grasp.angle - math.atan2(y - 100, x - 100))) > 0.95
