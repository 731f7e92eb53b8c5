"""One contract for every label format."""

import numpy as np
import pytest
from helpers.label_files import (
    BOX_DATASETS,
    BOXES,
    COCO_POLYGONS,
    DATASETS,
    INSTANCE_DATASETS,
    INSTANCES,
    MASK,
    PNG,
    SEMANTIC_DATASETS,
    SIZE,
    YOLO_BOXES,
    get_splits,
    load_ground_truths,
    make_coco,
    make_labelme,
    open_files,
    write_files,
)
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from marine_seg_ros.datasets.dataset import open_dataset
from marine_seg_ros.errors import UserError


@pytest.mark.parametrize("name", INSTANCE_DATASETS | SEMANTIC_DATASETS)
def test_open_dataset_gives_same_masks_for_each_format(name, tmp_path):
    dataset = open_files(tmp_path, DATASETS[name])
    [entry] = dataset.entries
    ground_truth = dataset.load_ground_truth(entry, dataset.load_frame(entry).size)
    assert (dataset.classes, dataset.warnings) == (("background", "sea_urchin"), [])
    assert ground_truth.has_masks and not dataset.is_model_labelled
    assert np.array_equal(ground_truth.mask, MASK)
    assert np.array_equal(ground_truth.instances, INSTANCES if name in INSTANCE_DATASETS else MASK)


@pytest.mark.parametrize("name", BOX_DATASETS)
def test_open_dataset_gives_same_boxes_for_each_format(name, tmp_path):
    dataset = open_files(tmp_path, DATASETS[name])
    [ground_truth] = load_ground_truths(dataset)
    assert (dataset.classes, dataset.warnings) == (("background", "sea_urchin"), [])
    assert [animal.box for animal in ground_truth.animals] == BOXES
    assert [animal.centroid for animal in ground_truth.animals] == [(15, 15), (25, 15)]
    assert not (ground_truth.has_masks or ground_truth.mask.any() or ground_truth.instances.any())


@pytest.mark.parametrize("name", ["labelme", "coco_rle", "yolo", "cvat", "voc_boxes", "indexed"])
def test_open_dataset_accepts_missing_images_on_request(name, tmp_path):
    files = {path: content for path, content in DATASETS[name].items() if content is not PNG}
    with pytest.raises(UserError, match=r"its image .* is missing"):
        open_files(tmp_path, files)
    dataset = open_dataset(tmp_path, allow_missing_images=True)
    assert load_ground_truths(dataset)[0].animals[0].box[:2] == (10, 10)
    assert dataset.entries[0].image.stem in ("a", "x")


@given(
    st.sampled_from(sorted(DATASETS)),
    st.integers(0, 400),
    st.sampled_from(["", "0", "-", "null", '"', "9e99", "nan", "[]", ",", "<"]),
)
def test_open_dataset_names_any_corrupt_label_file(tmp_path_factory, name, offset, junk):
    root = write_files(tmp_path_factory.mktemp("dataset"), DATASETS[name])
    path = min(path for path in root.rglob("*.*") if path.suffix.lower() not in (".png", ".jpg"))
    text = path.read_text(encoding="utf-8-sig")
    offset %= len(text)
    path.write_text(text[:offset] + junk + text[offset + 1 :], encoding="utf-8")
    try:
        assert load_ground_truths(open_dataset(root))[0].mask.shape == SIZE[::-1]
    except UserError as error:
        assert str(root) in str(error)


def test_open_dataset_reports_corrupt_and_unpaired_files(tmp_path):
    extra_files = {
        "photos/unlabelled.png": PNG,
        "labels/corrupt.json": "{",
        "labels/orphan.json": make_labelme(imagePath="o.png"),
    }
    dataset = open_files(tmp_path, DATASETS["labelme"] | extra_files)
    assert dataset.unusable_label_count == 2
    names = ("corrupt.json", "orphan.json", "unlabelled.png")
    assert all(name in warning for name, warning in zip(names, dataset.warnings, strict=True))


def test_open_dataset_prefers_image_own_label_to_orphan_of_same_name(tmp_path):
    files = {"dive1/labels/1.txt": "", "dive2/labels/1.txt": YOLO_BOXES, "dive2/images/1.png": PNG}
    [ground_truth] = load_ground_truths(open_files(tmp_path, files))
    assert len(ground_truth.animals) == 2


def test_open_dataset_reads_bare_directory_of_yolo_files(tmp_path):
    dataset = open_files(tmp_path, {"frame_7.txt": YOLO_BOXES}, allow_missing_images=True)
    assert [entry.image.stem for entry in dataset.entries] == ["frame_7"]


def test_open_dataset_prefers_format_that_covers_most_images(tmp_path):
    files = {f"images/{index}.png": PNG for index in range(3)}
    files |= {f"masks/{index}.png": MASK for index in range(3)}
    dataset = open_files(tmp_path, files | {"images/0.json": make_labelme()})
    assert (dataset.format, len(dataset.entries)) == ("masks", 3)
    assert "also has LabelMe labels for 1 images" in dataset.warnings[0]


def test_open_dataset_infers_has_masks_of_empty_image_from_its_split(tmp_path):
    files = {}
    for split, outlines in (("train", COCO_POLYGONS), ("val", ([], []))):
        document = make_coco(outlines)
        document["images"].append({"id": 4, "file_name": "empty.png"})
        files |= {f"{split}/a.png": PNG, f"{split}/empty.png": PNG, f"{split}/all.json": document}
    ground_truths = load_ground_truths(open_files(tmp_path, files))
    assert [ground_truth.has_masks for ground_truth in ground_truths] == [True, True, False, False]


def test_open_dataset_counts_linked_image_once_and_holds_it_out(tmp_path):
    write_files(tmp_path, {"train/a.png": PNG, "train/b.png": PNG, "val/a.txt": YOLO_BOXES})
    write_files(tmp_path, {"train/a.txt": YOLO_BOXES, "train/b.txt": YOLO_BOXES})
    (tmp_path / "val/a.png").symlink_to("../train/a.png")
    (tmp_path / "zlatest").symlink_to("train")
    assert get_splits(open_dataset(tmp_path)) == {"train/b.png": "train", "val/a.png": "val"}


@pytest.mark.parametrize(
    "files",
    [
        {"a.json": make_labelme(flags={"model-labelled": True})},
        {"a.json": make_labelme(), "MODEL_LABELLED.txt": "outlined by SAM"},
        {"all.json": make_coco(score=0.9)},
        {"all.json": make_coco() | {"info": {"description": "Model-labelled outlines"}}},
        {"a.txt": "0 0.5 0.5 0.2 0.2 0.91"},
    ],
)
def test_dataset_is_model_labelled_if_files_say_so(tmp_path, files):
    assert open_files(tmp_path, {"a.png": PNG} | files).is_model_labelled


def test_dataset_remap_classes_makes_unknown_class_background(tmp_path):
    document = make_labelme()
    document["shapes"][1]["label"] = "scallop"
    dataset = open_files(tmp_path, {"a.png": PNG, "a.json": document})
    dataset = dataset.remap_classes(("background", "starfish", "sea_urchin"))
    assert np.array_equal(load_ground_truths(dataset)[0].mask, (INSTANCES == 1) * 2)
    assert "'scallop' is unknown to the model" in dataset.warnings[0]


def test_dataset_load_frame_applies_exif_orientation(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(MASK * 200)).save(tmp_path / "a.jpg", exif=exif)
    dataset = open_files(tmp_path, {"a.json": make_labelme(imageWidth=64, imageHeight=32)})
    frame = dataset.load_frame(dataset.entries[0])
    assert np.array_equal(frame.pixels[..., 0] > 100, load_ground_truths(dataset)[0].mask)


@pytest.mark.parametrize(
    "name",
    [
        "formats/labelme/tutorial", "formats/labelme/primitives",
        "formats/labelme/bbox_detection/data_annotated",
        "formats/labelme/bbox_detection/data_dataset_voc",
        "formats/labelme/instance_segmentation/data_dataset_coco",
        "formats/labelme/instance_segmentation/data_dataset_voc",
        "formats/datumaro/coco_dataset/coco_instances",
        "formats/datumaro/yolo_dataset/yolov8_segmentation", "leaves", "contest/val",
    ],
)  # fmt: skip
def test_open_dataset_reads_exports_of_real_tools(data_directory, name):
    dataset = open_dataset(data_directory / name)
    entry = dataset.entries[-1]
    ground_truth = dataset.load_ground_truth(entry, dataset.load_frame(entry).size)
    assert ground_truth.animals or ground_truth.mask.any()
