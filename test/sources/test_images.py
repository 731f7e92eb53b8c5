import os
from pathlib import Path

from helpers.label_files import PNG, write_files

from marine_seg_ros.sources.images import create_unique_names, open_image_source


def test_open_image_source_includes_subdirectories_but_not_masks(tmp_path):
    names = ("1.png", "dive/1.png", "dive/2.png", "out/masks/1.png")
    source = open_image_source(write_files(tmp_path, dict.fromkeys(names, PNG)))
    assert [frame.name for frame in source.iter_frames()] == ["1", "dive_1.png", "2"]
    assert "skipped 1 masks and overlays" in source.warnings[0]


def test_create_unique_names_separates_paths_that_join_to_one_name():
    paths = [Path("site/1_left/a.jpg"), Path("site_1/left/a.jpg"), Path("b.jpg"), Path("B.png")]
    expected = ["site_1_left_a.jpg", "site_1_left_a.jpg_", "b.jpg", "B.png"]
    assert create_unique_names(paths, Path()) == expected


def test_create_unique_names_escapes_bytes_that_are_not_utf8():
    assert create_unique_names([Path(os.fsdecode(b"h\xe9risson.jpg"))], Path()) == ["h%e9risson"]
