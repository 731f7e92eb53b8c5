import hashlib
import json
import shutil
import subprocess
import sys

import cv2
import pytest
from helpers.support import read_json, run_cli

from marine_seg_ros.class_names import MARINE_CLASSES
from marine_seg_ros.inference.model_file import find_model


@pytest.fixture
def mask_dataset(dive, tmp_path):
    root = tmp_path / "data"
    for name in ("images", "masks"):
        (root / name).mkdir(parents=True)
    for index in range(4):
        view = dive.render_view(7 * index)
        cv2.imwrite(str(root / f"images/{index}.png"), view.pixels)
        cv2.imwrite(str(root / f"masks/{index}.png"), dive.create_ground_truth(view).mask)
    return root


@pytest.fixture
def box_dataset(dive, mask_dataset):
    shutil.rmtree(mask_dataset / "masks")
    coco = {
        "images": [
            {"id": index, "file_name": f"images/{index}.png", "width": 640, "height": 480}
            for index in range(4)
        ],
        "categories": [
            {"id": class_id, "name": MARINE_CLASSES[class_id]} for class_id in (1, 2, 3)
        ],
        "annotations": [
            {"image_id": index, "category_id": animal.class_id, "bbox": animal.box}
            for index in range(4)
            for animal in dive.create_ground_truth(dive.render_view(7 * index)).animals
        ],
    }
    (mask_dataset / "boxes.json").write_text(json.dumps(coco))
    return mask_dataset


def run_to_metrics(command, source, output_directory, *options):
    assert run_cli(command, source, "--out", output_directory, *options) == 0
    return read_json(output_directory / "metrics.json")


def test_eval_gives_only_target_metrics_for_boxes(box_dataset, tmp_path, capsys):
    metrics = run_to_metrics("eval", box_dataset, tmp_path / "out")
    assert metrics["labelled_frames"] == 4 and metrics["target_f1"] > 0.6
    assert metrics["miou"] is None
    output = capsys.readouterr().out
    assert "scored 4 of 4" in output and "mIoU" not in output


@pytest.mark.parametrize("dataset_fixture", ["mask_dataset", "box_dataset"])
def test_eval_equals_replay_of_dataset_bag(dataset_fixture, request, tmp_path):
    dataset = request.getfixturevalue(dataset_fixture)
    assert run_cli("make-bag", "--dataset", dataset, "--out", tmp_path / "bag") == 0
    expected = run_to_metrics("eval", dataset, tmp_path / "eval")
    metrics = run_to_metrics("replay", tmp_path / "bag", tmp_path / "replay")
    for name in ("labelled_frames", "target_f1", "miou", "false_targets_per_frame", "tracking"):
        assert metrics[name] == expected[name]
    assert run_to_metrics("replay", tmp_path / "bag", tmp_path / "tracked", "--tracking")[
        "tracking"
    ]


def test_eval_fails_when_most_labels_are_unusable(mask_dataset, tmp_path, capsys):
    for index in range(3):
        (mask_dataset / f"masks/{index}.png").write_bytes(b"corrupt")
    assert run_cli("eval", mask_dataset, "--out", tmp_path / "out") == 2
    output = capsys.readouterr()
    assert "3 of 4 labels are unusable" in output.err and "F1" not in output.out


def test_eval_excludes_training_images_of_run(mask_dataset, tmp_path, capsys):
    run_directory = tmp_path / "run"
    run_directory.mkdir()
    shutil.copy(find_model("multnet-rt"), run_directory / "model.onnx")
    (run_directory / "run.json").write_text("{}")
    model_option = "--model", run_directory / "model.onnx"
    unrecorded = run_to_metrics("eval", mask_dataset, tmp_path / "unrecorded", *model_option)
    assert any("If it was trained on these images" in note for note in unrecorded["notes"])

    hashes = [
        hashlib.sha256(path.read_bytes()).hexdigest() for path in mask_dataset.glob("images/*")
    ]
    record = {"train": hashes[:3], "val": hashes[3:], "datasets": [str(mask_dataset)]}
    (run_directory / "images.json").write_text(json.dumps(record))
    assert run_to_metrics("eval", run_directory, tmp_path / "by_run")["frames"] == 1
    compared = run_to_metrics(
        "eval", mask_dataset, tmp_path / "compared", "--compare-model", run_directory / "model.onnx"
    )
    assert compared["frames"] == compared["compared"]["frames"] == 1

    (run_directory / "images.json").write_text(json.dumps(record | {"train": hashes}))
    assert run_cli("eval", run_directory, "--out", tmp_path / "none") == 2
    assert "trained on all 4" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("dataset_name", "split", "scorer", "scorer_argument"),
    [
        ("seabed", "crowded", "score.py", "crowded"),
        ("contest", "val", "score_boxes.py", "contest/val/boxes.json"),
    ],
)
def test_eval_agrees_with_reference_scorer(
    data_directory, dataset_name, split, scorer, scorer_argument, tmp_path
):
    dataset = data_directory / dataset_name
    assert (
        run_cli("make-bag", "--dataset", dataset, "--split", split, "--out", tmp_path / "bag") == 0
    )
    assert run_cli("predict", tmp_path / "bag", "--out", tmp_path / "predictions") == 0
    command = [
        sys.executable,
        data_directory.parent / scorer,
        tmp_path / "predictions",
        scorer_argument,
    ]
    reference = json.loads(subprocess.check_output(command, cwd=data_directory))
    metrics = run_to_metrics("replay", tmp_path / "bag", tmp_path / "out")
    for name, expected in reference.items():
        tolerance = {"iou": 0.051, "miou": 0.0051, "centroid_error_px": 0.0051}.get(name, 0.00051)
        actual = metrics[name]
        if isinstance(expected, dict):
            actual = {key: value or 0 for key, value in actual.items()}
        assert actual == pytest.approx(expected, abs=tolerance), name
    evaluated = run_to_metrics("eval", dataset, tmp_path / "eval", "--split", split)
    assert evaluated["target_f1"] == pytest.approx(reference["target_f1"], abs=0.01)
