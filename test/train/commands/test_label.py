import json
import os

import cv2
import numpy as np
import pytest
from helpers.label_files import (
    BOXES,
    MASK,
    PNG,
    YOLO_BOXES,
    get_splits,
    load_ground_truths,
    write_files,
)
from helpers.support import compute_foreground_iou, run_cli

from marine_seg_ros.datasets.dataset import open_dataset
from marine_seg_train import sam_segmenter


class BoxFillingSegmenter:
    """Stands in for SAM. It fills each box, and is interrupted after `remaining_count` images."""

    remaining_count = 100
    fill_value = True

    def __init__(self, model_name, input_size):
        pass

    def segment_boxes(self, pixels, boxes):
        if not self.remaining_count:
            raise KeyboardInterrupt
        self.remaining_count -= 1
        return [
            (np.full((int(height), int(width)), self.fill_value), (int(x), int(y)))
            for x, y, width, height in boxes
        ]


@pytest.fixture
def box_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(sam_segmenter, "SamSegmenter", BoxFillingSegmenter)
    files = {f"{index}.png": PNG for index in range(3)}
    files |= {f"{index}.txt": YOLO_BOXES for index in range(3)}
    files |= {"classes.txt": "urchin", "splits/train.txt": "0\n1", "splits/crowded.txt": "2"}
    return write_files(tmp_path / "boxes", files)


def test_label_resumes_and_keeps_corrections(box_directory, monkeypatch, capsys):
    output_directory = box_directory / "out"
    monkeypatch.setattr(BoxFillingSegmenter, "remaining_count", 2)
    assert run_cli("label", box_directory, "--out", output_directory) == 130
    (output_directory / "train/0.json").write_text(json.dumps({"shapes": []}))
    monkeypatch.setattr(BoxFillingSegmenter, "remaining_count", 1)
    assert run_cli("label", box_directory, "--out", output_directory) == 0
    assert "resuming: 2 of 3" in capsys.readouterr().out
    dataset = open_dataset(output_directory)
    expected_splits = {"crowded/2.png": "crowded", "train/0.png": "train", "train/1.png": "train"}
    assert get_splits(dataset) == expected_splits
    boxes = [[animal.box for animal in truth.animals] for truth in load_ground_truths(dataset)]
    assert boxes == [BOXES, [], BOXES]


def test_label_refuses_directory_with_other_files(box_directory, tmp_path, capsys):
    write_files(tmp_path / "notes", {"a.txt": "text"})
    assert run_cli("label", box_directory, "--out", tmp_path / "notes") == 2
    assert run_cli("label", box_directory, "--out", tmp_path / "out") == 0
    other_directory = write_files(tmp_path / "other", {"0.png": PNG, "0.txt": YOLO_BOXES})
    assert run_cli("label", other_directory, "--out", tmp_path / "out") == 2
    assert "holds labels for another dataset" in capsys.readouterr().err


def test_label_ignores_box_in_which_no_object_is_found(box_directory, tmp_path, monkeypatch):
    monkeypatch.setattr(BoxFillingSegmenter, "fill_value", False)
    assert run_cli("label", box_directory, "--out", tmp_path / "out") == 0
    assert np.array_equal(load_ground_truths(open_dataset(tmp_path / "out"))[0].mask, MASK * 255)


def test_label_outlines_boxes_with_sam(dive, tmp_path):
    model = os.environ.get("MARINE_SEG_SAM") or pytest.skip("MARINE_SEG_SAM names no SAM 2.1")
    view = dive.render_view(0)
    expected = dive.create_ground_truth(view)
    cv2.imwrite(str(tmp_path / "a.png"), view.pixels)
    lines = []
    for animal in expected.animals:
        x, y, width, height = np.divide(animal.box, (640, 480, 640, 480))
        lines.append(f"{animal.class_id} {x + width / 2} {y + height / 2} {width} {height}")
    (tmp_path / "a.txt").write_text("\n".join(lines))
    assert run_cli("label", tmp_path, "--out", tmp_path / "out", "--model", model) == 0
    dataset = open_dataset(tmp_path / "out")
    mask = dataset.load_ground_truth(dataset.entries[0], (640, 480)).mask
    assert compute_foreground_iou(mask, expected.mask) > 0.8
    assert dataset.is_model_labelled
