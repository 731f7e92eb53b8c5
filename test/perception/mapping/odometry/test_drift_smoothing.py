import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from marine_seg_ros.perception.mapping.odometry.drift_smoothing import Revisit, smooth_drift

QUERIES = np.linspace(0, 0.2, 9)


def create_revisits(rate):
    intervals = [(0.05, 0.09), (0.02, 0.12), (0.1, 0.18), (0.03, 0.11), (0.12, 0.16)]
    return [Revisit(start, end, rate * (end - start), 0, 1e-5) for start, end in intervals]


@given(rate=st.floats(-1, 1))
def test_smooth_drift_extends_constant_rate_to_whole_path(rate):
    offsets = smooth_drift(create_revisits(rate), [], 0.2, QUERIES)
    assert offsets[:, 0] == pytest.approx(rate * QUERIES, abs=0.004)


def test_smooth_drift_ignores_wrong_match():
    revisits = [*create_revisits(0), Revisit(0.04, 0.1, 0.06, 0, 1e-5)]
    assert np.abs(smooth_drift(revisits, [], 0.2, QUERIES)).max() < 0.005


def test_smooth_drift_attributes_offset_to_jump():
    revisits = [Revisit(0.01, 0.55, 0.4, 0, 1e-5)]
    offsets = smooth_drift(revisits, [(0.03, 0.53)], 0.56, np.array([0.03, 0.53]))
    assert offsets[:, 0] == pytest.approx((0, 0.4), abs=0.005)
