import numpy as np
import pytest
from helpers.label_files import (
    COCO_POLYGONS,
    INSTANCES,
    MASK,
    PNG,
    load_ground_truths,
    make_coco,
    make_rle,
    open_files,
)

from marine_seg_ros.errors import UserError


def open_coco(root, document):
    return open_files(root, {"a.png": PNG, "all.json": document})


def test_parse_coco_reads_compressed_rle(tmp_path):
    coco_mask = pytest.importorskip("pycocotools.mask", reason="pycocotools is not installed")
    rles = [coco_mask.frPyObjects(make_rle(instance_id), 32, 64) for instance_id in (1, 2)]
    document = make_coco([rle | {"counts": rle["counts"].decode()} for rle in rles])
    assert np.array_equal(load_ground_truths(open_coco(tmp_path, document))[0].instances, INSTANCES)


@pytest.mark.parametrize(
    ("fields", "animal_count", "ignored_area"),
    [({"attributes": {"occluded": False}}, 2, 0), ({}, 1, 100)],
    ids=["cvat", "coco"],
)
def test_parse_coco_ignores_crowds_but_not_cvat_masks(tmp_path, fields, animal_count, ignored_area):
    document = make_coco([COCO_POLYGONS[0], make_rle(2)], **fields)
    document["annotations"][1]["iscrowd"] = 1
    dataset = open_coco(tmp_path, document)
    [ground_truth] = load_ground_truths(dataset)
    assert len(ground_truth.animals) == animal_count
    assert (ground_truth.mask == 255).sum() == ignored_area
    assert any("iscrowd" in warning for warning in dataset.warnings) == bool(ignored_area)


def test_parse_coco_makes_crowd_box_an_ignore_region(tmp_path):
    document = make_coco()
    document["annotations"][1]["iscrowd"] = 1
    [ground_truth] = load_ground_truths(open_coco(tmp_path, document))
    assert (ground_truth.has_masks, len(ground_truth.animals)) == (False, 1)
    assert np.array_equal(ground_truth.mask, (INSTANCES == 2) * 255)


def test_parse_coco_makes_image_box_only_if_one_outline_is_missing(tmp_path):
    [ground_truth] = load_ground_truths(open_coco(tmp_path, make_coco([COCO_POLYGONS[0], []])))
    assert (ground_truth.has_masks, len(ground_truth.animals)) == (False, 2)
    assert not ground_truth.mask.any()


def test_parse_coco_drops_roboflow_root_category(tmp_path):
    document = make_coco(COCO_POLYGONS)
    document["categories"] = [
        {"id": 0, "name": "my-project", "supercategory": "none"},
        {"id": 7, "name": "urchin", "supercategory": "my-project"},
        {"id": 8, "name": "scallop", "supercategory": "my-project"},
    ]
    assert open_coco(tmp_path, document).classes == ("background", "sea_urchin", "scallop")


def test_parse_coco_accepts_string_ids_and_flat_polygons(tmp_path):
    document = make_coco([polygons[0] for polygons in COCO_POLYGONS], image_id="3", category_id="7")
    assert np.array_equal(load_ground_truths(open_coco(tmp_path, document))[0].mask, MASK)


def test_parse_coco_does_not_take_tagged_image_as_empty(tmp_path):
    document = make_coco([])
    document["images"][0]["tag"] = "starfish"
    with pytest.raises(UserError, match="no labelled images"):
        open_coco(tmp_path, document)


def test_parse_coco_rejects_label_for_other_image_size(tmp_path):
    document = make_coco()
    document["images"][0]["width"] = 128
    with pytest.raises(UserError, match="for an image of 128x32, but the image is 64x32"):
        load_ground_truths(open_coco(tmp_path, document))
