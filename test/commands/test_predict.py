import json
import signal
import subprocess
import sys

import av
import cv2
import numpy as np
import pytest
from helpers.support import read_targets_jsonl, run_cli
from helpers.video import write_video

from marine_seg_ros.evaluation import writers
from marine_seg_ros.inference.model_file import find_model
from marine_seg_ros.utils.output_directory import MARKER_NAME


@pytest.fixture
def image_directory(tmp_path, dive):
    directory = tmp_path / "images"
    directory.mkdir()
    for index, name in enumerate(("f2.JPG", "f10.png", "f11.png")):
        cv2.imwrite(str(directory / name), dive.render_view(index / 30).pixels)
    (directory / "._f2.JPG").write_bytes(b"from macOS")
    return directory


def read_mask(output_directory, name):
    return cv2.imread(str(output_directory / f"masks/{name}.png"), cv2.IMREAD_UNCHANGED)


def test_predict_writes_masks_and_targets_for_directory(image_directory, tmp_path, capsys):
    (image_directory / "f11.jpg").write_bytes(b"corrupt")
    cv2.imwrite(str(image_directory / "f12.png"), np.zeros((30, 40), np.uint8))
    output_directory = tmp_path / "out"
    assert run_cli("predict", image_directory, "--out", output_directory, "--overlays") == 0
    records = read_targets_jsonl(output_directory)
    assert [record["frame"] for record in records] == ["f2", "f10", "f11.jpg", "f11.png", "f12"]
    assert [record.get("blind", "")[:5] for record in records] == ["", "", "undec", "", "black"]
    ids = [target["id"] for record in records for target in record["targets"]]
    assert len(set(ids)) == len(ids) >= 6 and records[0]["stamp"] is None
    mask = read_mask(output_directory, "f2")
    assert mask.shape == (480, 640) and 0 < mask.max() <= 3
    assert np.array_equal(read_mask(output_directory, "f12"), np.full((30, 40), 255))
    assert "1 of 5 frames are blind: black (first: f12)" in capsys.readouterr().err
    assert {path.name for path in output_directory.iterdir()} == {
        "masks",
        "overlays",
        "targets.jsonl",
    }


@pytest.mark.parametrize("source_type", ["video", "bag", "images"])
def test_predict_keeps_ids_along_sequence(source_type, image_directory, dive, dive_bag, tmp_path):
    video_frames = [
        av.VideoFrame.from_ndarray(dive.render_view(index / 30).pixels, "bgr24")
        for index in range(3)
    ]
    for index, video_frame in enumerate(video_frames):
        video_frame.pts = index
    arguments = {
        "video": [write_video(tmp_path / "dive.mp4", video_frames)],
        "bag": [dive_bag],
        "images": [image_directory, "--track"],
    }[source_type]
    assert run_cli("predict", *arguments, "--out", tmp_path / "out") == 0
    records = read_targets_jsonl(tmp_path / "out")
    second_ids, third_ids = (
        {target["id"] for target in record["targets"]} for record in records[1:3]
    )
    assert len(second_ids & third_ids) >= 3
    if source_type == "video":
        assert [record["stamp"] for record in records] == pytest.approx([0, 0.1, 0.2])


@pytest.mark.parametrize(
    ("arguments", "expected_cause"),
    [
        (["missing.png"], "does not exist"),
        (["corrupt.png"], "not an image"),
        (["corrupt.mp4"], "image, video or bag"),
        (["corrupt.mcap"], "no readable messages"),
        (["empty"], "no images"),
        (["images", "--model", "nothing"], "one of: accurate, multnet-rt"),
        (["images", "--model", "corrupt.png"], "corrupt"),
        (["images", "--model", "flipped.onnx"], "checksum"),
        (["images", "--score-threshold", "7"], "from 0 to 1"),
        (["images", "--out", "images"], "already exists"),
    ],
)
def test_predict_gives_one_error_for_bad_input(
    image_directory, tmp_path, monkeypatch, capsys, arguments, expected_cause
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    for suffix in ("png", "mp4", "mcap"):
        (tmp_path / f"corrupt.{suffix}").write_text("text " * 50)
    model_bytes = bytearray(find_model("multnet-rt").read_bytes())
    model_bytes[len(model_bytes) // 2] ^= 0x40
    (tmp_path / "flipped.onnx").write_bytes(model_bytes)
    assert run_cli("predict", "--out", "out", *arguments) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert expected_cause in line and not (tmp_path / "out").exists()


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_predict_keeps_finished_frames_when_interrupted(
    signal_number, dive_bag, tmp_path, monkeypatch, request
):
    previous_handler = signal.signal(signal_number, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal_number, previous_handler))
    append_text = writers.append_text

    def append_and_interrupt(path, text):
        if not path.exists():
            signal.raise_signal(signal_number)
        append_text(path, text)

    arguments = "predict", dive_bag, "--out", tmp_path / "out"
    with monkeypatch.context() as patch:
        patch.setattr(writers, "append_text", append_and_interrupt)
        assert run_cli(*arguments) == 130
    names = [record["frame"] for record in read_targets_jsonl(tmp_path / "out")]
    assert names == sorted(path.stem for path in (tmp_path / "out/masks").iterdir())
    assert 1 <= len(names) < 12 and (tmp_path / "out" / MARKER_NAME).exists()
    assert run_cli(*arguments) == 0
    assert len(read_targets_jsonl(tmp_path / "out")) == 12
    assert run_cli(*arguments) == 2


def test_predict_on_one_image_imports_only_what_it_needs(image_directory, tmp_path):
    code = (
        "import json, sys; from marine_seg_ros.cli import main; main(sys.argv[1:]);"
        "print(json.dumps([name for name, module in sys.modules.items() if module]))"
    )
    arguments = "predict", image_directory / "f2.JPG", "--out", tmp_path / "out"
    output = subprocess.check_output([sys.executable, "-c", code, *arguments], text=True)
    modules = set(json.loads(output.splitlines()[-1]))
    assert "marine_seg_ros.pipeline" in modules
    unneeded = {"torch", "marine_seg_train", "openvino_telemetry", "av", "rosbags", "matplotlib"}
    assert not modules & unneeded
