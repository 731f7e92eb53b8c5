import os
import resource
from pathlib import Path

import pytest

from marine_seg_ros.errors import UserError
from marine_seg_ros.utils.output_directory import append_text, lock_output_directory

SOURCE = Path("dive")


@pytest.fixture
def interrupted_directory(tmp_path):
    with pytest.raises(KeyboardInterrupt), lock_output_directory(tmp_path, "predict", SOURCE):
        (tmp_path / "output").write_text("partial")
        raise KeyboardInterrupt
    return tmp_path


def test_lock_output_directory_replaces_only_outputs_of_same_run(interrupted_directory):
    (interrupted_directory / "notes").write_text("the user's")
    with lock_output_directory(interrupted_directory, "predict", SOURCE, ["output"]):
        pass
    assert os.listdir(interrupted_directory) == ["notes"]


@pytest.mark.parametrize(("command", "source"), [("replay", SOURCE), ("predict", Path("other"))])
def test_lock_output_directory_refuses_other_run(interrupted_directory, command, source):
    with (
        pytest.raises(UserError, match="unfinished run of another"),
        lock_output_directory(interrupted_directory, command, source, ["output"]),
    ):
        pass
    assert (interrupted_directory / "output").read_text() == "partial"


def test_lock_output_directory_refuses_concurrent_run(tmp_path):
    with (
        lock_output_directory(tmp_path, "predict", SOURCE),
        pytest.raises(UserError, match="another process"),
        lock_output_directory(tmp_path, "predict", SOURCE),
    ):
        pass


def test_append_text_leaves_no_partial_line_at_file_size_limit(tmp_path):
    path, limits = tmp_path / "lines", resource.getrlimit(resource.RLIMIT_FSIZE)
    append_text(path, "first\n")
    with pytest.raises(OSError, match="lines"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (9, limits[1]))
        try:
            append_text(path, "second\n")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_text() == "first\n"
