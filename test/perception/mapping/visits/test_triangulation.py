import numpy as np
import pytest
from helpers.simulation import SimulatedAnimal, Simulation
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2

from marine_seg_ros.perception.mapping.visits.observations import Observations
from marine_seg_ros.perception.mapping.visits.triangulation import PositionEstimate, add_keyframes


def triangulate_point(point, origins, noise_sigma=0.0, rng=None):
    estimate = PositionEstimate(False, origins[0], origins[0])
    for origin in origins:
        offset = point - origin + (rng.normal(0, noise_sigma, 3) if rng else 0)
        distance, unknown = np.linalg.norm(offset), np.array([np.nan])
        rays = Observations(
            origin[None], offset[None] / distance, np.array([0.1 / distance]), unknown, unknown
        )
        add_keyframes([estimate], rays, [0], 0.0)
    return estimate


@given(x=st.floats(-0.3, 0.3), y=st.floats(-0.3, 0.3), distance=st.floats(0.5, 5))
def test_add_keyframes_recovers_point(x, y, distance):
    point = distance * np.array([x, y, 1])
    estimate = triangulate_point(point, distance * np.linspace((-0.3, 0, 0), (0.3, 0, 0), 12))
    assert estimate.position == pytest.approx(point, abs=1e-3)


@pytest.mark.parametrize("end", [(0, 0, 0), (0.03, 0, 0), (0, 0, 0.5)])
def test_add_keyframes_gives_no_position_without_lateral_baseline(end):
    origins, rng = np.linspace((0, 0, 0), end, 30), np.random.default_rng(0)
    estimate = triangulate_point(np.array([0, 0, 1.0]), origins, 0.004, rng)
    assert np.isnan(estimate.position).all()


@pytest.mark.parametrize("noise_sigma", [0.004, 0.012])
def test_add_keyframes_covariance_holds_truth(noise_sigma):
    point, rng = np.array([0, 0, 1.0]), np.random.default_rng(0)
    origins = np.linspace((-0.4, 0, 0), (0.4, 0, 0), 5)
    estimates = [triangulate_point(point, origins, noise_sigma, rng) for _ in range(150)]
    errors = [(e.position - point, e.covariance) for e in estimates if e.is_known]
    distances = np.array([error @ np.linalg.solve(cov, error) for error, cov in errors])
    assert len(errors) > 140 and (distances < chi2.ppf(0.95, 3)).mean() > 0.9
    assert np.median(distances) > 0.5


def test_targets_have_no_position_until_baseline_suffices():
    simulation = Simulation([SimulatedAnimal(0.1, 0.05)])
    simulation.has_altimeter, simulation.pixel_noise = False, 0.5
    assert simulation.hover(20).targets[0].pose is None
    poses = [result.targets[0].pose for result in simulation.fly_line((0, 0), (0.4, 0), 0.2)]
    assert poses[2] is None and poses[-1].source == "triangulation"
    assert all(pose.position[2] == pytest.approx(0.8, abs=0.025) for pose in poses if pose)
    assert simulation.hover(20, x=0.4).targets[0].pose.position[2] == pytest.approx(0.8, abs=0.01)
