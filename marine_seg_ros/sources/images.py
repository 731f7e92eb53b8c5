"""An image file, or a directory of them, as a frame source."""

import os
from collections import Counter
from functools import partial
from pathlib import Path

from marine_seg_ros.errors import FrameDecodeError, UserError
from marine_seg_ros.perception.decoding import IMAGE_SUFFIXES, Frame, decode_compressed
from marine_seg_ros.perception.resizing import Size
from marine_seg_ros.sources.frame_source import FrameSource, SourceFrame
from marine_seg_ros.utils.files import list_visible_files

# A dataset's labels, and the output of an earlier `predict`.
_DERIVED_DIRECTORIES = {"masks", "overlays", "segmentationclass", "segmentationobject"}


def open_image_source(path: Path) -> FrameSource:
    """Open one image, or every image in a directory and its subdirectories."""
    image_paths, warnings = _list_image_paths(path) if path.is_dir() else ([path], [])
    if not image_paths:
        raise UserError(f"{path} contains no images ({', '.join(IMAGE_SUFFIXES)}) and no bag files")
    frames = [
        SourceFrame(name, None, partial(_read_image, image_path))
        for name, image_path in zip(
            create_unique_names(image_paths, path), image_paths, strict=True
        )
    ]
    return FrameSource(
        path.name, len(frames), partial(iter, frames), warnings, has_independent_frames=True
    )


def create_unique_names(paths: list[Path], root: Path) -> list[str]:
    """Return each path's stem or, where stems collide, its path below `root` joined by "_".

    Bytes that are not UTF-8 are written as %XX, so that names can be stored in JSON and CSV.
    """
    stem_counts = Counter(path.stem.casefold() for path in paths)
    top_level_counts = Counter(path.stem.casefold() for path in paths if path.parent == root)
    names, used_names = [], set()
    for path in paths:
        counts = top_level_counts if path.parent == root else stem_counts
        is_unique = counts[path.stem.casefold()] == 1
        name = path.stem if is_unique else "_".join(path.relative_to(root).parts)
        name = os.fsencode(name).decode(errors="backslashreplace").replace("\\x", "%")
        while name.casefold() in used_names:  # a_b/c.jpg and a/b_c.jpg
            name += "_"
        used_names.add(name.casefold())
        names.append(name)
    return names


def _list_image_paths(directory: Path) -> tuple[list[Path], list[str]]:
    """Return the image paths, and warnings. Subdirectories of masks and overlays are skipped."""
    paths = [
        path for path in list_visible_files(directory) if path.suffix.lower() in IMAGE_SUFFIXES
    ]
    input_paths = [
        path
        for path in paths
        if _DERIVED_DIRECTORIES.isdisjoint(map(str.lower, path.relative_to(directory).parts[:-1]))
    ]
    if not input_paths or len(input_paths) == len(paths):
        return paths, []
    skipped_count = len(paths) - len(input_paths)
    return input_paths, [
        f"{directory}: skipped {skipped_count} masks and overlays in subdirectories"
    ]


def _read_image(path: Path, min_decode_size: Size | None) -> Frame:
    try:
        return decode_compressed(path.read_bytes(), min_decode_size, apply_orientation=True)
    except OSError as error:
        raise FrameDecodeError(str(error)) from error
