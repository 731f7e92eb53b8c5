import csv
import errno
from dataclasses import replace

import av
import cv2
import numpy as np
import onnx
import pytest
from helpers.support import read_json, run_cli

from marine_seg_ros.evaluation import writers
from marine_seg_ros.inference.model_file import load_model, serialize_model
from marine_seg_ros.rosbag.reader import Bag


def run_replay(bag_path, output_directory, *options, expected_code=0):
    assert run_cli("replay", bag_path, "--out", output_directory, *options) == expected_code
    return read_json(output_directory / "metrics.json")


def read_csv(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture(scope="module")
def slow_dive_bag(tmp_path_factory):
    path = tmp_path_factory.mktemp("bags") / "dive"
    assert run_cli("make-bag", "--rendered", 20, "--rate", 10, "--out", path) == 0
    return path


@pytest.fixture(scope="module")
def report_directory(slow_dive_bag):
    directory = slow_dive_bag.with_name("report")
    run_replay(slow_dive_bag, directory, "--video", "--output-bag")
    return directory


def test_replay_scores_bag_with_ground_truth(report_directory):
    metrics = read_json(report_directory / "metrics.json")
    assert metrics["labelled_frames"] == 20 and metrics["miou"] > 60 and metrics["id_switches"] == 0
    assert metrics["precision"] > 0.9 and metrics["jitter_px"]["median"] < 2
    assert metrics["topics"]["altitude"] == "/altitude"
    page = (report_directory / "report.html").read_text()
    assert page.count('src="') == page.count('src="data:') >= 3


def test_replay_is_deterministic(slow_dive_bag, report_directory, tmp_path):
    durations = {"latency_ms": 0, "frames_per_second": 0}
    expected = read_json(report_directory / "metrics.json") | durations
    assert run_replay(slow_dive_bag, tmp_path) | durations == expected
    for name in ("targets.csv", "animals.csv"):
        assert (tmp_path / name).read_bytes() == (report_directory / name).read_bytes()


def test_replay_writes_h264_at_source_rate(report_directory):
    with av.open(str(report_directory / "overlay.mp4")) as container:
        context = container.streams.video[0].codec_context
        assert (context.name, context.pix_fmt) == ("h264", "yuv420p")
        times = [frame.time for frame in container.decode(video=0)]
    assert times == pytest.approx(np.arange(20) / 10, abs=1e-3)


def test_replay_maps_each_animal_once_at_its_position(report_directory, dive):
    rows = read_csv(report_directory / "animals.csv")
    positions = np.array([[float(row[key]) for key in ("x_m", "y_m", "z_m")] for row in rows])
    expected = [dive.get_body_position(index) for index in range(1, len(dive.seabed.centers))]
    distances = np.linalg.norm(positions[:, None] - expected, axis=2)
    assert len(set(distances.argmin(axis=1))) == len(rows) >= 3
    assert distances.min(axis=1).max() < 0.04
    survey = read_json(report_directory / "metrics.json")["survey"]
    assert 0.9 < survey["area_m2"] < 1.6  # one view covers 0.85 m2, and the camera moves 0.2 m
    densities = [row["density_per_m2"] for row in survey["classes"].values()]
    assert sum(densities) == pytest.approx(len(rows) / survey["area_m2"])
    page = (report_directory / "report.html").read_text()
    assert all(f"<b>{row['id']}</b>" in page for row in rows)


def test_replay_output_bag_has_every_output_and_final_map(report_directory):
    bag = Bag(report_directory / "bag")
    frame_topics = "targets", "targets/grasps", "targets/graspable", "targets/selected"
    frame_topics += "segmentation/mask", "segmentation/instances"
    [message_count] = {bag.topics[f"/{topic}"].message_count for topic in frame_topics}
    assert message_count >= 19
    *_, final_map = (record.deserialize() for record in bag.read(["/targets/map"]))
    expected_ids = {row["id"] for row in read_csv(report_directory / "animals.csv")}
    assert final_map.header.frame_id == "odom"
    assert {detection.id for detection in final_map.detections} == expected_ids


def test_replay_compares_precisions_and_applies_gates(dive_bag, tmp_path):
    options = "--compare-precision", "fp32", "--min-f1", 0.3, "--min-miou", 100
    metrics = run_replay(dive_bag, tmp_path, *options, expected_code=1)
    assert metrics["compared"]["backend"]["precision"] == "fp32"
    assert metrics["compared"]["miou"] == pytest.approx(metrics["miou"], abs=4)
    [failure] = metrics["failed_gates"]
    assert "--min-miou" in failure


def test_replay_does_not_count_filtered_animals_as_misses(dive_bag, tmp_path):
    unfiltered = run_replay(dive_bag, tmp_path / "all", "--no-tracking")
    name = max(unfiltered["distinct_animals"], key=unfiltered["distinct_animals"].get)
    by_class = run_replay(dive_bag, tmp_path / "class", "--no-tracking", "--classes", name)
    assert by_class["target_f1"] == pytest.approx(unfiltered["f1"][name])
    assert by_class["scored_classes"] == [name]
    by_size = run_replay(dive_bag, tmp_path / "size", "--no-tracking", "--min-size", 5)
    missed_count = unfiltered["labelled_animals"] * (1 - unfiltered["recall"])
    assert by_size["targets"] == 0 and by_size["labelled_animals"] == pytest.approx(missed_count)


def test_replay_matches_labels_by_number_or_stamp_and_reports_others(dive, dive_bag, tmp_path):
    label_directory = tmp_path / "labels"
    label_directory.mkdir()
    for name, index in {"frame_3": 3, "1000.2": 6, "1000300000000": 9, "77": 0, "5": 5}.items():
        mask = dive.create_ground_truth(dive.render_view(index / 30)).mask
        cv2.imwrite(str(label_directory / f"{name}.png"), mask[:99] if name == "5" else mask)
    metrics = run_replay(dive_bag, tmp_path / "out", "--labels", label_directory)
    assert (metrics["labelled_frames"], metrics["unmatched_labels"]) == (3, ["77"])
    assert metrics["miou"] > 60 and "640x99" in metrics["unusable_labels"][0]


def test_replay_escapes_names_and_fails_gate_without_labels(dive_image, tmp_path):
    model, unsafe_name = load_model("multnet-rt"), "=<script>$\\x$"
    info = replace(model.info, classes=("background", unsafe_name, "_海胆", "c"))
    model_path = tmp_path / "<i>.onnx"
    model_path.write_bytes(serialize_model(onnx.load(model.path), info))
    (tmp_path / "<s>").mkdir()
    cv2.imwrite(str(tmp_path / "<s>/@<u>.png"), dive_image)
    options = "--model", model_path, "--min-f1", 0
    run_replay(tmp_path / "<s>", tmp_path / "out", *options, expected_code=1)
    page = (tmp_path / "out/report.html").read_text()
    assert "&lt;script&gt;" in page
    assert not any(tag in page for tag in ("<script", "<i>", "<s>", "<u>"))
    rows = read_csv(tmp_path / "out/targets.csv")
    assert {row["frame"] for row in rows} == {"'@<u>"}
    assert f"'{unsafe_name}" in {row["class"] for row in rows}


def test_replay_leaves_no_partial_video_on_full_disk(dive_bag, tmp_path, monkeypatch, capsys):
    draw_overlay, remaining_frames = writers.draw_overlay, [1, 2, 3]

    def draw_until_disk_is_full(*arguments):
        if not remaining_frames:
            raise OSError(errno.ENOSPC, "No space left on device")
        remaining_frames.pop()
        return draw_overlay(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(writers, "draw_overlay", draw_until_disk_is_full)
        assert run_cli("replay", dive_bag, "--video", "--out", tmp_path) == 2
    assert "No space left" in capsys.readouterr().err
    assert {path.name for path in tmp_path.iterdir()} == {"INCOMPLETE.txt", "targets.csv"}
    assert run_replay(dive_bag, tmp_path)["frames"] == 12
