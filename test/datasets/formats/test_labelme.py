import tracemalloc

import numpy as np
import pytest
from helpers.label_files import (
    INSTANCES,
    PNG,
    PNG_BASE64,
    SIZE,
    SQUARES,
    load_ground_truths,
    make_labelme,
    open_files,
    write_files,
)
from PIL import Image

from marine_seg_ros.datasets.dataset import open_dataset
from marine_seg_ros.datasets.formats.labelme import write_labelme_file
from marine_seg_ros.datasets.ground_truth import Region
from marine_seg_ros.errors import UserError


def load_boxes(root, shapes):
    dataset = open_files(root, {"a.png": PNG, "a.json": {"shapes": shapes}})
    return dataset, [animal.box for animal in load_ground_truths(dataset)[0].animals]


def test_parse_labelme_reads_groups_circles_rectangles_and_masks(tmp_path):
    mask_points = [[5, 5], [68, 36]]
    shapes = [
        {"label": "x", "shape_type": "rectangle", "points": [[9, 9], [0, 0]], "group_id": 0},
        {"label": "X ", "shape_type": "Circle", "points": [[50, 20], [55, 20]]},
        {
            "label": "x",
            "shape_type": "mask",
            "points": mask_points,
            "mask": PNG_BASE64,
            "group_id": 0,
        },
    ]
    dataset, boxes = load_boxes(tmp_path, shapes)
    assert len(dataset.classes) == 2
    assert boxes == [(0, 0, 35, 25), (45, 15, 11, 11)]


@pytest.mark.parametrize("shape_type", ["rotation", "quadrilateral", "rectangle"])
def test_parse_labelme_reads_four_point_shapes_of_anylabeling(tmp_path, shape_type):
    shape = {"label": "x", "shape_type": shape_type, "points": SQUARES[0], "score": None}
    dataset, boxes = load_boxes(tmp_path, [shape])
    assert (boxes, dataset.is_model_labelled) == ([(10, 10, 10, 10)], False)


@pytest.mark.parametrize(
    ("shape_type", "point_count"), [("polygon", 2), ("circle", 1), ("line", 2)]
)
def test_parse_labelme_skips_shape_without_area(tmp_path, shape_type, point_count):
    shape = {"label": "y", "shape_type": shape_type, "points": SQUARES[1][:point_count]}
    dataset, boxes = load_boxes(tmp_path, [{"label": "x", "points": SQUARES[0]}, shape])
    assert (boxes, dataset.classes) == ([(10, 10, 10, 10)], ("background", "x"))
    assert "skipped 1 shapes" in dataset.warnings[0]


@pytest.mark.parametrize("label", [None, " "])
def test_parse_labelme_rejects_empty_class_name(tmp_path, label):
    with pytest.raises(UserError, match=r"a\.json: a class name is empty"):
        load_boxes(tmp_path, [{"label": label, "points": SQUARES[0]}])


def test_parse_labelme_pairs_png_in_directory_named_like_masks(tmp_path):
    dataset = open_files(tmp_path, {"urchin_seg/a.png": PNG, "urchin_seg/a.json": make_labelme()})
    assert [entry.image for entry in dataset.entries] == [tmp_path / "urchin_seg/a.png"]


def test_parse_labelme_keeps_no_outlines_in_memory(tmp_path):
    shapes = [{"label": "urchin", "points": [[0.5 + x % 60, 0.5 + x % 30] for x in range(5000)]}]
    for index in range(10):
        write_files(tmp_path, {f"{index}.png": PNG, f"{index}.json": {"shapes": shapes}})
    open_dataset(tmp_path)  # fills the import and codec caches
    tracemalloc.start()
    dataset = open_dataset(tmp_path)
    retained_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert retained_bytes < 500_000
    assert load_ground_truths(dataset)[0].animals


@pytest.mark.parametrize("example", ["semantic_segmentation", "instance_segmentation"])
def test_parse_labelme_matches_masks_that_labelme_exports(data_directory, example):
    root = data_directory / "formats/labelme" / example
    classes = tuple((root / "data_dataset_voc/class_names.txt").read_text().splitlines())
    dataset = open_dataset(root / "data_annotated").remap_classes(classes)
    assert len(dataset.entries) == 3
    for entry in dataset.entries:
        expected = Image.open(root / f"data_dataset_voc/SegmentationClass/{entry.image.stem}.png")
        mask = dataset.load_ground_truth(entry, expected.size).mask
        assert (mask == np.asarray(expected)).mean() >= 0.995


def test_write_labelme_file_round_trips_instances(tmp_path):
    regions = [Region("urchin", instance_id == INSTANCES) for instance_id in (1, 2)]
    write_labelme_file(write_files(tmp_path, {"a.png": PNG}) / "a.png", SIZE, regions, "")
    dataset = open_dataset(tmp_path)
    assert np.array_equal(load_ground_truths(dataset)[0].instances, INSTANCES)
    assert dataset.is_model_labelled
