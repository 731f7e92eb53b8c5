import pytest
from helpers.simulation import create_yaw_transform

from marine_seg_ros.perception.mapping.odometry.pose_continuity import PoseContinuityFilter


def filter_positions(positions, is_scene_continuous=True):
    """Return the last continuous x, for positions 0.1 s apart with no animal in view."""
    continuity = PoseContinuityFilter()
    for index, x in enumerate(positions):
        pose = create_yaw_transform(0, (x, 0, 0))
        pose = continuity.filter_pose(pose, index / 10, is_scene_continuous, lambda _: None)[0]
    return pose.translation[0]


@pytest.mark.parametrize(
    ("positions", "expected_x"),
    [
        ([0, 0.05, 0.1, 3.15, 3.2], 0.2),  # a jump
        ([0, 0.05, 0.1, 3.15, 0.2], 0.2),  # one wrong sample
        ([0, 0.05, 0.1, 0.05, 0], 0),  # a reversal
    ],
)
def test_filter_pose_removes_only_jumps(positions, expected_x):
    assert filter_positions(positions) == pytest.approx(expected_x)


def test_filter_pose_accepts_step_that_changes_scene():
    assert filter_positions([0, 0, 0, 3, 3], is_scene_continuous=False) == 3


def test_filter_pose_accepts_velocity_that_lasts():
    assert filter_positions([0, 0, 0.2, 0.4, 0.6, 0.8]) == pytest.approx(0.6)
