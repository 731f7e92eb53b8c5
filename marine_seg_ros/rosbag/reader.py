"""Reading of a bag: a directory or one file, split or compressed, with or without metadata.yaml."""

import tempfile
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
import zstandard
from rosbags.serde import SerdeError

from marine_seg_ros.errors import FrameDecodeError, UserError
from marine_seg_ros.rosbag.recovery import MAX_RECORD_BYTES
from marine_seg_ros.rosbag.storage import CORRUPTION_ERRORS, ZSTD_MAGIC, BagFile, open_bag_file
from marine_seg_ros.rosbag.typestore import deserialize, normalize_message_type
from marine_seg_ros.utils.files import get_natural_sort_key

BAG_SUFFIXES = (".mcap", ".db3", ".bag", ".zstd", ".active")


def list_bag_files(path: Path) -> list[Path]:
    """Return the storage files of the bag at `path`, in recording order."""
    paths = [path]
    if path.is_dir():
        paths = [child for child in path.iterdir() if not child.name.startswith(".")]
    bag_paths = {file for file in paths if file.suffix.lower() in BAG_SUFFIXES and file.is_file()}
    # `ros2 bag play` leaves a decompressed copy next to a compressed file.
    unique_paths = (file for file in bag_paths if Path(f"{file}.zstd") not in bag_paths)
    return sorted(unique_paths, key=get_natural_sort_key)


@dataclass(frozen=True)
class Topic:
    message_type: str  # such as "sensor_msgs/msg/Image"
    message_count: int


@dataclass(frozen=True)
class BagRecord:
    topic: str
    message_type: str
    nanoseconds: int  # the log time
    data: bytes
    is_ros1: bool

    def deserialize(self) -> Any:
        try:
            data = self.data
            if data[: len(ZSTD_MAGIC)] == ZSTD_MAGIC:
                data = zstandard.decompress(data, MAX_RECORD_BYTES)
            return deserialize(data, self.message_type, self.is_ros1)
        except (*CORRUPTION_ERRORS, SerdeError, TypeError, AttributeError) as error:
            raise FrameDecodeError(f"a message on {self.topic} is corrupt") from error


class Bag:
    """Each call of `read` opens the files again, so it may run in any thread."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.warnings: list[str] = []  # describe lost data
        self.topics: dict[str, Topic] = {}
        self._temporary_directory = tempfile.TemporaryDirectory(prefix="marine-seg-")
        self._files: dict[str, BagFile] = {}
        for file_path in list_bag_files(path):
            self._add_file(file_path)
        if not self.topics:
            raise UserError(f"{path} has no readable messages. {'; '.join(self.warnings)}")
        if path.is_dir() and not any(file.is_ros1 for file in self._files.values()):
            self._compare_with_metadata()

    def read(self, topics: Collection[str]) -> Iterator[BagRecord]:
        for file_name, file in self._files.items():
            try:
                for topic, message_type, nanoseconds, data in file.iter_records(topics):
                    message_type = normalize_message_type(message_type)
                    yield BagRecord(topic, message_type, nanoseconds, data, file.is_ros1)
            except CORRUPTION_ERRORS as error:
                warning = f"{file_name} is corrupt, and its remaining messages are lost: {error}"
                if file.is_complete and warning not in self.warnings:
                    self.warnings.append(warning)

    def read_first_message(self, topic: str) -> Any:
        """Return the first message of `topic` that is not corrupt, or None."""
        for record in self.read([topic]):
            with suppress(FrameDecodeError):
                return record.deserialize()
        return None

    def find_topics(self, *type_names: str) -> list[str]:
        """Return the non-empty topics of these types, which are named without their package."""
        return sorted(
            name
            for name, topic in self.topics.items()
            if topic.message_count and topic.message_type.rpartition("/")[2] in type_names
        )

    def describe_topics(self) -> str:
        lines = [
            f"{name}  {topic.message_type}  {topic.message_count} messages"
            for name, topic in sorted(self.topics.items())
        ]
        return "\n  ".join(["Its topics:", *lines, *(f"note: {text}" for text in self.warnings)])

    def _add_file(self, path: Path) -> None:
        try:
            file, message_counts = open_bag_file(path, Path(self._temporary_directory.name))
        except (*CORRUPTION_ERRORS, UserError) as error:
            self.warnings.append(f"{path.name} cannot be read: {error}")
            return
        self._files[path.name] = file
        for (name, message_type), count in message_counts.items():
            previous_count = self.topics[name].message_count if name in self.topics else 0
            self.topics[name] = Topic(normalize_message_type(message_type), previous_count + count)
        if not file.is_complete:
            self.warnings.append(
                f"{path.name} is truncated: {message_counts.total()} messages were recovered, "
                "and any later ones are lost"
            )

    def _compare_with_metadata(self) -> None:
        try:
            metadata = yaml.safe_load((self.path / "metadata.yaml").read_bytes())
            expected_count = int(metadata["rosbag2_bagfile_information"]["message_count"])
        except (OSError, yaml.YAMLError, LookupError, TypeError, ValueError):
            self.warnings.append(
                "metadata.yaml is missing or corrupt, so missing files cannot be detected"
            )
            return
        lost_count = expected_count - sum(topic.message_count for topic in self.topics.values())
        if lost_count > 0:
            self.warnings.append(
                f"{lost_count} of the {expected_count} messages that metadata.yaml lists are lost"
            )
