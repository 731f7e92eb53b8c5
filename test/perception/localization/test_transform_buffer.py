import math

import numpy as np
import pytest
from helpers.sensors import create_sensor_buffer, make_header, make_rotation, make_tf_input
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation, Slerp

from marine_seg_ros import topics
from marine_seg_ros.perception.localization.transform_buffer import TransformError
from marine_seg_ros.sources.synthetic import make_odometry_message

TRIPLES = st.tuples(*[st.floats(-3, 3)] * 3)


def create_buffer(*inputs):
    return create_sensor_buffer(*inputs).transforms


def make_motion(times, speed=1.0):
    return [make_tf_input("odom", "base", (speed * (t - 10), 0, 0), time=t) for t in times]


def make_odometry_input(time, x, parent="odom"):
    header = make_header(parent, time)
    return topics.ODOMETRY, make_odometry_message(header, "base", (x, 0, 0), Rotation.identity())


@given(st.lists(st.tuples(st.integers(0, 9), TRIPLES, TRIPLES), min_size=2, max_size=6), st.data())
def test_lookup_transform_composes_any_tree(edges, data):
    matrices, inputs = [np.eye(4)], []
    for child, (parent, translation, rotation_vector) in enumerate(edges, 1):
        rotation, matrix = Rotation.from_rotvec(rotation_vector), np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = rotation.as_matrix(), translation
        matrices.append(matrices[parent % child] @ matrix)
        inputs.append(make_tf_input(f"/{parent % child}", str(child), translation, rotation))
    target, source = (data.draw(st.integers(0, len(edges))) for _ in range(2))
    transform = create_buffer(*inputs).lookup_transform(str(target), str(source), 1)
    expected = np.linalg.inv(matrices[target]) @ matrices[source]
    assert np.c_[transform.rotation, transform.translation] == pytest.approx(expected[:3], abs=1e-9)


@given(st.floats(0, 1), st.floats(-180, 180), st.booleans())
def test_lookup_transform_interpolates_like_slerp(fraction, yaw, is_reordered):
    start, end = make_rotation(yaw), make_rotation(yaw + 15, 5)
    inputs = [
        make_tf_input("odom", "base", (0, 0, 0), start, time=10),
        make_tf_input("odom", "base", (0.1, 0, 0), Rotation.from_quat(-end.as_quat()), time=10.1),
    ]
    buffer = create_buffer(*inputs[:: -1 if is_reordered else 1])
    transform = buffer.lookup_transform("odom", "base", 10 + 0.1 * fraction)
    expected = Slerp([0, 1], Rotation.from_quat([start.as_quat(), end.as_quat()]))(fraction)
    assert transform.rotation == pytest.approx(expected.as_matrix(), abs=1e-3)
    assert transform.translation[0] == pytest.approx(0.1 * fraction, abs=1e-6)


def test_lookup_transform_extrapolates_one_period():
    buffer = create_buffer(*make_motion([10, 10.1, 10.2]))
    assert buffer.lookup_transform("odom", "base", 10.28).translation[0] == pytest.approx(0.28)


def test_lookup_transform_holds_slow_constant_transform():
    buffer = create_buffer(*make_motion([10, 11], speed=0))
    assert not buffer.lookup_transform("odom", "base", 11.9).translation.any()


def test_lookup_transform_follows_clock_reset():
    buffer = create_buffer(*make_motion([500, 500.1]), *make_motion([10, 10.1]))
    assert buffer.lookup_transform("odom", "base", 10.05).translation[0] == pytest.approx(0.05)


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ([make_tf_input("map", "base")], "no transform connects 'odom' and 'base'"),
        (make_motion([9.8, 9.9, 10]), "'odom' to 'base' is late"),
        (make_motion([9.8, 9.9, 10], speed=0), "is late"),
        (make_motion([11, 11.1]), "starts after"),
        (make_motion([9.5, 11]), "has a gap"),
        (make_motion([10.15]) + make_motion([10.25], speed=20), "jumps"),
        (make_motion([10.1, 10.2]) + make_motion([10.2], speed=5), "two values"),
        (make_motion([10, 10.2], 0) + make_motion([10.1], speed=2), "jumps"),
        ([*make_motion([10.2]), make_tf_input("map", "base", time=10.2)], "two parents"),
        ([*make_motion([10.2]), make_tf_input("odom", "base", (1, 0, 0))], "/tf and /tf_static"),
        ([make_tf_input("odom", "base"), make_tf_input("base", "odom")], "loop"),
        ([make_tf_input("odom", "base", (math.nan, 0, 0))], "not finite"),
    ],
)
def test_lookup_transform_names_frames_of_unusable_transform(inputs, cause):
    with pytest.raises(TransformError, match=cause):
        create_buffer(*inputs).lookup_transform("odom", "base", 10.2)


def test_lookup_transform_ignores_fault_above_common_ancestor():
    inputs = [make_tf_input("odom", "base"), make_tf_input("map", "base")]
    buffer = create_buffer(*inputs, make_tf_input("base", "camera", (1, 0, 0)))
    assert buffer.lookup_transform("base", "camera", 1).translation[0] == 1


def test_lookup_pose_uses_odometry_only_where_tf_fails():
    inputs = [make_tf_input("base", "camera", (1, 0, 0)), *make_motion([10, 10.1])]
    buffer = create_buffer(*inputs, *(make_odometry_input(time, 5) for time in (10.1, 11)))
    assert buffer.lookup_pose("odom", "camera", 10.1).translation[0] == pytest.approx(1.1)
    assert buffer.lookup_pose("odom", "camera", 11).translation[0] == pytest.approx(6)


def test_lookup_pose_rejects_odometry_in_unconnected_frame():
    with pytest.raises(TransformError, match="'odom' and 'world'"):
        create_buffer(make_odometry_input(10, 5, "world")).lookup_pose("odom", "base", 10)
