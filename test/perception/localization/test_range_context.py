import math
from dataclasses import replace

import numpy as np
import pytest
from helpers.sensors import (
    CAMERA_INFO,
    DOWNWARD_SETTINGS,
    IMAGE_FRAME,
    IMAGE_SIZE,
    IMAGE_TIME,
    build_context,
    create_sensor_buffer,
    estimate_pose,
    make_altitude_input,
    make_animal_grasped_at,
    make_depth_input,
    make_header,
    make_imu_input,
    make_rotation,
    make_tf_input,
)
from helpers.support import draw_ellipse, make_animal, make_image_fields

from marine_seg_ros import topics
from marine_seg_ros.perception.localization.range_context import RangeContextBuilder
from marine_seg_ros.rosbag.typestore import BAG_MESSAGES, make_message
from marine_seg_ros.settings import Settings

SATURATED_DEPTH = make_message(
    "sensor_msgs/Image",
    header=make_header(),
    **make_image_fields("16UC1", np.full((48, 64), 65535, np.uint16)),
)


def make_disparity_input(samples, baseline=0.1):
    samples = np.broadcast_to(np.float32(samples), IMAGE_SIZE[::-1]).copy()
    return topics.DISPARITY, make_message(
        "stereo_msgs/DisparityImage",
        header=make_header(),
        image=BAG_MESSAGES.make_image(make_header(), samples),
        f=500.0,
        t=baseline,
        valid_window=CAMERA_INFO.roi,
        min_disparity=16.0,
        max_disparity=128.0,
        delta_d=0.0625,
    )


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        *(
            ([make_altitude_input(metres)], "no valid reading")
            for metres in (math.nan, math.inf, -math.inf, 0.0, 0.1, 30.0, 31.0)
        ),
        ([], "no depth or altitude"),
        ([make_altitude_input(1.0, time=IMAGE_TIME - 1)], "altitude is stale"),
        ([make_depth_input(1, time=IMAGE_TIME + 1)], "depth is stale"),
        ([make_depth_input(1000)], "not in metres"),
        ([(topics.DEPTH, SATURATED_DEPTH)], "saturated"),
        ([make_depth_input(1, "other")], f"'other' and the image in '{IMAGE_FRAME}'"),
        (
            [make_depth_input(1, "other"), make_tf_input(IMAGE_FRAME, "other", (0.05, 0, 0))],
            "other",
        ),
        ([(topics.DEPTH, replace(make_depth_input(1)[1], height=360))], "aspect ratios"),
        ([make_disparity_input(50, baseline=0.0)], "baseline"),
        (
            [
                make_depth_input(1),
                (topics.CAMERA_INFO, replace(CAMERA_INFO, header=make_header("a"))),
            ],
            "CameraInfo is in frame 'a'",
        ),
    ],
)
def test_build_context_rejects_unusable_range(inputs, cause):
    context = build_context(*inputs, settings=DOWNWARD_SETTINGS)
    assert not context.ranges and cause in context.warnings[0]


@pytest.mark.parametrize("frame", ["altimeter", IMAGE_FRAME, ""])
def test_build_context_needs_altimeter_mounting(frame):
    assert "camera_pitch" in build_context(make_altitude_input(1.0, frame)).warnings[0]


def test_build_context_accepts_depth_in_coincident_frame():
    context = build_context(make_depth_input(2, "depth"), make_tf_input(IMAGE_FRAME, "depth"))
    assert estimate_pose(context).position[2] == pytest.approx(2)


def test_build_context_infers_rectification_from_topic():
    projection = np.array([250.0, 0, 300, 0, 0, 250, 240, 0, 0, 0, 1, 0])
    info = replace(CAMERA_INFO, d=np.full(5, 0.3), p=projection)
    sensors = create_sensor_buffer((topics.CAMERA_INFO, info), make_depth_input(1))
    sensors.image_topic = "/camera/image_rect_color/compressed"
    context = RangeContextBuilder(sensors).build_context(IMAGE_SIZE, IMAGE_TIME, Settings())
    pose = estimate_pose(context, make_animal_grasped_at((550, 240)))
    assert pose.position == pytest.approx((1, 0, 1))


@pytest.mark.parametrize(("pitch", "has_range"), [(2, True), (15, False)])
def test_build_context_assumes_level_after_imu_loss_only_if_vehicle_was_level(pitch, has_range):
    later_time = IMAGE_TIME + 2
    sensors = create_sensor_buffer(
        make_imu_input(make_rotation(pitch=pitch)),
        *(make_altitude_input(1.0, time=time) for time in (IMAGE_TIME, later_time)),
    )
    builder = RangeContextBuilder(sensors)
    assert not builder.build_context(IMAGE_SIZE, IMAGE_TIME, DOWNWARD_SETTINGS).warnings
    context = builder.build_context(IMAGE_SIZE, later_time, DOWNWARD_SETTINGS)
    assert "imu is stale" in context.warnings[0] and bool(context.ranges) == has_range


def test_build_context_widens_covariance_without_attitude():
    topic, imu = make_imu_input(make_rotation())
    variances = [
        estimate_pose(
            build_context(make_altitude_input(2.0), (topic, message), settings=DOWNWARD_SETTINGS),
            make_animal_grasped_at((600, 240)),
        ).covariance[2, 2]
        for message in (imu, replace(imu, orientation_covariance=np.full(9, -1.0)))
    ]
    assert variances[1] > 1.1 * variances[0]


def test_build_context_converts_disparity_and_ignores_invalid_values():
    assert estimate_pose(build_context(make_disparity_input(25))).position[2] == pytest.approx(2)
    assert estimate_pose(build_context(make_disparity_input(15))) is None


def test_build_context_samples_disparity_at_rectified_pixels():
    projection = np.array([500.0, 0, 220, 0, 0, 500, 240, 0, 0, 0, 1, 0])  # 100 pixels to the left
    samples = 100 - 50 * draw_ellipse((220, 240), (30, 30))
    context = build_context(
        (topics.CAMERA_INFO, replace(CAMERA_INFO, p=projection)), make_disparity_input(samples)
    )
    pose = estimate_pose(context, make_animal(draw_ellipse((320, 240))))
    assert pose.position[2] == pytest.approx(1)
