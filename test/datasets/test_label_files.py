import json

import pytest

from marine_seg_ros.datasets.label_files import read_lines, read_text

TEMPLATES = [
    "{}",
    "background\r\n{}\r\n",
    json.dumps({"shapes": [{"label": "{}"}], "imageData": "/9j+4AAQSkZJRgABAQ" * 2000}),
    json.dumps({"counts": "RXo46d9=J4L5M2O2M2O0O2O0O2O001N1" * 500, "name": "{}"}),
]


@pytest.mark.parametrize(
    ("name", "legacy_encoding"),
    [("海参", "gbk"), ("海胆", "gb18030"), ("étoile de mer", "cp1252"), ("Müll", "cp1252"),
     ("трепанг", "utf-8"), ("ナマコ", "utf-8"), ("starfish", "ascii")],
)  # fmt: skip
@pytest.mark.parametrize("template", TEMPLATES, ids=["name", "lines", "labelme", "coco"])
def test_read_text_detects_encoding(tmp_path, name, legacy_encoding, template):
    text, path = template.replace("{}", name), tmp_path / "labels"
    for encoding in (legacy_encoding, "utf-8", "utf-8-sig", "utf-16"):
        path.write_bytes(text.encode(encoding))
        assert read_text(path) == text


@pytest.mark.parametrize(
    ("text", "expected"), [("", []), ("# title\r\n\r\n a b \rc", ["a b", "c"])]
)
def test_read_lines_skips_empty_lines_and_comments(tmp_path, text, expected):
    (tmp_path / "a.txt").write_bytes(text.encode())
    assert read_lines(tmp_path / "a.txt") == expected
