"""The files below a dataset's root, classified as images, masks and label files."""

import re
from pathlib import Path

from marine_seg_ros.datasets.path_matching import PathMatcher, split_written_path
from marine_seg_ros.perception.decoding import IMAGE_SUFFIXES
from marine_seg_ros.utils.files import list_visible_files

_MASK_WORDS = "masks?|labels?|annotations?|segmentation(class|object)?|seg|gt|ground.?truth"
_MASK_DIRECTORY = re.compile(rf"(^|[\W_])({_MASK_WORDS})$|annot$")
MASK_SUFFIX = re.compile(rf"[-_. ]({_MASK_WORDS})$", re.IGNORECASE)


class FileIndex:
    def __init__(
        self,
        root: Path,
        allow_missing_images: bool = False,
        excluded_directory: Path | None = None,
    ) -> None:
        self.root = root
        self.allow_missing_images = allow_missing_images
        self.files = list_visible_files(root)
        if excluded_directory and excluded_directory.resolve().is_relative_to(root.resolve()):
            excluded_directory = root / excluded_directory.resolve().relative_to(root.resolve())
            self.files = [path for path in self.files if excluded_directory not in path.parents]
        self.images: list[Path] = []
        self.masks: list[Path] = []
        for path in self.list_by_suffix(*IMAGE_SUFFIXES):
            if not path.parent.name.endswith("Visualization"):  # written by LabelMe's exporters
                (self.masks if self._is_mask(path) else self.images).append(path)
        self._image_matcher = PathMatcher(root, self.images)
        self._masks_by_stem_path = {path.with_suffix(""): path for path in self.masks}

    def list_by_suffix(self, *suffixes: str) -> list[Path]:
        return [path for path in self.files if path.suffix.lower() in suffixes]

    def find_by_name(self, *names: str) -> Path | None:
        """Return the shallowest file that has one of `names`, which are in lower case."""
        matches = [path for path in self.files if path.name.lower() in names]
        return min(matches, key=lambda path: len(path.parts), default=None)

    def get_directory_names(self, path: Path) -> list[str]:
        """Return the directories between the root and `path`, in lower case."""
        return [part.lower() for part in path.parts[len(self.root.parts) : -1]]

    def find_image(self, label_path: Path, *written_paths: str) -> Path | None:
        """Return the image of the first of `written_paths` that matches one.

        Raises:
            ValueError: Several images match equally well.
        """
        for written_path in written_paths:
            matches = self._image_matcher.find_matches(written_path, label_path)
            if len(matches) > 1:
                raise ValueError(f"matches both {matches[0]} and {matches[1]}; rename one")
            if matches:
                return matches[0]
        # A PNG next to its label file is an image, even in a directory named like "urchin_seg".
        neighbor = self._masks_by_stem_path.get(label_path.with_suffix(""))
        return neighbor if label_path.suffix.lower() not in IMAGE_SUFFIXES else None

    def require_image(self, label_path: Path, *written_paths: str) -> Path:
        """Like `find_image`. With `allow_missing_images`, the result may not exist."""
        if image_path := self.find_image(label_path, *written_paths):
            return image_path
        parts = split_written_path(written_paths[0])
        if not (self.allow_missing_images and parts):
            raise ValueError(f"its image {written_paths[-1]} is missing")
        name = written_paths[0].strip().replace("\\", "/").rpartition("/")[2]
        suffix = "" if name.lower().endswith(IMAGE_SUFFIXES) else ".png"
        directories = [part for part in parts[:-1] if part != ".."]
        return label_path.parent.joinpath(*directories, name + suffix)

    def _is_mask(self, path: Path) -> bool:
        if path.suffix.lower() in (".jpg", ".jpeg"):
            return False
        for name in reversed(self.get_directory_names(path)):
            if name in ("images", "jpegimages"):
                break
            if _MASK_DIRECTORY.search(name):
                return True
        return bool(MASK_SUFFIX.search(path.stem))
