"""One tilted vehicle, described through each combination of TF, odometry, IMU and settings."""

from dataclasses import replace

import numpy as np
import pytest
from helpers.sensors import (
    CAMERA_INFO,
    DOWNWARD_SETTINGS,
    IMAGE_FRAME,
    IMAGE_TIME,
    INTRINSICS,
    build_context,
    estimate_pose,
    make_altitude_input,
    make_animal_grasped_at,
    make_header,
    make_imu_input,
    make_rotation,
    make_tf_input,
)
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from marine_seg_ros import topics
from marine_seg_ros.rosbag.typestore import BAG_MESSAGES
from marine_seg_ros.settings import Settings
from marine_seg_ros.sources.synthetic import make_odometry_message

BODY_FROM_OPTICAL = Rotation.from_matrix([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
FLIP, NED_FROM_ENU = make_rotation(roll=180), make_rotation(yaw=90, roll=180)
CAMERA_POSITION, ALTIMETER_POSITION = np.array([0.4, 0.1, 0.1]), np.array([-0.2, 0, -0.1])
POSITION, PIXEL = np.array([3.0, -2.0, 1.5]), (400, 300)  # the seabed is at z = 0
STATED_SETTINGS = Settings(camera_pitch=60, camera_x=0.6, camera_y=0.1, camera_z=0.2)
MOUNTING = make_rotation(pitch=60) * BODY_FROM_OPTICAL
CAMERA_TF = make_tf_input("base_link", IMAGE_FRAME, CAMERA_POSITION, MOUNTING)
ALTIMETER_TF = make_tf_input("base_link", "altimeter", ALTIMETER_POSITION, make_rotation(pitch=90))
ATTITUDES = st.builds(make_rotation, st.floats(-180, 180), st.floats(-15, 15), st.floats(-15, 15))
NOSE_DOWN = make_rotation(40, 15)


def make_altitude(attitude):
    height = (POSITION + attitude.apply(ALTIMETER_POSITION))[2]
    return make_altitude_input(height / attitude.apply([0, 0, 1])[2])


def make_ned_imu(attitude, frame):
    topic, imu = make_imu_input(NED_FROM_ENU * attitude * FLIP, frame)
    acceleration = (attitude * FLIP).inv().apply([0, 0, 9.81])
    vector = BAG_MESSAGES.make_vector("geometry_msgs/Vector3", acceleration)
    return topic, replace(imu, linear_acceleration=vector)


def make_odometry(position, attitude, frame="odom"):
    message = make_odometry_message(make_header(frame), "base_link", position, attitude)
    return topics.ODOMETRY, message


def compute_expected_points(attitude):
    """Return the seabed point at PIXEL in the optical frame, and in `odom`."""
    direction, camera = np.linalg.solve(INTRINSICS, (*PIXEL, 1)), attitude * MOUNTING
    origin = POSITION + attitude.apply(CAMERA_POSITION)
    point = direction * origin[2] / -camera.apply(direction)[2]
    return point, origin + camera.apply(point)


def estimate_position(context):
    return estimate_pose(context, make_animal_grasped_at(PIXEL)).position


@given(ATTITUDES)
def test_vehicle_geometry_gives_same_position_for_every_imu_convention(attitude):
    camera_imu = make_imu_input(attitude * make_rotation(pitch=60), "zed_imu_link")
    camera_imu_tf = make_tf_input("base_link", "zed_imu_link", rotation=make_rotation(pitch=60))
    for imu_inputs in (
        [make_imu_input(attitude)],
        [make_ned_imu(attitude, "imu_link_ned")],
        [make_ned_imu(attitude, "imu_ned"), make_tf_input("base_link", "imu_ned", rotation=FLIP)],
        [camera_imu, camera_imu_tf],
    ):
        inputs = [make_altitude(attitude), *imu_inputs]
        for context in (
            build_context(*inputs, settings=STATED_SETTINGS),
            build_context(*inputs, CAMERA_TF, ALTIMETER_TF),
            build_context(*inputs, CAMERA_TF, ALTIMETER_TF, settings=Settings(camera_pitch=60)),
        ):
            assert estimate_position(context) == pytest.approx(compute_expected_points(attitude)[0])
            assert not context.warnings


@given(ATTITUDES)
def test_vehicle_geometry_gives_same_pose_from_tf_and_odometry(attitude):
    altitude, (point, fixed_point) = make_altitude(attitude), compute_expected_points(attitude)
    pose_tf = make_tf_input("odom", "base_link", POSITION, attitude, IMAGE_TIME)
    altimeter_position = POSITION + attitude.apply(ALTIMETER_POSITION)
    tilt_unit = [
        make_tf_input("base_link", "tilt", CAMERA_POSITION, make_rotation(pitch=pitch), time)
        for pitch, time in ((58, IMAGE_TIME - 0.05), (62, IMAGE_TIME + 0.05))
    ] + [make_tf_input("tilt", IMAGE_FRAME, rotation=BODY_FROM_OPTICAL)]
    for context in (
        build_context(altitude, pose_tf, CAMERA_TF, ALTIMETER_TF),
        build_context(altitude, pose_tf, *tilt_unit, ALTIMETER_TF),
        build_context(altitude, make_odometry(POSITION, attitude), CAMERA_TF, ALTIMETER_TF),
        build_context(altitude, pose_tf, ALTIMETER_TF, settings=STATED_SETTINGS),
        build_context(
            altitude, make_odometry(altimeter_position, attitude), settings=STATED_SETTINGS
        ),
    ):
        assert estimate_position(context) == pytest.approx(point)
        assert context.camera_pose.apply(point) == pytest.approx(fixed_point)
    ned_pose = NED_FROM_ENU.apply(altimeter_position), NED_FROM_ENU * attitude * FLIP
    settings = replace(STATED_SETTINGS, fixed_frame="odom_ned")
    context = build_context(altitude, make_odometry(*ned_pose, "odom_ned"), settings=settings)
    assert estimate_position(context) == pytest.approx(point)
    assert context.camera_pose.apply(point) == pytest.approx(NED_FROM_ENU.apply(fixed_point))


def test_vehicle_geometry_ignores_camera_imu_without_transform():
    level = make_rotation()
    imu = make_imu_input(make_rotation(pitch=60), "zed_imu_link")
    context = build_context(make_altitude(level), imu, settings=STATED_SETTINGS)
    assert estimate_position(context) == pytest.approx(compute_expected_points(level)[0])
    assert "zed_imu_link" in context.warnings[0]


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ([make_ned_imu(NOSE_DOWN, "imu_link")], "contradicts its acceleration"),
        ([make_imu_input(NOSE_DOWN * FLIP)], "tilted by over"),
        ([make_imu_input(NOSE_DOWN), make_odometry(POSITION, make_rotation())], "contradictory"),
    ],
)
def test_vehicle_geometry_gives_no_position_for_ambiguous_imu(inputs, cause):
    context = build_context(make_altitude(NOSE_DOWN), *inputs, settings=STATED_SETTINGS)
    assert not context.ranges and not context.camera_pose and cause in context.warnings[0]


@pytest.mark.parametrize(
    ("frame", "transforms", "settings"),
    [
        ("forward_sonar", [], DOWNWARD_SETTINGS),
        ("ping", [make_tf_input("base_link", "ping")], DOWNWARD_SETTINGS),
        ("ping", [make_tf_input("base_link", "ping"), CAMERA_TF], Settings()),
    ],
)
def test_vehicle_geometry_rejects_horizontal_beam(frame, transforms, settings):
    context = build_context(make_altitude_input(2.0, frame), *transforms, settings=settings)
    assert not context.ranges and f"{frame!r} does not point down" in context.warnings[0]


def test_vehicle_geometry_withholds_pose_if_settings_contradict_tf():
    pose_tf = make_tf_input("odom", "base_link", POSITION, time=IMAGE_TIME)
    context = build_context(
        make_altitude_input(2.0), pose_tf, CAMERA_TF, settings=DOWNWARD_SETTINGS
    )
    assert context.camera_pose is None and IMAGE_FRAME in context.transform_warnings[0]
    assert estimate_pose(context).position[2] == pytest.approx(2.1)


def test_vehicle_geometry_never_takes_link_frame_as_optical():
    level, (_, altitude) = make_rotation(), make_altitude(make_rotation())
    inputs = [
        (topics.CAMERA_INFO, replace(CAMERA_INFO, header=make_header("camera_link"))),
        (topics.ALTITUDE, altitude),
        make_tf_input("base_link", "camera_link", CAMERA_POSITION, make_rotation(pitch=60)),
        ALTIMETER_TF,
    ]
    assert "not an optical frame" in build_context(*inputs, frame="camera_link").warnings[0]
    optical_tf = make_tf_input("camera_link", IMAGE_FRAME, rotation=BODY_FROM_OPTICAL)
    context = build_context(*inputs, optical_tf, frame="camera_link")
    assert estimate_position(context) == pytest.approx(compute_expected_points(level)[0])
