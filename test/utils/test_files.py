import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from marine_seg_ros.errors import UserError
from marine_seg_ros.utils.files import (
    list_visible_files,
    require_empty_output_path,
    write_atomically,
    write_bytes,
    write_json,
)


def test_write_atomically_keeps_previous_file_on_error(tmp_path):
    path = tmp_path / "file"
    write_bytes(path, b"old")
    with pytest.raises(OSError, match="file"), write_atomically(path) as temporary_path:
        temporary_path.write_bytes(b"new")
        raise OSError(28, "No space left on device")
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"old"


def test_write_atomically_recovers_from_killed_writer(tmp_path):
    code = (
        "import os, pathlib, sys; from marine_seg_ros.utils.files import write_atomically\n"
        "with write_atomically(pathlib.Path(sys.argv[1])) as path: path.mkdir(); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", code, tmp_path / "bag"]).returncode == 9
    assert require_empty_output_path(tmp_path) == tmp_path and list(tmp_path.iterdir())
    with write_atomically(tmp_path / "bag") as temporary_path:
        temporary_path.mkdir()
    assert os.listdir(tmp_path) == ["bag"]
    with pytest.raises(UserError, match="already exists"):
        require_empty_output_path(tmp_path)


def test_write_bytes_serializes_concurrent_writers(tmp_path):
    contents = [bytes([value]) * 10_000 for value in range(200)]
    with ThreadPoolExecutor(4) as executor:
        list(executor.map(lambda data: write_bytes(tmp_path / "file", data, sync=False), contents))
    assert os.listdir(tmp_path) == ["file"] and (tmp_path / "file").read_bytes() in contents


def test_write_json_keeps_file_name_that_is_not_utf8(tmp_path):
    name = os.fsdecode(b"h\xe9risson")
    write_json(tmp_path / "names.json", [name])
    assert json.loads((tmp_path / "names.json").read_text()) == [name]


def test_list_visible_files_visits_each_real_directory_once(tmp_path):
    root = tmp_path / "root"
    for name in ("root/dive/10.png", "root/dive/9.png", "root/dive/._9.png", "outside/1.png"):
        write_bytes(tmp_path / name, b"")
    for name, target in {"a": "root/dive", "dive/cycle": "root", "linked": "outside"}.items():
        (root / name).symlink_to(tmp_path / target)
    names = [str(path.relative_to(root)) for path in list_visible_files(root)]
    assert names == ["dive/9.png", "dive/10.png", "linked/1.png"]
