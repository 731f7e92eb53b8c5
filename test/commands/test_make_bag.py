import numpy as np
from helpers.support import read_targets_jsonl, run_cli


def test_make_bag_writes_into_empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_cli("make-bag", "--rendered", 1, "--out", ".") == 0
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".mcap", ".yaml"]
    assert run_cli("make-bag", "--rendered", 1, "--out", ".") == 2


def test_make_bag_preserves_sensors_of_bag(dive_bag, tmp_path):
    assert run_cli("make-bag", dive_bag, "--out", tmp_path / "copy") == 0
    positions = []
    for name, bag_path in {"original": dive_bag, "copied": tmp_path / "copy"}.items():
        assert run_cli("predict", bag_path, "--out", tmp_path / name) == 0
        positions.append(
            [target["position_m"] for target in read_targets_jsonl(tmp_path / name)[-1]["targets"]]
        )
    assert positions[0] == positions[1] and np.isfinite(positions[0]).all() and positions[0]
