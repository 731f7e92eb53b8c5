"""Choosing which of a bag's topics feed each input of the node.

On the vehicle the user remaps each input. In a bag the choice is made from frame ids and names.
"""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

from marine_seg_ros import topics
from marine_seg_ros.errors import FrameDecodeError, UserError

if TYPE_CHECKING:
    from marine_seg_ros.rosbag.reader import Bag

IMAGE_TYPES = ("Image", "CompressedImage")
CAMERA_TYPES = (*IMAGE_TYPES, "FFMPEGPacket")
GROUND_TRUTH_PATTERN = re.compile(r"truth|(^|[/_])(gt|labels?)([/_]|$)", re.IGNORECASE)
# The command-line option for each input that may be ambiguous.
TOPIC_OPTIONS = {
    topics.IMAGE: "--topic",
    topics.CAMERA_INFO: "--camera-info-topic",
    topics.DEPTH: "--depth-topic",
    topics.DISPARITY: "--disparity-topic",
    topics.ALTITUDE: "--altitude-topic",
    topics.IMU: "--imu-topic",
    topics.ODOMETRY: "--odometry-topic",
}
DISABLED_TOPIC = "none"

# image_transport's suffixes, in order of preference.
_TRANSPORTS = ("", "/compressed", "/compressedDepth", "/zstd", "/ffmpeg", "/h264", "/h265")
_OUTPUT_IMAGE_PATTERN = re.compile(r"segmentation/|(^|[/_])(masks?|disparity|confidence)($|/|_map)")
_REGISTERED_PATTERN = re.compile(r"aligned|registered|/(depth|disparity)$")
_ALTIMETER_PATTERN = re.compile(r"alti|\balt\b|bottom|down|dvl|\bping(1d)?\b|echo|height")
_OBSTACLE_SENSOR_PATTERN = re.compile(
    r"forward|fwd|front|obstacle|collision|rear|back|side|left|right|\bup(ward)?\b|\bfls\b|gripper"
)
_CAMERA_IMU_PATTERN = re.compile(r"cam|zed|\boak|realsense|\bd4\d\d|optical")
_TF_SAMPLE_COUNT = 500  # messages read to list the frames in /tf


def find_named_topic(bag: "Bag", requested_topic: str, *message_types: str) -> str:
    for topic in bag.find_topics(*message_types):
        if topic.lstrip("/") == requested_topic.lstrip("/"):
            return topic
    raise UserError(
        f"{bag.path} has no {' or '.join(message_types)} topic {requested_topic}. "
        f"{bag.describe_topics()}"
    )


def select_topics(bag: "Bag", requested_topics: Mapping[str, str | None]) -> dict[str, str]:
    """Return the bag's topic for each input that has one, and add doubts to `bag.warnings`.

    The keys of `requested_topics` and of the result are the node's topic names.
    """
    camera_topic = _select_camera_topic(bag, requested_topics.get(topics.IMAGE))
    selector = _SensorTopicSelector(bag, camera_topic)
    selected_topics = {topics.IMAGE: camera_topic}
    for role in topics.INPUT_TYPES:
        if topic := selector.select_topic(role, requested_topics.get(role)):
            selected_topics[role] = topic
    return selected_topics


def _select_camera_topic(bag: "Bag", requested_topic: str | None) -> str:
    if requested_topic:
        return find_named_topic(bag, requested_topic, *CAMERA_TYPES)
    camera_topics = _find_camera_topics(bag)
    if not camera_topics:
        raise UserError(f"{bag.path} has no camera images. {bag.describe_topics()}")
    if len(camera_topics) > 1:
        raise UserError(
            f"{bag.path} has several cameras; choose with --topic: {', '.join(camera_topics)}"
        )
    return camera_topics[0]


def _find_camera_topics(bag: "Bag") -> list[str]:
    return [
        topic
        for topic in _deduplicate_transports(bag.find_topics(*CAMERA_TYPES))
        if not GROUND_TRUTH_PATTERN.search(topic)
        and not _OUTPUT_IMAGE_PATTERN.search(topic)
        and not _is_depth_topic(bag, topic)
    ]


def _is_depth_topic(bag: "Bag", topic: str) -> bool:
    message = bag.read_first_message(topic)
    encoding = getattr(message, "encoding", None) or getattr(message, "format", "")
    encoding = encoding.partition(";")[0].upper()
    return (
        encoding in ("16UC1", "32FC1")
        or (encoding in ("MONO16", "ZSTD") and "depth" in topic and "to_depth" not in topic)
        or topic.endswith("/compressedDepth")
    )


def _remove_transport(topic: str) -> str:
    base_topic, _, suffix = topic.rpartition("/")
    return base_topic if f"/{suffix}" in _TRANSPORTS else topic


def _deduplicate_transports(image_topics: list[str]) -> list[str]:
    """Keep the preferred transport of each base topic."""
    return [
        next(base_topic + suffix for suffix in _TRANSPORTS if base_topic + suffix in image_topics)
        for base_topic in dict.fromkeys(map(_remove_transport, image_topics))
    ]


def _get_camera_info_topic(image_topic: str) -> str:
    return _remove_transport(image_topic).rpartition("/")[0] + "/camera_info"


def _count_shared_namespaces(first_topic: str, second_topic: str) -> int:
    pairs = list(zip(first_topic.split("/")[1:-1], second_topic.split("/")[1:-1], strict=False))
    return next((index for index, pair in enumerate(pairs) if pair[0] != pair[1]), len(pairs))


def _prefer_topics(candidates: list[str], *predicates: Callable[[str], object]) -> list[str]:
    """Narrow `candidates` by each predicate in turn, unless it would leave none."""
    for predicate in predicates:
        candidates = list(filter(predicate, candidates)) or candidates
    return candidates


class _SensorTopicSelector:
    def __init__(self, bag: "Bag", camera_topic: str) -> None:
        self._bag, self._camera_topic = bag, camera_topic
        self._first_messages: dict[str, Any] = {}

    def select_topic(self, role: str, requested_topic: str | None) -> str | None:
        message_type = topics.INPUT_TYPES[role].rpartition("/")[2]
        message_types = IMAGE_TYPES if role == topics.DEPTH else (message_type,)
        if requested_topic and requested_topic.lower() == DISABLED_TOPIC:
            return None
        if requested_topic:
            return find_named_topic(self._bag, requested_topic, *message_types)
        if role not in TOPIC_OPTIONS:
            return self._select_by_suffix(role, message_type)
        candidates = _deduplicate_transports(self._bag.find_topics(*message_types))
        if role == topics.DEPTH:
            candidates = [
                topic
                for topic in candidates
                if topic != self._camera_topic and _is_depth_topic(self._bag, topic)
            ]
        if not candidates:
            return None
        filter_candidates, rejection = {
            topics.CAMERA_INFO: (self._filter_camera_info, "not known to be this camera's"),
            topics.DEPTH: (self._filter_registered, "not registered to this camera"),
            topics.DISPARITY: (self._filter_registered, "not registered to this camera"),
            topics.ALTITUDE: (self._filter_altimeters, "not a downward altimeter, by its name"),
            topics.IMU: (self._filter_imus, "a camera's IMU, with no TF for its mounting"),
            topics.ODOMETRY: (self._filter_odometry, ""),
        }[role]
        matches = filter_candidates(candidates)
        if len(matches) == 1:
            return matches[0]
        self._bag.warnings.append(
            f"{', '.join(matches or candidates)} not used: "
            f"{'the choice is ambiguous' if matches else rejection}. "
            f"Name the right topic with {TOPIC_OPTIONS[role]}."
        )
        return None

    def _select_by_suffix(self, role: str, message_type: str) -> str | None:
        """Return the topic with the node's own name, in any namespace."""
        suffix = "/" + role.lstrip("/")
        candidates = [
            topic for topic in self._bag.find_topics(message_type) if f"/{topic}".endswith(suffix)
        ]
        matches = self._prefer_nearest_namespace(_prefer_topics(candidates, suffix.__eq__))
        if len(matches) > 1:
            self._bag.warnings.append(f"{', '.join(matches)} not used: the choice is ambiguous.")
        return matches[0] if len(matches) == 1 else None

    def _filter_camera_info(self, candidates: list[str]) -> list[str]:
        if (sibling_topic := _get_camera_info_topic(self._camera_topic)) in candidates:
            return [sibling_topic]
        image_topics = _deduplicate_transports(self._bag.find_topics(*CAMERA_TYPES))
        if len(image_topics) == len(candidates) == 1:
            return candidates
        return self._prefer_nearest_namespace(list(filter(self._has_camera_frame, candidates)))

    def _filter_registered(self, candidates: list[str]) -> list[str]:
        def has_registered_name(topic: str) -> bool:
            return bool(_REGISTERED_PATTERN.search(_remove_transport(topic)))

        def is_registered(topic: str) -> bool:
            if self._get_frame_id(topic) and self._get_frame_id(self._camera_topic):
                return self._has_camera_frame(topic) and (
                    has_registered_name(topic) or not self._has_other_intrinsics(topic)
                )
            return has_registered_name(topic) and (
                _count_shared_namespaces(topic, self._camera_topic) > 0
                or len(_find_camera_topics(self._bag)) <= 1
            )

        # Drivers of identical cameras often give them all one frame id, but separate namespaces.
        other_cameras = set(_find_camera_topics(self._bag)) - {self._camera_topic}
        matches = [
            topic
            for topic in candidates
            if is_registered(topic)
            and not any(
                _count_shared_namespaces(topic, other_camera)
                > _count_shared_namespaces(topic, self._camera_topic)
                and self._has_camera_frame(other_camera)
                for other_camera in other_cameras
            )
        ]
        return self._prefer_nearest_namespace(_prefer_topics(matches, has_registered_name))

    def _filter_altimeters(self, candidates: list[str]) -> list[str]:
        def has_altimeter_name(topic: str) -> bool:
            return bool(_ALTIMETER_PATTERN.search(self._get_name_words(topic)))

        def is_obstacle_sensor(topic: str) -> bool:
            words = self._get_name_words(topic)
            return bool(_OBSTACLE_SENSOR_PATTERN.search(words)) and not re.search(
                "alti|down", words
            )

        # Where TF has the sensor's frame, the pipeline checks the direction of its beam.
        matches = _prefer_topics(
            [topic for topic in candidates if not is_obstacle_sensor(topic) or self._has_tf(topic)],
            lambda topic: not is_obstacle_sensor(topic),
            has_altimeter_name,
            lambda topic: "alti" in topic.lower(),
        )
        if len(matches) == 1 and not (has_altimeter_name(matches[0]) or self._has_tf(matches[0])):
            self._bag.warnings.append(
                f"{matches[0]} is taken as the downward altimeter. If it is another sensor, "
                f"pass --altitude-topic {DISABLED_TOPIC}."
            )
        return matches

    def _filter_imus(self, candidates: list[str]) -> list[str]:
        def is_in_camera(topic: str) -> bool:
            return bool(_CAMERA_IMU_PATTERN.search(self._get_name_words(topic)))

        def has_orientation(topic: str) -> bool:
            message = self._read_first_message(topic)
            return (
                message is not None
                and message.orientation_covariance[0] != -1
                and any(getattr(message.orientation, axis) for axis in "xyzw")
            )

        return _prefer_topics(
            [topic for topic in candidates if not is_in_camera(topic) or self._has_tf(topic)],
            has_orientation,
            lambda topic: not is_in_camera(topic),
            lambda topic: "raw" not in topic,
            self._has_tf,
        )

    def _filter_odometry(self, candidates: list[str]) -> list[str]:
        return _prefer_topics(
            candidates,
            lambda topic: not GROUND_TRUTH_PATTERN.search(topic),
            f"/{topics.ODOMETRY}".__eq__,
            lambda topic: "filtered" in topic,  # robot_localization's fused estimate
            lambda topic: self._get_frame_id(topic).endswith("odom"),
            lambda topic: not _CAMERA_IMU_PATTERN.search(topic.lower()),
        )

    def _prefer_nearest_namespace(self, candidates: list[str]) -> list[str]:
        counts = {
            topic: _count_shared_namespaces(topic, self._camera_topic) for topic in candidates
        }
        return [topic for topic, count in counts.items() if count == max(counts.values())]

    def _read_first_message(self, topic: str) -> Any:
        if topic not in self._first_messages:
            is_recorded = topic in self._bag.topics
            self._first_messages[topic] = (
                self._bag.read_first_message(topic) if is_recorded else None
            )
        return self._first_messages[topic]

    def _get_frame_id(self, topic: str) -> str:
        message = self._read_first_message(topic)
        return str(message.header.frame_id).lstrip("/") if message else ""

    def _get_name_words(self, topic: str) -> str:
        return re.sub("[/_]", " ", f"{topic} {self._get_frame_id(topic)}".lower())

    def _has_camera_frame(self, topic: str) -> bool:
        return "" != self._get_frame_id(topic) == self._get_frame_id(self._camera_topic)

    def _has_other_intrinsics(self, topic: str) -> bool:
        """Return whether the CameraInfo of `topic` has another field of view than the camera's."""
        infos = [
            self._read_first_message(_get_camera_info_topic(image_topic))
            for image_topic in (topic, self._camera_topic)
        ]
        if not all(getattr(info, "k", [0])[0] and info.width for info in infos):
            return False
        first_ratio, second_ratio = (info.k[0] / info.width for info in infos)
        return bool(abs(first_ratio / second_ratio - 1) > 0.02)

    def _has_tf(self, topic: str) -> bool:
        return self._get_frame_id(topic) in self._tf_frames

    @cached_property
    def _tf_frames(self) -> set[str]:
        frames = set()
        for topic in self._bag.find_topics("TFMessage"):
            for record in islice(self._bag.read([topic]), _TF_SAMPLE_COUNT):
                with suppress(FrameDecodeError):
                    for transform in record.deserialize().transforms:
                        frames |= {transform.header.frame_id, transform.child_frame_id}
        return {frame.lstrip("/") for frame in frames}
