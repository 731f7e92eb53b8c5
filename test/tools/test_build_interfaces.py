import json
from pathlib import Path

import pytest
from rosbags.typesys import Stores, get_typestore

from tools.build_interfaces import PREFIX, is_installed_from_upstream

UPSTREAM_TYPE_HASHES = {
    "vision_msgs/msg/Detection2DArray": (
        "RIHS01_214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968"
    ),
    "vision_msgs/msg/LabelInfo": (
        "RIHS01_3d37df4015cdf660cc851c51897f2acd957e1ca6205ba0a99aebffb9406b0783"
    ),
    "tf2_msgs/msg/TFMessage": get_typestore(Stores.ROS2_JAZZY).hash_rihs01(
        "tf2_msgs/msg/TFMessage"
    ),
}


@pytest.mark.parametrize("type_name", UPSTREAM_TYPE_HASHES)
def test_built_type_has_upstream_hash(type_name):
    description_path = Path(PREFIX, "share", f"{type_name}.json")
    if not description_path.is_file():
        pytest.skip(f"tools/build_interfaces.py did not build {type_name} in this environment")
    entries = json.loads(description_path.read_text())["type_hashes"]
    hashes = {entry["type_name"]: entry["hash_string"] for entry in entries}
    assert hashes[type_name] == UPSTREAM_TYPE_HASHES[type_name]


def test_is_installed_from_upstream_detects_package_outside_environment(tmp_path, monkeypatch):
    assert not is_installed_from_upstream("example_msgs")
    (tmp_path / "example_msgs").mkdir()
    (tmp_path / "example_msgs/__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    assert is_installed_from_upstream("example_msgs")
