import numpy as np
import pytest
from helpers.label_files import INSTANCES, MASK, PNG, RGB_MASK, load_ground_truths, open_files
from PIL import Image

from marine_seg_ros.errors import UserError


@pytest.mark.parametrize(
    ("image_orientation", "mask_orientation", "mask_quarter_turns"),
    [(3, 3, 2), (3, 1, 0), (6, 6, 1), (6, 1, 0), (6, 1, 1)],
)
def test_parse_masks_orients_mask_like_displayed_image(
    tmp_path, image_orientation, mask_orientation, mask_quarter_turns
):
    image_quarter_turns = {3: 2, 6: 1}[image_orientation]
    for name, orientation, quarter_turns in (
        ("a.jpg", image_orientation, image_quarter_turns),
        ("a_mask.png", mask_orientation, mask_quarter_turns),
    ):
        exif = Image.Exif()
        exif[0x0112] = orientation
        Image.fromarray(np.rot90(MASK, quarter_turns)).save(tmp_path / name, exif=exif)
    assert np.array_equal(load_ground_truths(open_files(tmp_path, {}))[0].mask, MASK)


def test_parse_masks_pairs_object_masks_by_path(tmp_path):
    files = {}
    for dive, object_ids in (("dive1", INSTANCES), ("dive2", MASK)):
        files[f"JPEGImages/{dive}/a.png"] = PNG
        files[f"SegmentationClass/{dive}/a.png"] = MASK
        files[f"SegmentationObject/{dive}/a.png"] = object_ids
    ground_truths = load_ground_truths(open_files(tmp_path, files))
    assert [len(ground_truth.animals) for ground_truth in ground_truths] == [2, 1]


@pytest.mark.parametrize(
    "text",
    [
        "Pixel Value, Class\n0, background\n1, scallop\n2, echinus",
        "My classes\n\nPixel Value;Class;\n0;background;\n2;echinus;\n1;scallop;\n;;",
        "Class,Pixel Value\nunlabeled,0\nscallop,1.0\nechinus,2E+00",
        '"1"\t"scallop"\n"2"\t"echinus"',
    ],
)
def test_parse_masks_names_values_from_roboflow_csv(tmp_path, text):
    files = {"a.png": PNG, "a_mask.png": INSTANCES, "_classes.csv": text}
    dataset = open_files(tmp_path, files, default_class_names=("background", "starfish"))
    class_ids = [animal.class_id for animal in load_ground_truths(dataset)[0].animals]
    assert [dataset.classes[class_id] for class_id in class_ids] == ["sea_urchin", "scallop"]
    assert len(dataset.classes) == 3


def test_parse_masks_rejects_colors_without_color_table(tmp_path):
    with pytest.raises(UserError, match=r"write labelmap\.txt"):
        open_files(tmp_path, {"a.png": PNG, "a_mask.png": RGB_MASK, "classes.txt": "urchin"})
