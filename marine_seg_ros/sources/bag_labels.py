"""Ground truth on a bag's own topics: writing its messages, and reading them."""

import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from marine_seg_ros import topics
from marine_seg_ros.class_names import IGNORE, normalize_class_name
from marine_seg_ros.datasets.ground_truth import (
    GroundTruth,
    GroundTruthInstance,
    create_ground_truth_from_mask,
)
from marine_seg_ros.datasets.rasterization import require_size
from marine_seg_ros.errors import FrameDecodeError, UserError
from marine_seg_ros.messages import UNKNOWN_POSE
from marine_seg_ros.perception.codecs.raw_images import view_image_data
from marine_seg_ros.perception.decoding import decode_message
from marine_seg_ros.perception.resizing import Size, get_size
from marine_seg_ros.rosbag.reader import Bag
from marine_seg_ros.rosbag.typestore import BAG_MESSAGES, deserialize, make_message, serialize
from marine_seg_ros.sources.frame_source import FrameSource
from marine_seg_ros.sources.label_matching import LabelLoaders, attach_labels
from marine_seg_ros.sources.topic_selection import (
    GROUND_TRUTH_PATTERN,
    IMAGE_TYPES,
    find_named_topic,
)
from marine_seg_ros.utils.files import write_image
from marine_seg_ros.utils.timestamps import get_stamp_nanoseconds

# Replaces the mask topic for a frame with box-only labels: IGNORE in ignored regions, else 0.
IGNORED_REGIONS_TOPIC = "ground_truth/ignored_regions"
_MAKE_BAG_MASK_TOPICS = {f"/{topics.GROUND_TRUTH_MASK}", f"/{IGNORED_REGIONS_TOPIC}"}


def make_ground_truth_messages(
    ground_truth: GroundTruth, header: Any, classes: Sequence[str]
) -> dict[str, Any]:
    detections = []
    for animal in ground_truth.animals:
        left, top, width, height = animal.box
        box = left + width / 2 - 0.5, top + height / 2 - 0.5, 0.0, width, height
        pose = (*animal.centroid, 0.0), UNKNOWN_POSE[1], np.zeros(36)
        class_name = classes[animal.class_id]
        detections.append(
            BAG_MESSAGES.make_detection(header, animal.identity, class_name, 1.0, box, pose)
        )
    mask_topic = topics.GROUND_TRUTH_MASK if ground_truth.has_masks else IGNORED_REGIONS_TOPIC
    return {
        mask_topic: BAG_MESSAGES.make_image(header, ground_truth.mask),
        topics.GROUND_TRUTH_ANIMALS: make_message(
            "vision_msgs/Detection2DArray", header=header, detections=detections
        ),
    }


def attach_bag_labels(
    source: FrameSource, bag: Bag, classes: tuple[str, ...], requested_topic: str | None
) -> FrameSource:
    """Return `source` with the ground truth of the bag's label topic, if it has one."""
    if requested_topic:
        mask_topics = {find_named_topic(bag, requested_topic, *IMAGE_TYPES)}
    else:
        mask_topics = set(filter(GROUND_TRUTH_PATTERN.search, bag.find_topics(*IMAGE_TYPES)))
        mask_topics -= set(source.topics.values())
    if not mask_topics:
        return source
    if len(mask_topics) > 1 and mask_topics != _MAKE_BAG_MASK_TOPICS:
        raise UserError(
            f"{bag.path} has several label topics; choose with --truth-topic: "
            f"{', '.join(sorted(mask_topics))}"
        )
    return attach_labels(source, _BagLabelCache(bag, mask_topics, classes).loaders, by_stamp=True)


class _BagLabelCache:
    """A bag's labels in temporary files, since they may be logged long after their frames."""

    def __init__(self, bag: Bag, mask_topics: set[str], classes: tuple[str, ...]) -> None:
        self._temporary_directory = tempfile.TemporaryDirectory(prefix="marine-seg-")
        self._class_ids = {normalize_class_name(name): index for index, name in enumerate(classes)}
        self._class_id_by_value = np.full(256, -1)
        self._class_id_by_value[[*range(len(classes)), IGNORE]] = [*range(len(classes)), IGNORE]
        label_topics = set(mask_topics)
        if mask_topics <= _MAKE_BAG_MASK_TOPICS:
            label_topics.add(f"/{topics.GROUND_TRUTH_ANIMALS}")
            label_info = bag.read_first_message(f"/{topics.GROUND_TRUTH_LABEL_INFO}")
            for entry in label_info.class_map if label_info else ():
                self._class_id_by_value[entry.class_id % 256] = self._get_class_id(entry.class_name)
        self.loaders: LabelLoaders = {}
        for record in bag.read(label_topics):
            stamp = record.nanoseconds
            with suppress(FrameDecodeError):  # it gets no file, which is reported on loading
                message = record.deserialize()
                stamp = get_stamp_nanoseconds(message) or stamp
                self._store_message(stamp, message)
            if record.topic in mask_topics:
                has_masks = record.topic != f"/{IGNORED_REGIONS_TOPIC}"
                self.loaders[str(stamp)] = partial(self._load_ground_truth, stamp, has_masks)

    def _get_class_id(self, class_name: str) -> int:
        return self._class_ids.get(normalize_class_name(class_name), 0)

    def _get_path(self, stamp: int, suffix: str) -> Path:
        return Path(self._temporary_directory.name, f"{stamp}{suffix}")

    def _store_message(self, stamp: int, message: Any) -> None:
        if hasattr(message, "detections"):
            self._get_path(stamp, ".cdr").write_bytes(serialize(message))
        elif getattr(message, "encoding", "").lower() in ("mono16", "16uc1"):
            values = np.minimum(view_image_data(message, 1, "u2"), IGNORE).astype(np.uint8)
            write_image(self._get_path(stamp, ".png"), values)
        else:
            pixels = decode_message(message).pixels
            if (pixels[..., :1] == pixels).all():
                write_image(self._get_path(stamp, ".png"), pixels[..., 0])

    def _load_ground_truth(self, stamp: int, has_masks: bool, size: Size) -> GroundTruth:
        mask_path, animals_path = self._get_path(stamp, ".png"), self._get_path(stamp, ".cdr")
        try:
            if not mask_path.exists():
                raise ValueError("it is corrupt or in colour; record class ids as mono8")
            if not (has_masks or animals_path.exists()):
                raise ValueError(f"its message on {topics.GROUND_TRUTH_ANIMALS} is missing")
            mask = self._class_id_by_value[
                np.asarray(cv2.imread(str(mask_path), cv2.IMREAD_GRAYSCALE))
            ]
            require_size(get_size(mask), size)
            if mask.min() < 0:
                raise ValueError("it has values that are not the model's class ids")
        except ValueError as error:
            raise UserError(f"the label stamped {stamp}: {error}") from error
        mask = mask.astype(np.uint8)
        if not animals_path.exists():
            return create_ground_truth_from_mask(mask)
        message = deserialize(animals_path.read_bytes(), "vision_msgs/msg/Detection2DArray", False)
        animals = [
            animal for animal in map(self._convert_detection, message.detections) if animal.class_id
        ]
        return GroundTruth(mask, np.zeros(mask.shape, np.uint16), animals, has_masks)

    def _convert_detection(self, detection: Any) -> GroundTruthInstance:
        box, result = detection.bbox, detection.results[0]
        left = box.center.position.x + 0.5 - box.size_x / 2
        top = box.center.position.y + 0.5 - box.size_y / 2
        return GroundTruthInstance(
            self._get_class_id(result.hypothesis.class_id),
            (left, top, box.size_x, box.size_y),
            (result.pose.pose.position.x, result.pose.pose.position.y),
            detection.id,
        )
