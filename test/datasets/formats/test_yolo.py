import pytest
from helpers.label_files import PNG, YOLO_POLYGONS, load_ground_truths, open_files

from marine_seg_ros.errors import UserError


@pytest.mark.parametrize(
    ("line", "config"),
    [
        ("0,0.5,0.5,0.25,0.5", ""),
        ("0 0,5 0,5 0,25 0,5", ""),
        ("0.0\t.5\t5e-1\t0.25\t0.5\t", ""),
        ("0 0.5 0.5 0.25 0.5 0.87", ""),
        ("0 0.5 0.5 0.25 0.5 0.4 0.4 2 0.6 0.6 2", "kpt_shape: [2, 3]"),
    ],
    ids=["commas", "decimal_commas", "tabs", "confidence", "pose"],
)
def test_parse_yolo_reads_box_line_variants(tmp_path, line, config):
    files = {"a.png": PNG, "a.txt": line, "data.yaml": f"names:\n  0: no\n{config}"}
    dataset = open_files(tmp_path, files)
    assert [animal.box for animal in load_ground_truths(dataset)[0].animals] == [(24, 8, 16, 16)]
    assert dataset.classes == ("background", "no")


@pytest.mark.parametrize(
    ("line", "message"),
    [("0 32 16 16 16", "between 0 and 1"), ("1 0.5 0.5 0.2 0.2", "class index 1 is not among")],
)
def test_parse_yolo_names_invalid_line(tmp_path, line, message):
    with pytest.raises(UserError, match=message):
        open_files(tmp_path, {"a.png": PNG, "a.txt": line, "classes.txt": "urchin"})


def test_parse_yolo_takes_image_without_label_file_as_background(tmp_path):
    names = ("val/labelled", "val/background", "val/corrupt", "test/unlabelled")
    files = {f"images/{name}.png": PNG for name in names}
    files |= {"labels/val/labelled.txt": YOLO_POLYGONS, "labels/val/corrupt.txt": "0 x"}
    dataset = open_files(tmp_path, files)
    assert [entry.image.stem for entry in dataset.entries] == ["background", "labelled"]
    ground_truth = load_ground_truths(dataset)[0]
    assert (ground_truth.animals, ground_truth.has_masks) == ([], True)
    assert dataset.unusable_label_count == 1
