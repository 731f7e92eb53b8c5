"""Resolution of the image paths written in label files, which may come from another machine."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from marine_seg_ros.perception.decoding import IMAGE_SUFFIXES

Parts = tuple[str, ...]  # normalized directory names

# Directories that say what type of file they hold, and not which images.
_ROLE_DIRECTORY = re.compile(
    r"(jpeg|png)?(images?|imgs?)|masks?|labels?|annotations?|segmentation(class|object)?|gt"
    r"|jsons?|xmls?|splits|imagesets|main"
)
SPLIT_NAMES = {
    "train": "train", "training": "train", "test": "test", "testing": "test",
    "val": "val", "valid": "val", "validation": "val",
}  # fmt: skip


def split_written_path(written_path: str) -> Parts:
    """Return the components of a POSIX or Windows path, in lower case and Unicode NFC."""
    text = unicodedata.normalize("NFC", written_path.strip()).casefold().replace("\\", "/")
    return tuple(part for part in text.split("/") if part not in ("", "."))


def remove_image_suffix(name: str) -> str:
    stem, suffix = posixpath.splitext(name)
    return stem if suffix.lower() in IMAGE_SUFFIXES else name


class PathMatcher:
    """Finds which of `paths`, all below `root`, a label file or a split list refers to."""

    def __init__(self, root: Path, paths: Iterable[Path]) -> None:
        self._root_part_count = len(root.parts)
        self._by_stem: dict[str, list[tuple[Parts, Path]]] = defaultdict(list)
        self._by_group_and_stem: dict[tuple[Parts, str], list[tuple[Parts, Path]]] = {}
        self._groups: set[Parts] = set()
        for path in paths:
            parts = self._get_parts(path)
            group, stem = _get_group(parts[:-1]), posixpath.splitext(parts[-1])[0]
            self._by_stem[stem].append((parts, path))
            self._by_group_and_stem.setdefault((group, stem), []).append((parts, path))
            self._groups.add(group)

    def find_matches(self, written_path: str, referrer: Path) -> list[Path]:
        """Return the best matches for `written_path`; several only if it is ambiguous.

        Args:
            written_path: A name or a path, with or without its image suffix.
            referrer: The file that contains `written_path`.
        """
        written_parts, referrer_parts = split_written_path(written_path), self._get_parts(referrer)
        if not written_parts:
            return []
        stem = remove_image_suffix(written_parts[-1])
        joined_path = posixpath.normpath("/".join(referrer_parts[:-1] + written_parts[:-1]))
        group = _get_group(split_written_path(joined_path))
        candidates = self._by_group_and_stem.get((group, stem))
        if candidates is None or not group:
            candidates = self._by_stem.get(stem, [])
            if group in self._groups:  # dive2/0001.jpg is missing: dive1/0001.jpg is not it
                candidates = [
                    (parts, path)
                    for parts, path in candidates
                    if set(group) <= set(_get_group(parts[:-1]))
                ]
        if len(candidates) < 2:
            return [path for _, path in candidates]
        hint_words = _get_words(referrer_parts + written_parts[:-1])

        def score_candidate(parts: Parts) -> tuple[int, ...]:
            return (
                _count_common_suffix(parts[:-1], written_parts[:-1]),
                "/".join(parts[:-1]) == joined_path.removeprefix("."),
                len(hint_words & _get_words(_get_group(parts[:-1]))),
                _get_group(parts[:-1]) == group,
                parts[-1] == written_parts[-1],
            )

        scores = [score_candidate(parts) for parts, _ in candidates]
        best_score = max(scores)
        return [
            path for (_, path), score in zip(candidates, scores, strict=True) if score == best_score
        ]

    def _get_parts(self, path: Path) -> Parts:
        return split_written_path("/".join(path.parts[self._root_part_count :]))


@lru_cache(maxsize=4096)
def _get_group(directories: Parts) -> Parts:
    """dive1/images and labels/dive1 are both the group ("dive1",)."""
    return tuple(
        SPLIT_NAMES.get(name, name) for name in directories if not _ROLE_DIRECTORY.fullmatch(name)
    )


def _get_words(parts: Parts) -> set[str]:
    return {SPLIT_NAMES.get(word, word) for word in re.findall(r"[^\W_]+", " ".join(parts))}


def _count_common_suffix(first: Parts, second: Parts) -> int:
    pairs = list(zip(reversed(first), reversed(second), strict=False))
    return next((index for index, (a, b) in enumerate(pairs) if a != b), len(pairs))
