"""Opening a path as a frame source, whatever it holds.

The bag, video and label readers are imported on use, to keep start-up short for one image.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from marine_seg_ros.errors import UserError
from marine_seg_ros.perception.decoding import IMAGE_SUFFIXES
from marine_seg_ros.sources.frame_source import FrameSource
from marine_seg_ros.sources.images import open_image_source
from marine_seg_ros.utils.files import list_visible_files

if TYPE_CHECKING:
    from marine_seg_ros.rosbag.reader import Bag


def open_frame_source(
    path: Path,
    requested_topics: Mapping[str, str | None] | None = None,
    label_classes: tuple[str, ...] = (),
    label_topic: str | None = None,
) -> FrameSource:
    """Open an image, a directory of images, a video or a bag.

    Args:
        requested_topics: The bag's topics that the user named, by the node's names for them.
        label_classes: If given, a bag's label topic becomes ground truth with these class ids.
        label_topic: That topic, if it cannot be found by its name.
    """
    if not path.exists():
        raise UserError(f"{path} does not exist")
    if path.is_file() and path.suffix.lower() in IMAGE_SUFFIXES:
        return open_image_source(path)
    if bag := _open_bag(path.parent if path.name == "metadata.yaml" else path):
        from marine_seg_ros.sources.bag import open_bag_source
        from marine_seg_ros.sources.bag_labels import attach_bag_labels

        source = open_bag_source(bag, requested_topics or {})
        return (
            attach_bag_labels(source, bag, label_classes, label_topic) if label_classes else source
        )
    if path.is_dir():
        return open_image_source(path)
    from marine_seg_ros.sources.video import open_video_source

    return open_video_source(path)


def _open_bag(path: Path) -> "Bag | None":
    from marine_seg_ros.rosbag.reader import Bag, list_bag_files

    if list_bag_files(path):
        return Bag(path)
    if path.is_dir() and not any(
        child.suffix.lower() in IMAGE_SUFFIXES for child in path.iterdir()
    ):
        bag_directories = {
            str(file.parent) for file in list_visible_files(path) if list_bag_files(file)
        }
        if bag_directories:
            raise UserError(
                f"{path} is not a bag; name one of: {', '.join(sorted(bag_directories))}"
            )
    return None
