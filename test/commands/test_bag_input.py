"""Bags as the input of `predict` and `replay`."""

import numpy as np
import pytest
from helpers.bags import make_image_message, write_image_bag
from helpers.support import read_targets_jsonl, run_cli

from marine_seg_ros.rosbag.typestore import BAG_MESSAGES, make_message
from marine_seg_ros.rosbag.writer import create_bag
from marine_seg_ros.sources.synthetic import make_camera_info


def test_predict_requires_topic_for_bag_with_several_cameras(tmp_path, capsys):
    write_image_bag(tmp_path / "bag", "mcap", range(1), ["/left/image", "/right/image"])
    arguments = ("predict", tmp_path / "bag", "--out", tmp_path / "out")
    assert run_cli(*arguments) == 2
    assert "--topic: /left/image, /right/image" in capsys.readouterr().err
    assert run_cli(*arguments, "--topic", "right/image") == 0


def test_predict_lists_bags_in_parent_directory(tmp_path, capsys):
    write_image_bag(tmp_path / "monday", "mcap", range(1))
    assert run_cli("predict", tmp_path, "--out", tmp_path / "out") == 2
    assert "monday" in capsys.readouterr().err


def test_predict_keeps_frame_name_inside_output_directory(tmp_path):
    frame_name = make_message("std_msgs/String", data="../../x")
    with create_bag(tmp_path / "bag") as bag:
        bag.write({"camera/frame_name": frame_name, "camera": make_image_message(0)}, 1)
    assert run_cli("predict", tmp_path / "bag", "--out", tmp_path / "out") == 0
    assert [path.parent for path in tmp_path.rglob("*.png")] == [tmp_path / "out/masks"]


@pytest.mark.parametrize(
    ("name", "expected_code", "expected_text"),
    [
        ("ros1_fiducials", 0, "frames"),
        ("ros2_images", 0, "frames"),
        ("rosbag2_talker/mcap/talker", 2, "/rosout"),
        ("rosbag2_talker/sqlite3/talker", 2, "/rosout"),
    ],
)
def test_replay_reads_bags_recorded_by_ros(
    data_directory, name, expected_code, expected_text, tmp_path, capsys
):
    bag_path = data_directory / "bags" / name
    assert run_cli("replay", bag_path, "--out", tmp_path / "out") == expected_code
    assert expected_text in "".join(capsys.readouterr())


def write_rgbd_bag(path, image, delay_s, info_size=(640, 480)):
    """Write three frames at 4 Hz. Frame `index` has a depth of 1 + index / 10 metres."""
    intrinsics = np.array([[500.0, 0, 319.5], [0, 500, 239.5], [0, 0, 1]])
    with create_bag(path) as bag:
        for index in range(3):
            nanoseconds = 10**9 + index * 250_000_000
            header = BAG_MESSAGES.make_header(nanoseconds, "camera")
            info = make_camera_info(header, info_size, intrinsics)
            bag.write(
                {"rgbd/camera_info": info, "rgbd/image": BAG_MESSAGES.make_image(header, image)},
                nanoseconds,
            )
            depth = BAG_MESSAGES.make_image(header, np.full((480, 640), 1 + index / 10, np.float32))
            bag.write({"rgbd/depth": depth}, nanoseconds + round(delay_s * 1e9))


def test_predict_uses_depth_logged_after_its_image(dive_image, tmp_path, capsys):
    write_rgbd_bag(tmp_path / "bag", dive_image, delay_s=0.1)
    assert run_cli("predict", tmp_path / "bag", "--no-tracking", "--out", tmp_path / "out") == 0
    depths = [
        record["targets"][0]["position_m"][2] for record in read_targets_jsonl(tmp_path / "out")
    ]
    assert depths == pytest.approx([1.0, 1.1, 1.2], abs=0.01)
    assert "depth=/rgbd/depth" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("delay_s", "info_size", "options", "expected_cause"),
    [
        (0.2, (640, 480), [], "depth"),
        (0, (1280, 720), [], "CameraInfo"),
        (0, (640, 480), ["--depth-topic", "none"], "no depth, disparity"),
    ],
)
def test_predict_states_why_positions_are_missing(
    dive_image, delay_s, info_size, options, expected_cause, tmp_path, capsys
):
    write_rgbd_bag(tmp_path / "bag", dive_image, delay_s, info_size)
    assert (
        run_cli("predict", tmp_path / "bag", "--no-tracking", "--out", tmp_path / "out", *options)
        == 0
    )
    targets = read_targets_jsonl(tmp_path / "out")[-1]["targets"]
    assert {target["position_m"] for target in targets} == {None}
    warnings = [line for line in capsys.readouterr().err.splitlines() if line.startswith("warning")]
    assert any(expected_cause in warning for warning in warnings)
