from pathlib import Path

import pytest

from marine_seg_ros.datasets.path_matching import PathMatcher

ROOT = Path("/data")
DIVES = ["dive1/images/0001.jpg", "dive1/images/0002.jpg", "dive2/images/0001.jpg"]
SPLITS = ["images/train2017/a.jpg", "images/valid/a.jpg"]


@pytest.mark.parametrize(
    ("paths", "referrer", "written_path", "expected"),
    [
        (DIVES, "dive2/labels/0001.txt", "0001", [DIVES[2]]),
        (DIVES, "dive2/labels/0002.txt", "0002", []),
        (DIVES, "splits/test.txt", "dive2/images/0001.jpg", [DIVES[2]]),
        (DIVES, "splits/test.txt", "dive2/images/0002.jpg", []),
        (DIVES, "splits/test.txt", "0002", [DIVES[1]]),
        (DIVES, "splits/test.txt", "0001", [DIVES[0], DIVES[2]]),
        (DIVES, "all.json", "C:\\Users\\me\\Dive2\\images\\0001.JPG", [DIVES[2]]),
        (DIVES, "train.txt", "/content/old/location/0002.jpg", [DIVES[1]]),
        (DIVES, "annotations/dive2.json", "0001.jpg", [DIVES[2]]),
        (SPLITS, "annotations/instances_train2017.json", "a.jpg", [SPLITS[0]]),
        (SPLITS, "annotations/instances_val.json", "a.jpg", [SPLITS[1]]),
        (SPLITS, "labels/val/a.txt", "a", [SPLITS[1]]),
        (["a.jpg", "a.png"], "a.json", "a.png", ["a.png"]),
        (["a.jpg", "old/a.jpg"], "a.json", "a", ["a.jpg"]),
        (["1.5.jpg", "1.jpg"], "train.txt", "1.5", ["1.5.jpg"]),
        (["he\u0301risson.jpg"], "all.json", "h\u00e9risson.jpg", ["he\u0301risson.jpg"]),
    ],
)
def test_path_matcher_identifies_images_by_path(paths, referrer, written_path, expected):
    matcher = PathMatcher(ROOT, [ROOT / path for path in paths])
    assert matcher.find_matches(written_path, ROOT / referrer) == [ROOT / path for path in expected]
