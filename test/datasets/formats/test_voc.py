import numpy as np
import pytest
from helpers.label_files import INSTANCES, PNG, VOC_BOXES, load_ground_truths, make_voc, open_files

from marine_seg_ros.errors import UserError


def test_parse_voc_makes_difficult_object_an_ignore_region(tmp_path):
    document = make_voc([VOC_BOXES[0], f"<difficult>1</difficult>{VOC_BOXES[1]}"])
    [ground_truth] = load_ground_truths(open_files(tmp_path, {"a.png": PNG, "a.xml": document}))
    assert len(ground_truth.animals) == 1
    assert np.array_equal(ground_truth.mask, (INSTANCES == 2) * 255)


def test_parse_voc_names_incomplete_box(tmp_path):
    with pytest.raises(UserError, match=r"a\.xml: a urchin <object> lacks <xmin>"):
        open_files(tmp_path, {"a.png": PNG, "a.xml": make_voc(["<bndbox/>"])})
