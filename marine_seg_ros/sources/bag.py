"""A bag as a frame source."""

import heapq
import json
import re
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from marine_seg_ros import topics
from marine_seg_ros.errors import FrameDecodeError
from marine_seg_ros.perception.decoding import Frame
from marine_seg_ros.perception.resizing import Size
from marine_seg_ros.perception.stream_decoder import PendingFrame, StreamDecoder, is_video_message
from marine_seg_ros.rosbag.reader import Bag, BagRecord
from marine_seg_ros.sources.frame_source import FrameSource, SensorMessage, SourceFrame
from marine_seg_ros.sources.topic_selection import select_topics
from marine_seg_ros.utils.timestamps import NANOSECONDS_PER_SECOND, get_stamp_nanoseconds

# Written once by `make-bag`: a JSON object with `independent_frames` and `model_labelled`.
SOURCE_INFO_TOPIC = "camera/source_info"
MAX_SENSOR_DELAY_S = 5.0  # messages logged later than this after the last image are not read
_MAX_NAME_BYTES = 200
_MAX_BUFFERED_PACKETS = 256
# Per topic, at each end of a gap between two images. The middle of a longer gap is dropped.
_MAX_GAP_IMAGES, _MAX_GAP_MESSAGES = 12, 20_000
_IMAGE_INPUTS = (topics.DEPTH, topics.DISPARITY, topics.IGNORE_MASK)


def open_bag_source(bag: Bag, requested_topics: Mapping[str, str | None]) -> FrameSource:
    """`requested_topics` has the topics that the user named, by the node's names for them."""
    selected_topics = select_topics(bag, requested_topics)
    camera_topic = selected_topics[topics.IMAGE]
    source_info = _read_source_info(bag)
    return FrameSource(
        f"{bag.path.resolve().name} {camera_topic}",
        bag.topics[camera_topic].message_count,
        partial(_iter_frames, bag, selected_topics),
        bag.warnings,
        has_independent_frames=bool(source_info.get("independent_frames")),
        topics=selected_topics,
        is_model_labelled=bool(source_info.get("model_labelled")),
    )


def _read_source_info(bag: Bag) -> dict[str, Any]:
    if f"/{SOURCE_INFO_TOPIC}" in bag.find_topics("String"):
        with suppress(AttributeError, TypeError, ValueError):
            return dict(json.loads(bag.read_first_message(f"/{SOURCE_INFO_TOPIC}").data))
    return {}


def _iter_frames(bag: Bag, selected_topics: Mapping[str, str]) -> Iterator[SourceFrame]:
    sensor_queue = _SensorQueue()
    # A recorder subscribes in no fixed order, so it may log these after the first images.
    for role in (topics.TF_STATIC, topics.CAMERA_INFO):
        if role in selected_topics and (message := bag.read_first_message(selected_topics[role])):
            sensor_queue.add_message(SensorMessage(role, message, 0.0))
    used_names: set[str] = set()
    previous_frame = None  # held back, so that the last frame receives the messages after it
    for index, frame in enumerate(_iter_images(bag, selected_topics, sensor_queue)):
        name = frame.name or f"{index:06d}"
        while name.casefold() in used_names:
            name += f"-{index:06d}"
        if f"/{topics.FRAME_NAME}" in bag.topics:
            used_names.add(name.casefold())
        if previous_frame:
            yield previous_frame
        previous_frame = replace(frame, name=name, sensor_messages=sensor_queue.pop_messages())
    if previous_frame:
        deadline = (previous_frame.received or 0) + MAX_SENSOR_DELAY_S
        previous_frame.sensor_messages.extend(
            message for message in sensor_queue.pop_messages() if message.received <= deadline
        )
        yield previous_frame


def _iter_images(
    bag: Bag, selected_topics: Mapping[str, str], sensor_queue: "_SensorQueue"
) -> Iterator[SourceFrame]:
    """Yield the camera's frames, and put every other input's messages into `sensor_queue`."""
    roles = {topic: role for role, topic in selected_topics.items()}
    roles[f"/{topics.FRAME_NAME}"] = topics.FRAME_NAME
    decoder, frame_name = StreamDecoder(), ""
    # By id() of the message: a video decoder returns frames some packets later.
    buffered_records: dict[int, tuple[str, int, Any]] = {}
    log_nanoseconds = 0

    def create_frame(pending_frame: PendingFrame) -> SourceFrame:
        message = pending_frame.message
        name, nanoseconds, _ = buffered_records.pop(id(message), ("", log_nanoseconds, None))
        return SourceFrame(
            name,
            get_stamp_nanoseconds(message) or nanoseconds,
            pending_frame.decode,
            None if is_video_message(message) else message,
            frame_id=message.header.frame_id,
            received=nanoseconds / NANOSECONDS_PER_SECOND,
        )

    for record in bag.read(roles):
        role, message = roles[record.topic], _deserialize_record(bag, record)
        log_nanoseconds, received = record.nanoseconds, record.nanoseconds / NANOSECONDS_PER_SECOND
        if role == topics.IMAGE:
            if message is None:
                yield SourceFrame(frame_name, log_nanoseconds, _raise_corrupt, received=received)
            else:
                buffered_records[id(message)] = frame_name, log_nanoseconds, message
                if len(buffered_records) > _MAX_BUFFERED_PACKETS:
                    del buffered_records[next(iter(buffered_records))]
                yield from map(create_frame, decoder.add_message(message))
                _add_warnings(bag, *decoder.warnings)
            frame_name = ""
        elif message and role == topics.FRAME_NAME:
            frame_name = _sanitize_file_name(str(message.data))
        elif message:
            sensor_queue.add_message(SensorMessage(role, message, received))
    yield from map(create_frame, decoder.flush())


class _SensorQueue:
    """The sensor messages between two images, in bounded memory however long the gap."""

    def __init__(self) -> None:
        self._message_count = 0
        self._heads: dict[str, list[tuple[int, SensorMessage]]] = defaultdict(list)
        self._tails: dict[str, deque[tuple[int, SensorMessage]]] = {}

    def add_message(self, message: SensorMessage) -> None:
        limit = _MAX_GAP_IMAGES if message.topic in _IMAGE_INPUTS else _MAX_GAP_MESSAGES
        self._message_count += 1
        entry, head = (self._message_count, message), self._heads[message.topic]
        if len(head) < limit:
            head.append(entry)
        else:
            self._tails.setdefault(message.topic, deque(maxlen=limit)).append(entry)

    def pop_messages(self) -> list[SensorMessage]:
        entries = heapq.merge(*self._heads.values(), *self._tails.values())
        self._heads, self._tails = defaultdict(list), {}
        return [message for _, message in entries]


def _deserialize_record(bag: Bag, record: BagRecord) -> Any:
    try:
        return record.deserialize()
    except FrameDecodeError as error:
        _add_warnings(bag, str(error))
        return None


def _add_warnings(bag: Bag, *warnings: str) -> None:
    bag.warnings.extend(warning for warning in warnings if warning not in bag.warnings)


def _sanitize_file_name(name: str) -> str:
    name = re.sub(r"[/\\\x00-\x1f]", "_", name).lstrip(".")
    return name.encode(errors="replace")[:_MAX_NAME_BYTES].decode(errors="ignore")


def _raise_corrupt(_: Size | None) -> Frame:
    raise FrameDecodeError("the message is corrupt")
