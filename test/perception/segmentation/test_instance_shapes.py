import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from marine_seg_ros.perception.segmentation.instance_shapes import measure_shapes


@given(st.integers(0, 999), st.integers(1, 30), st.integers(1, 30), st.integers(1, 8))
def test_measure_shapes_matches_opencv(seed, width, height, block_size):
    ids = np.array([0, 1, 2, 300], np.uint16)
    blocks = np.random.default_rng(seed).choice(ids, (height, width))
    instances = blocks.repeat(block_size, 0).repeat(block_size, 1)[:height, :width]
    shapes = measure_shapes(instances)
    assert set(shapes) == set(instances.ravel().tolist()) - {0}
    for instance_id, shape in shapes.items():
        mask = (instances == instance_id).astype(np.uint8)
        points, moments = np.argwhere(mask)[:, ::-1], cv2.moments(mask, True)
        assert shape[:5] == (*points.min(axis=0), *points.max(axis=0), len(points))
        centroid = shape.left - 1 + shape.center_x, shape.top - 1 + shape.center_y
        assert centroid == pytest.approx(points.mean(axis=0))
        doubled_axis = complex(moments["mu20"] - moments["mu02"], 2 * moments["mu11"])
        assert abs(doubled_axis) * np.exp(2j * shape.angle) == pytest.approx(doubled_axis, abs=1e-6)
        rotated = points @ (1, 1j) * np.exp(-1j * shape.angle)
        expected_extents = np.ptp(rotated.real) + 1, np.ptp(rotated.imag) + 1
        assert (shape.axial_extent, shape.transverse_extent) == pytest.approx(expected_extents)


def test_measure_shapes_returns_nothing_for_empty_image():
    assert measure_shapes(np.zeros((4, 5), np.uint8)) == {}
