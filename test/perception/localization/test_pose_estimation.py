import numpy as np
import pytest
from helpers.sensors import (
    DOWNWARD_SETTINGS,
    IMAGE_SIZE,
    build_context,
    estimate_pose,
    make_altitude_input,
    make_depth_input,
)
from helpers.support import draw_ellipse, make_animal
from scipy.spatial.transform import Rotation

from marine_seg_ros.settings import Settings


def test_estimate_poses_approaches_along_ray_and_closes_across_body():
    context = build_context(make_depth_input(2.0))
    pose = estimate_pose(context, make_animal(draw_ellipse((470, 240), (50, 10))))
    axes = Rotation.from_quat(pose.orientation).as_matrix()
    assert pose.position == pytest.approx((0.6, 0, 2), abs=0.005)
    assert axes[:, 2] == pytest.approx(pose.position / np.linalg.norm(pose.position))
    assert abs(axes[1, 1]) > 0.99
    variances, directions = np.linalg.eigh(pose.covariance[:3, :3])
    assert variances[0] > 0 and abs(directions[:, 2] @ axes[:, 2]) > 0.999
    assert estimate_pose(context).length == pytest.approx(101 * 2 / 500, rel=0.01)


def test_estimate_poses_widens_covariance_of_truncated_animal():
    context = build_context(make_depth_input(1.0))
    whole, truncated = (
        estimate_pose(context, make_animal(draw_ellipse((x, 240)))) for x in (22, 18)
    )
    assert truncated.covariance[1, 1] > 10 * whole.covariance[1, 1]


def test_estimate_poses_ignores_invalid_and_outlier_depth_pixels():
    values = [1, 1, 1, 1, 0, np.nan, np.inf, 9, 65.535]
    samples = np.random.default_rng(0).choice(values, IMAGE_SIZE[::-1])
    assert estimate_pose(build_context(make_depth_input(samples))).position[2] == pytest.approx(1)


def test_estimate_poses_returns_none_without_valid_depth():
    assert estimate_pose(build_context(make_depth_input(0))) is None


def test_estimate_poses_uses_altimeter_without_valid_depth():
    inputs = make_depth_input(0), make_altitude_input(3.0)
    pose = estimate_pose(build_context(*inputs, settings=DOWNWARD_SETTINGS))
    assert pose.source == "altimeter" and pose.position[2] == pytest.approx(3)


def test_estimate_poses_returns_none_for_horizontal_ray():
    context = build_context(make_altitude_input(1.0), settings=Settings(camera_pitch=0))
    assert context.ranges and estimate_pose(context) is None
