import math

import pytest
from helpers.support import draw_ellipse, make_animal
from hypothesis import given
from hypothesis import strategies as st


@given(st.integers(-89, 89), st.sampled_from([1, 3]))
def test_measure_animal_returns_ellipse_geometry_in_source_pixels(degrees, scale):
    mask = draw_ellipse((200, 150), (60, 15), degrees)
    animal = make_animal(mask, image_size=(640 * scale, 480 * scale))
    expected_centroid = (200.5 * scale - 0.5, 150.5 * scale - 0.5)
    assert animal.centroid == pytest.approx(expected_centroid, abs=0.3 * scale)
    assert math.degrees(animal.angle) == pytest.approx(degrees, abs=1)  # clockwise on screen
    assert (animal.length, animal.width) == pytest.approx((121 * scale, 31 * scale), abs=2 * scale)
    assert animal.area == pytest.approx(mask.astype(bool).sum() * scale**2)
