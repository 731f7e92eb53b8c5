import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from marine_seg_ros.ros.tools.soak.checks import PositionChecker, has_memory_grown
from marine_seg_ros.rosbag.typestore import BAG_MESSAGES


def test_soak_passes_every_fault():
    arguments = ["soak", "--minutes", "0.4", "--fault-every", "1"]
    command = [sys.executable, "-m", "marine_seg_ros.cli", *arguments]
    report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, timeout=300).stdout)
    assert report["failures"] == [], report
    assert all(report[name] for name in ("deactivate", "restart_camera", "delay_sensors"))


@pytest.mark.parametrize(
    ("duration_s", "leak_mb_s", "expected"),
    [(24, 0, False), (24, 10, True), (3600, 0, False), (3600, 0.01, True)],
)
def test_has_memory_grown_detects_leak_in_run_of_any_length(duration_s, leak_mb_s, expected):
    samples = [(second, 200 + leak_mb_s * second) for second in range(duration_s + 1)]
    assert has_memory_grown(samples, image_mb=6.2) == expected


@pytest.mark.parametrize(("error_m", "wrong_count"), [(0.0, 0), (0.1, 1)])
def test_position_checker_counts_position_off_seabed(dive, error_m, wrong_count):
    view, checker = dive.render_view(0), PositionChecker()
    pose = (0, 0, view.altitude + error_m), (0, 0, 0, 1), 0.01**2 * np.eye(6)
    header = BAG_MESSAGES.make_header(1, "")
    detection = BAG_MESSAGES.make_detection(header, "1", "a", 1.0, (319.5, 239.5, 0, 9, 9), pose)
    checker.check_targets(SimpleNamespace(detections=[detection]), view, dive.intrinsics)
    point = SimpleNamespace(x=view.position[0] + error_m, y=-view.position[1], z=0.0)
    entry = SimpleNamespace(bbox=SimpleNamespace(center=SimpleNamespace(position=point)))
    checker.check_map(SimpleNamespace(detections=[entry]))
    assert checker.counts["wrong_positions"] == checker.counts["wrong_map_entries"] == wrong_count
