"""Output directories of long commands: an interrupted run keeps its work and can be repeated."""

import fcntl
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from marine_seg_ros.errors import UserError
from marine_seg_ros.utils.files import is_staging_path, remove_path, require_empty_output_path

MARKER_NAME = "INCOMPLETE.txt"


@contextmanager
def lock_output_directory(
    directory: Path, command: str, source: Path, output_names: Iterable[str] = ()
) -> Iterator[None]:
    """Mark `directory` as incomplete until the block ends without an exception.

    `directory` must be empty, or marked by a stopped run of the same `command` on the same
    `source`. In that case the entries in `output_names` are deleted first, and all others stay.
    """
    marker_path = directory / MARKER_NAME
    marker_text = (
        f"`marine-seg {command}` has not finished {json.dumps(str(source.resolve()))}.\n"
        "If it has stopped, the files here cover only the first frames. Run it again.\n"
    )
    is_marked = marker_path.is_file()
    if not is_marked:
        require_empty_output_path(directory)
    is_new_directory = not directory.exists()
    directory.mkdir(parents=True, exist_ok=True)
    with marker_path.open("a+", errors="replace") as marker:
        try:
            fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise UserError(
                f"another process is writing to {directory}. Choose another output path."
            ) from error
        marker.seek(0)
        if marker.read() == marker_text:
            for name in output_names:
                remove_path(directory / name)
        elif _has_outputs(directory):
            raise UserError(
                f"{directory} holds an unfinished run of another command or source. "
                "Remove it, or choose another output path."
            )
        for leftover in filter(is_staging_path, directory.iterdir()):
            remove_path(leftover)
        try:
            marker.truncate(0)
            os.write(marker.fileno(), marker_text.encode())
            yield
        except BaseException:
            if not _has_outputs(directory):
                marker_path.unlink()
                if is_new_directory:
                    with suppress(OSError):
                        directory.rmdir()
            raise
        marker_path.unlink()


def _has_outputs(directory: Path) -> bool:
    return any(
        path.name != MARKER_NAME and not is_staging_path(path) for path in directory.iterdir()
    )


def append_text(path: Path, text: str) -> None:
    """Append all of `text` or none of it, so that a full disk leaves no partial line."""
    data = text.encode(errors="backslashreplace")
    with path.open("ab", buffering=0) as file:
        original_size = file.tell()
        try:
            while data:
                data = data[file.write(data) :]
        except OSError as error:
            file.truncate(original_size)
            error.filename = str(path)
            raise
