"""Read-only access to one storage file of a bag: MCAP, sqlite3 or ROS 1."""

import os
import shutil
import sqlite3
import struct
import tempfile
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Protocol

import zstandard
from mcap.exceptions import McapError
from mcap.reader import SeekingReader
from rosbags import rosbag1

from marine_seg_ros.errors import UserError
from marine_seg_ros.rosbag.recovery import Record, recover_mcap_messages, recover_ros1_messages

MCAP_MAGIC, ROS1_MAGIC = b"\x89MCAP0\r\n", b"#ROSBAG V2.0\n"
SQLITE_MAGIC, ZSTD_MAGIC = b"SQLite format 3\0", b"\x28\xb5\x2f\xfd"
# What the libraries raise on corrupt data.
CORRUPTION_ERRORS = (
    McapError, rosbag1.ReaderError, sqlite3.DatabaseError, zstandard.ZstdError, struct.error,
    OSError, EOFError, ValueError, LookupError, RuntimeError, OverflowError, MemoryError,
    AssertionError,
)  # fmt: skip
MessageCounts = Counter[tuple[str, str]]  # by topic and message type


class BagFile(Protocol):
    is_ros1: bool
    is_complete: bool

    def count_messages(self) -> MessageCounts: ...

    def iter_records(self, topics: Collection[str]) -> Iterator[Record]:
        """Yield the records of `topics`, or of every topic if it is empty."""


def open_bag_file(path: Path, temporary_directory: Path) -> tuple[BagFile, MessageCounts]:
    """The format is detected from the magic bytes, not the suffix."""
    if _read_header(path).startswith(ZSTD_MAGIC):
        path = _decompress_file(path, temporary_directory)
    header = _read_header(path)
    file: BagFile
    if header.startswith(SQLITE_MAGIC):
        file = SqliteFile(path, temporary_directory)
        return file, file.count_messages()
    if header.startswith(MCAP_MAGIC):
        file = McapFile(path)
        unindexed_file = UnindexedFile(path, len(MCAP_MAGIC), recover_mcap_messages, is_ros1=False)
    elif header.startswith(ROS1_MAGIC):
        file = Ros1File(path)
        unindexed_file = UnindexedFile(path, len(ROS1_MAGIC), recover_ros1_messages, is_ros1=True)
    else:
        raise UserError("not an MCAP, sqlite3 or ROS 1 bag")
    try:
        return file, file.count_messages()
    except CORRUPTION_ERRORS:
        unindexed_file.is_complete = _has_mcap_footer(path)
        return unindexed_file, unindexed_file.count_messages()


def _decompress_file(path: Path, temporary_directory: Path) -> Path:
    """Decompress a zstd file up to its first error."""
    output_path = Path(tempfile.mkdtemp(dir=temporary_directory)) / path.stem
    with path.open("rb") as source, output_path.open("wb") as output, suppress(zstandard.ZstdError):
        zstandard.ZstdDecompressor().copy_stream(source, output)
    return output_path


def _read_header(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(32)


def _has_mcap_footer(path: Path) -> bool:
    with path.open("rb") as stream:
        offset = stream.seek(-len(MCAP_MAGIC), os.SEEK_END)
        return offset > len(MCAP_MAGIC) and stream.read() == MCAP_MAGIC


def _count_by_reading(file: BagFile) -> MessageCounts:
    counts: MessageCounts = Counter()
    with suppress(*CORRUPTION_ERRORS):
        for topic, message_type, _, _ in file.iter_records(()):
            counts[topic, message_type] += 1
    return counts


@dataclass
class UnindexedFile:
    path: Path
    first_record_offset: int
    recover_messages: Callable[[IO[bytes]], Iterator[Record]]
    is_ros1: bool
    is_complete: bool = False

    def count_messages(self) -> MessageCounts:
        return _count_by_reading(self)

    def iter_records(self, topics: Collection[str]) -> Iterator[Record]:
        with self.path.open("rb") as stream:
            stream.seek(self.first_record_offset)
            for record in self.recover_messages(stream):
                if not topics or record[0] in topics:
                    yield record


@dataclass
class McapFile:
    path: Path
    is_ros1: bool = False
    is_complete: bool = True

    def count_messages(self) -> MessageCounts:
        with self.path.open("rb") as stream:
            summary = SeekingReader(stream).get_summary()
        if summary is None or summary.statistics is None:
            raise McapError("no summary")
        channels, channel_counts = summary.channels, summary.statistics.channel_message_counts
        self.is_ros1 = any(channel.message_encoding == "ros1" for channel in channels.values())
        counts: MessageCounts = Counter()
        for channel_id, channel in channels.items():
            schema = summary.schemas.get(channel.schema_id)
            counts[channel.topic, schema.name if schema else ""] += channel_counts.get(
                channel_id, 0
            )
        return counts

    def iter_records(self, topics: Collection[str]) -> Iterator[Record]:
        with self.path.open("rb") as stream:
            reader = SeekingReader(stream)
            summary = reader.get_summary()
            # Without chunks (rosbag2's fastwrite preset), sorting would load the entire file.
            has_chunks = bool(summary and summary.chunk_indexes)
            messages = reader.iter_messages(list(topics) or None, log_time_order=has_chunks)
            for schema, channel, message in messages:
                yield channel.topic, schema.name if schema else "", message.log_time, message.data


@dataclass
class Ros1File:
    path: Path
    is_ros1: bool = True
    is_complete: bool = True

    def count_messages(self) -> MessageCounts:
        counts: MessageCounts = Counter()
        with rosbag1.Reader(self.path) as reader:
            for connection in reader.connections:
                counts[connection.topic, connection.msgtype] += connection.msgcount
        return +counts

    def iter_records(self, topics: Collection[str]) -> Iterator[Record]:
        with rosbag1.Reader(self.path) as reader:
            connections = [
                connection
                for connection in reader.connections
                if not topics or connection.topic in topics
            ]
            if connections:  # an empty list would select every connection
                for connection, nanoseconds, data in reader.messages(connections):
                    yield connection.topic, connection.msgtype, nanoseconds, data


class SqliteFile:
    is_ros1 = False

    def __init__(self, path: Path, temporary_directory: Path) -> None:
        journals = [Path(f"{path}-{suffix}") for suffix in ("wal", "journal")]
        journals = [journal for journal in journals if journal.exists() and journal.stat().st_size]
        self._uri = f"{path.resolve().as_uri()}?immutable=1"
        if journals:  # applying a journal modifies the database, so that is done to a copy
            copy_directory = Path(tempfile.mkdtemp(dir=temporary_directory))
            for source_path in (path, *journals):
                shutil.copyfile(source_path, copy_directory / source_path.name)
            self._uri = (copy_directory / path.name).as_uri()
        page_size, page_count = struct.unpack(">16xH10xI", _read_header(path))
        self.is_complete = path.stat().st_size >= page_size * page_count

    def count_messages(self) -> MessageCounts:
        if not self.is_complete:
            return _count_by_reading(self)
        query = (
            "SELECT name, type, (SELECT count(*) FROM messages WHERE topic_id = topics.id) "
            "FROM topics"
        )
        with self._connect() as database:
            rows = database.execute(query)
            return Counter({(name, message_type): count for name, message_type, count in rows})

    def iter_records(self, topics: Collection[str]) -> Iterator[Record]:
        with self._connect() as database:
            topic_rows = database.execute("SELECT id, name, type FROM topics")
            topics_by_id = {
                topic_id: (name, message_type)
                for topic_id, name, message_type in topic_rows
                if not topics or name in topics
            }
            # The timestamp index may be in the lost part of a truncated file.
            order = "timestamp, id" if self.is_complete else "id"
            topic_ids = ",".join(str(int(topic_id)) for topic_id in topics_by_id)
            query = f"SELECT id, topic_id, timestamp FROM messages WHERE topic_id IN ({topic_ids})"
            for row_id, topic_id, nanoseconds in database.execute(f"{query} ORDER BY {order}"):
                row = database.execute("SELECT data FROM messages WHERE id = ?", (row_id,))
                yield *topics_by_id[topic_id], nanoseconds, row.fetchone()[0]

    def _connect(self) -> closing[sqlite3.Connection]:
        # An abandoned iterator is closed by whichever thread releases it.
        database = sqlite3.connect(self._uri, uri=True, check_same_thread=False)
        database.execute("PRAGMA writable_schema = ON")  # lets SQLite open a truncated file
        return closing(database)
