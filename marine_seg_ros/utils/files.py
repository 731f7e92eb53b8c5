"""Atomic file writing that never replaces a user's work, and directory listing."""

import fcntl
import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from marine_seg_ros.errors import UserError

_STAGING_SUFFIX = ".partial"


@contextmanager
def write_atomically(path: Path, sync: bool = True) -> Iterator[Path]:
    """Yield a temporary path for a file or directory, which becomes `path` on success.

    Args:
        path: The destination. An existing directory, such as `.`, stays and receives the files.
        sync: Flush a file to storage before the rename, so that it survives a power loss.
    """
    path = Path(os.path.abspath(path))
    is_directory = path.is_dir()
    path.parent.mkdir(parents=True, exist_ok=True)
    staging_directory = (path if is_directory else path.parent) / f".{path.name}{_STAGING_SUFFIX}"
    with _lock_staging_directory(staging_directory):
        temporary_path = staging_directory / path.name
        try:
            yield temporary_path
        except OSError as error:
            if error.errno and error.filename is None:
                error.filename = str(path)  # a failed write(), as on a full disk, names no file
            raise
        if sync and temporary_path.is_file():
            with temporary_path.open("rb") as file:
                os.fsync(file.fileno())
        if is_directory and temporary_path.is_dir():
            for child in temporary_path.iterdir():
                os.replace(child, path / child.name)
        else:
            os.replace(temporary_path, path)


@contextmanager
def _lock_staging_directory(directory: Path) -> Iterator[None]:
    """Wait for any other writer of `directory`, and delete what a killed writer left in it."""
    while True:
        with suppress(FileExistsError):  # `exist_ok` raises if another writer then removes it
            directory.mkdir()
        with suppress(FileNotFoundError):  # the previous writer has just removed the directory
            descriptor = os.open(directory, os.O_RDONLY)
            with suppress(OSError):  # some network file systems have no locks
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            if os.fstat(descriptor).st_nlink:
                break
            os.close(descriptor)
    try:
        for leftover in directory.iterdir():
            remove_path(leftover)
        yield
    finally:
        shutil.rmtree(directory, ignore_errors=True)
        os.close(descriptor)


def remove_path(path: Path) -> None:
    """Delete a file or a directory tree, if it exists."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes, sync: bool = True) -> None:
    with write_atomically(path, sync) as temporary_path:
        temporary_path.write_bytes(data)


def write_json(path: Path, value: Any) -> None:
    text = json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False)
    # A file name that is not UTF-8 has lone surrogates, which this turns into JSON escapes.
    write_bytes(path, text.encode(errors="backslashreplace"))


def write_image(path: Path, pixels: np.ndarray) -> None:
    # Images are written once per frame, where an fsync each would dominate the run time.
    write_bytes(path, cv2.imencode(path.suffix, pixels)[1].tobytes(), sync=False)


def is_staging_path(path: Path) -> bool:
    return path.name.startswith(".") and path.name.endswith(_STAGING_SUFFIX)


def require_empty_output_path(path: Path) -> Path:
    """Return `path`, or raise UserError if it is a file or a directory with contents."""
    if path.is_file() or (path.is_dir() and not all(map(is_staging_path, path.iterdir()))):
        raise UserError(f"{path} already exists. Remove it, or choose another output path.")
    return path


def get_natural_sort_key(name: object) -> list[Any]:
    """Return a sort key that orders frame2 before frame10."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", str(name))]


def list_visible_files(directory: Path) -> list[Path]:
    """Return the files below `directory` in natural order, without hidden ones such as `._*`.

    Symbolic links are followed, but each real directory is listed once, by its real path if that
    is below `directory`.
    """
    paths: list[Path] = []
    visited: set[str] = set()
    roots = [directory]
    for root in roots:
        for parent, subdirectory_names, file_names in os.walk(root):
            if (real_path := os.path.realpath(parent)) in visited:
                subdirectory_names.clear()
                continue
            visited.add(real_path)
            subdirectory_names[:] = sorted(
                name for name in subdirectory_names if not name.startswith(".")
            )
            subdirectories = (Path(parent, name) for name in subdirectory_names)
            roots.extend(filter(Path.is_symlink, subdirectories))
            paths += [Path(parent, name) for name in file_names if not name.startswith(".")]
    return sorted(paths, key=get_natural_sort_key)
