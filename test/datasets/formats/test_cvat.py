import pytest
from helpers.label_files import CVAT_OUTLINES, PNG, load_ground_truths, make_cvat, open_files


def load_shapes(root, shapes):
    dataset = open_files(root, {"a.png": PNG, "annotations.xml": make_cvat(shapes)})
    return dataset, load_ground_truths(dataset)[0]


def test_parse_cvat_rotates_ellipse_clockwise(tmp_path):
    ellipse = '<ellipse label="urchin" cx="30" cy="16" rx="14" ry="3" rotation="45" source="auto"/>'
    dataset, ground_truth = load_shapes(tmp_path, [ellipse])
    assert (ground_truth.mask[23, 37], ground_truth.mask[9, 37]) == (1, 0)
    assert ground_truth.animals[0].centroid == pytest.approx((29.5, 15.5), abs=0.5)
    assert dataset.is_model_labelled


def test_parse_cvat_merges_group_and_skips_polyline(tmp_path):
    shapes = [shape.replace("/>", ' group_id="4"/>') for shape in CVAT_OUTLINES]
    dataset, ground_truth = load_shapes(tmp_path, [*shapes, '<polyline label="rope"/>'])
    assert [animal.box for animal in ground_truth.animals] == [(10, 10, 20, 10)]
    assert "skipped 1 shapes" in dataset.warnings[0]


def test_parse_cvat_reads_video_tracks(tmp_path):
    boxes = "".join(
        f'<box frame="{frame}" outside="{outside}" xtl="1" ytl="2" xbr="5" ybr="6"/>'
        for frame, outside in ((3, 0), (4, 1), (5, 0))
    )
    document = f'<annotations><track id="7" label="urchin">{boxes}</track></annotations>'
    dataset = open_files(tmp_path, {"annotations.xml": document}, allow_missing_images=True)
    assert [entry.image.stem for entry in dataset.entries] == [f"frame_00000{n}" for n in (3, 4, 5)]
    identities = [[a.identity for a in truth.animals] for truth in load_ground_truths(dataset)]
    assert identities == [["7"], [], ["7"]]
