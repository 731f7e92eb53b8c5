import pytest
from helpers.label_files import PNG, YOLO_BOXES, get_splits, make_coco, open_files


def make_yolo_files(*stem_paths):
    files = {f"{path}.png": PNG for path in stem_paths}
    return files | {f"{path.replace('images/', 'labels/')}.txt": YOLO_BOXES for path in stem_paths}


@pytest.mark.parametrize(
    ("directories", "expected"),
    [
        (["Train", "valid", "TEST"], ["train", "val", "test"]),
        (["train2017", "images_val", "test set"], ["train", "val", "test"]),
        (
            ["tank_test", "test dive 3", "pool-test", "test1", "contest", "train"],
            [None] * 5 + ["train"],
        ),
        (["ISIC_Training_Input", "ISIC_Test_Input"], ["train", "test"]),
        (["train/tank_test", "val/test_rig"], ["train", "val"]),
    ],
)
def test_assign_splits_uses_only_directories_that_name_a_split(tmp_path, directories, expected):
    files = make_yolo_files(*(f"{directory}/test" for directory in directories))
    splits = get_splits(open_files(tmp_path / "test", files))
    assert [splits[f"{directory}/test.png"] for directory in directories] == expected


@pytest.mark.parametrize(
    ("stems", "expected"),
    [(["instances_val2017"], ["val"]), (["tank_test"], [None]),
     (["urchins_train", "urchins_test"], ["train", "test"])],
)  # fmt: skip
def test_assign_splits_uses_coco_file_name(tmp_path, stems, expected):
    files = {f"{index}.png": PNG for index in range(len(stems))}
    files |= {
        f"{stem}.json": make_coco(file_name=f"{index}.png") for index, stem in enumerate(stems)
    }
    assert list(get_splits(open_files(tmp_path, files)).values()) == expected


def test_assign_splits_keeps_equal_stems_apart(tmp_path):
    files = make_yolo_files("dive1/images/1", "dive2/images/1", "dive3/images/1")
    files |= {"splits/train.txt": "dive1/images/1.png", "splits/crowded.txt": "dive2\\images\\1"}
    assert list(get_splits(open_files(tmp_path, files)).values()) == ["train", "crowded", None]


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ("train: one.txt\nval: ./two.txt", ["train", "val"]),
        ("train: ../images/a\ntest: /content/data/images/b/", ["train", "test"]),
        ("train: [images/a, images/b/1.png]\nval:\ntest:", ["train", "train"]),
        ("train: images\nval: images", ["train", "train"]),
        ("train: images\nval: images/b", ["train", "val"]),
    ],
)
def test_assign_splits_follows_data_yaml(tmp_path, config, expected):
    files = make_yolo_files("images/a/1", "images/b/1")
    files |= {"one.txt": "./images/a/1.png", "two.txt": "data/images/b/1.png"}
    files["data.yaml"] = f"{config}\nnames: [urchin]"
    assert list(get_splits(open_files(tmp_path, files)).values()) == expected


def test_assign_splits_holds_out_image_in_two_lists(tmp_path):
    lists = {"train": "1\n2", "test": "2\n3\n9", "trainval": "1\n2\n3"}
    files = {f"ImageSets/Main/{name}.txt": lines for name, lines in lists.items()}
    dataset = open_files(tmp_path, make_yolo_files("1", "2", "3") | files)
    assert list(get_splits(dataset).values()) == ["train", "test", "test"]
    assert "1 lines match no image, such as '9'" in dataset.warnings[0]
    assert "1 images are in both train and test" in dataset.warnings[1]
