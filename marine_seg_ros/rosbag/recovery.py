"""Sequential reading of MCAP and ROS 1 files that have no index, as after a power loss.

The libraries drop a truncated chunk, which in a small bag holds every message.
"""

import bz2
import io
import struct
from collections.abc import Iterator
from typing import IO

import lz4.frame
import zstandard
from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.records import Channel, Message, Schema

Record = tuple[str, str, int, bytes]  # topic, message type, log time in nanoseconds, data
MAX_RECORD_BYTES = 1 << 30
_ROS1_MESSAGE, _ROS1_CHUNK, _ROS1_CONNECTION = b"\x02", b"\x05", b"\x07"


def recover_mcap_messages(stream: IO[bytes]) -> Iterator[Record]:
    """`stream` is positioned after the magic bytes."""
    schema_names: dict[int, str] = {}
    channels: dict[int, Channel] = {}
    for opcode, body in _iter_mcap_records(stream):
        fields = ReadDataStream(io.BytesIO(body))
        if opcode == Opcode.SCHEMA:
            schema = Schema.read(fields)
            schema_names[schema.id] = schema.name
        elif opcode == Opcode.CHANNEL:
            channel = Channel.read(fields)
            channels[channel.id] = channel
        elif opcode == Opcode.MESSAGE:
            message = Message.read(fields, len(body))
            channel = channels[message.channel_id]
            message_type = schema_names.get(channel.schema_id, "")
            yield channel.topic, message_type, message.log_time, message.data


def recover_ros1_messages(stream: IO[bytes]) -> Iterator[Record]:
    """`stream` is positioned after the version line."""
    connections = {}
    for header, body in _iter_ros1_records(stream):
        if header[b"op"] == _ROS1_CONNECTION:
            message_type = _parse_ros1_fields(body)[b"type"].decode()
            connections[header[b"conn"]] = header[b"topic"].decode(), message_type
        elif header[b"op"] == _ROS1_MESSAGE:
            seconds, nanoseconds = struct.unpack("<II", header[b"time"])
            yield *connections[header[b"conn"]], seconds * 10**9 + nanoseconds, body


def _iter_mcap_records(stream: IO[bytes], in_chunk: bool = False) -> Iterator[tuple[int, bytes]]:
    while len(prefix := stream.read(9)) == 9 and prefix[0]:  # a power loss can leave zeros
        opcode, length = struct.unpack("<BQ", prefix)
        body = stream.read(min(length, MAX_RECORD_BYTES))
        if opcode == Opcode.CHUNK and not in_chunk:
            compression_end = 32 + int.from_bytes(body[28:32], "little")
            chunk = _decompress_chunk(body[32:compression_end], body[compression_end + 8 :])
            yield from _iter_mcap_records(chunk, in_chunk=True)
        elif len(body) == length:
            yield opcode, body


def _iter_ros1_records(
    stream: IO[bytes], in_chunk: bool = False
) -> Iterator[tuple[dict[bytes, bytes], bytes]]:
    while header := _parse_ros1_fields(stream.read(min(_read_length(stream), MAX_RECORD_BYTES))):
        length = _read_length(stream)
        if header[b"op"] == _ROS1_CHUNK and not in_chunk:
            # The length of a chunk that was never closed is 0.
            body = stream.read(min(length or MAX_RECORD_BYTES, MAX_RECORD_BYTES))
            chunk = _decompress_chunk(header[b"compression"], body)
            yield from _iter_ros1_records(chunk, in_chunk=True)
        elif len(body := stream.read(min(length, MAX_RECORD_BYTES))) == length > 0:
            yield header, body


def _read_length(stream: IO[bytes]) -> int:
    return int.from_bytes(stream.read(4), "little")


def _parse_ros1_fields(data: bytes) -> dict[bytes, bytes]:
    stream, fields = io.BytesIO(data), {}
    while length := _read_length(stream):
        name, _, value = stream.read(length).partition(b"=")
        fields[name] = value
    return fields


def _decompress_chunk(compression: bytes, data: bytes) -> IO[bytes]:
    """Return the longest prefix that can be decompressed."""
    if compression == b"zstd":
        data = zstandard.ZstdDecompressor().stream_reader(data).read(MAX_RECORD_BYTES)
    elif compression == b"lz4":
        data = lz4.frame.LZ4FrameDecompressor().decompress(data, MAX_RECORD_BYTES)
    elif compression == b"bz2":
        data = bz2.BZ2Decompressor().decompress(data, MAX_RECORD_BYTES)
    return io.BytesIO(data)
