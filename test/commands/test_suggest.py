from helpers.support import read_json, run_cli

from marine_seg_ros.datasets.dataset import open_dataset


def test_suggest_exports_spread_frames_that_replay_reads_as_model_labelled(dive_bag, tmp_path):
    label_directory = tmp_path / "labels"
    assert run_cli("suggest", dive_bag, "--out", label_directory, "--count", 3) == 0
    entries = open_dataset(label_directory).entries
    assert [int(entry.image.stem) // 4 for entry in entries] == [0, 1, 2]
    options = "--labels", label_directory, "--no-tracking"
    assert run_cli("replay", dive_bag, "--out", tmp_path / "out", *options) == 0
    metrics = read_json(tmp_path / "out/metrics.json")
    assert metrics["target_f1"] == 1 and metrics["miou"] > 85 and metrics["model_labelled"]
    assert "model-labelled" in (tmp_path / "out/report.html").read_text()
