"""A vehicle that descends at 0.4 m/s, and is 1 m above the seabed at the image's stamp."""

import math

import pytest
from helpers.sensors import (
    DOWNWARD_SETTINGS,
    IMAGE_TIME,
    build_context,
    estimate_pose,
    make_altitude_input,
    make_depth_input,
    make_tf_input,
)

POSES = [
    make_tf_input("odom", "base_link", (0, 0, 1 + 0.4 * age), time=IMAGE_TIME - age)
    for age in (0.4, 0.2, 0)
]


def make_altitudes(*ages):
    return [make_altitude_input(1 + 0.4 * age, time=IMAGE_TIME - age) for age in ages]


def estimate_z(*inputs):
    pose = estimate_pose(build_context(*inputs, settings=DOWNWARD_SETTINGS))
    return pose.position[2], math.sqrt(pose.covariance[2, 2])


@pytest.mark.parametrize(
    "inputs", [POSES + make_altitudes(0.3), make_altitudes(0.8, 0.3), make_altitudes(0.3, -0.2)]
)
def test_create_seabed_plane_compensates_for_age_of_reading(inputs):
    assert estimate_z(*inputs)[0] == pytest.approx(1)


@pytest.mark.parametrize(
    "inputs",
    [
        make_altitudes(0.4),
        [make_altitude_input(3.0, time=IMAGE_TIME - 0.9), *make_altitudes(0.4)],
        [make_depth_input(1.076, time=IMAGE_TIME - 0.19)],
    ],
)
def test_range_sources_widen_covariance_if_age_cannot_be_compensated(inputs):
    z, sigma = estimate_z(*inputs)
    assert 0.05 < z - 1 < 2 * sigma


def test_create_depth_image_rejects_depth_from_another_viewpoint():
    depth = make_depth_input(1.076, time=IMAGE_TIME - 0.19)
    context = build_context(*POSES, depth, settings=DOWNWARD_SETTINGS)
    assert not context.ranges and "the camera has moved" in context.warnings[0]
