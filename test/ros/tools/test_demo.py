import re
import subprocess
import sys

import cv2


def test_demo_prints_targets_and_map_and_writes_overlay(tmp_path):
    command = [sys.executable, "-m", "marine_seg_ros.cli", "demo", "--out", tmp_path]
    output = subprocess.check_output(command, text=True, timeout=300)
    assert "/targets at" in output and "sea_urchin" in output and "grasp (" in output
    assert int(re.search(r"/targets/map has (\d+) animals in odom", output)[1]) >= 3
    assert cv2.imread(str(tmp_path / "overlay.png")).shape == (480, 640, 3)
