import hashlib
import shutil
import sqlite3
import tracemalloc

import mcap.writer
import numpy as np
import pytest
from helpers.bags import (
    FRAME_COUNT,
    FRAME_INTERVAL_NS,
    IMAGE_TYPE,
    make_image_message,
    make_pixels,
    write_image_bag,
)
from hypothesis import given
from hypothesis import strategies as st

from marine_seg_ros.errors import FrameDecodeError, UserError
from marine_seg_ros.perception.decoding import decode_message
from marine_seg_ros.rosbag.reader import Bag
from marine_seg_ros.rosbag.typestore import serialize

BAG_FORMATS = [
    "mcap", "mcap-storage", "mcap-file", "sqlite3", "sqlite3-message", "sqlite3-file",
    "ros1", "ros1-lz4", "ros1-bz2",
]  # fmt: skip


def verify_frames(path):
    """Assert the content and order of every frame. Return their count and the bag's warnings."""
    bag, frame_count = Bag(path), 0
    for frame_count, record in enumerate(bag.read(bag.find_topics("Image")), 1):
        pixels = decode_message(record.deserialize()).pixels
        assert np.array_equal(pixels, make_pixels(frame_count - 1))
        assert record.nanoseconds == frame_count * FRAME_INTERVAL_NS
    return frame_count, " ".join(bag.warnings)


def hash_files(directory):
    return {path.name: hashlib.sha256(path.read_bytes()).digest() for path in directory.iterdir()}


@pytest.mark.parametrize("bag_format", BAG_FORMATS)
def test_bag_reads_directory_or_file(bag_format, tmp_path):
    file = write_image_bag(tmp_path / "bag", bag_format, range(3))
    assert verify_frames(tmp_path / "bag") == verify_frames(file) == (3, "")


@pytest.mark.parametrize("bag_format", BAG_FORMATS)
def test_bag_recovers_truncated_file_without_modifying_it(bag_format, tmp_path):
    file = write_image_bag(tmp_path / "bag", bag_format)
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 3 // 4])
    (tmp_path / "bag/metadata.yaml").unlink(missing_ok=True)
    expected_hashes = hash_files(tmp_path / "bag")
    frame_count, warnings = verify_frames(tmp_path / "bag")
    assert (15 if "bz2" in bag_format else 26) <= frame_count <= FRAME_COUNT * 3 // 4
    assert "is truncated" in warnings
    assert hash_files(tmp_path / "bag") == expected_hashes


def test_bag_orders_split_files_and_reports_missing_one(tmp_path):
    write_image_bag(tmp_path / "bag", "mcap", range(12)).unlink()
    for index in range(11):
        file = write_image_bag(tmp_path / str(index), "mcap", [index])
        shutil.move(file, tmp_path / f"bag/bag_{index}.mcap")
    expected_warning = "1 of the 12 messages that metadata.yaml lists are lost"
    assert verify_frames(tmp_path / "bag") == (11, expected_warning)


def test_bag_reads_messages_in_sqlite_write_ahead_log(tmp_path):
    database = sqlite3.connect(write_image_bag(tmp_path / "live", "sqlite3", range(2)))
    database.execute("PRAGMA journal_mode = WAL")
    with database:
        row = (3 * FRAME_INTERVAL_NS, serialize(make_image_message(2)))
        database.execute("INSERT INTO messages VALUES (9, 1, ?, ?)", row)
    expected_hashes = hash_files(shutil.copytree(tmp_path / "live", tmp_path / "bag"))
    database.close()
    assert verify_frames(tmp_path / "bag")[0] == 3
    assert hash_files(tmp_path / "bag") == expected_hashes


def test_bag_streams_unchunked_mcap(tmp_path):
    path, message_count = tmp_path / "fastwrite.mcap", 300
    with path.open("wb") as stream:
        writer = mcap.writer.Writer(stream, use_chunking=False)
        writer.start("ros2")
        schema_id = writer.register_schema(IMAGE_TYPE, "ros2msg", b"")
        channel_id = writer.register_channel("/camera/image", "cdr", schema_id)
        for index in range(message_count):
            nanoseconds = (index + 1) * FRAME_INTERVAL_NS
            data = serialize(make_image_message(index))
            writer.add_message(channel_id, nanoseconds, data, nanoseconds)
        writer.finish()
    tracemalloc.start()
    result = verify_frames(path)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert result == (message_count, "")
    assert peak_bytes < path.stat().st_size / 4


@pytest.mark.parametrize("bag_format", ["mcap", "mcap-storage", "sqlite3", "ros1", "ros1-lz4"])
def test_bag_raises_only_user_errors_for_corrupt_file(bag_format, tmp_path):
    file = write_image_bag(tmp_path / "bag", bag_format, range(2))
    original_data = file.read_bytes()

    @given(st.integers(-600, 5000), st.binary(min_size=1, max_size=8), st.floats(0, 2))
    def check_corruption(offset, junk, kept_fraction):
        data = bytearray(original_data)
        data[offset : offset + len(junk)] = junk
        file.write_bytes(data[: int(len(data) * kept_fraction)])
        try:
            bag = Bag(file)
            for record in bag.read(bag.find_topics("Image")):
                assert record.deserialize().__msgtype__ == record.message_type
        except FrameDecodeError as error:
            assert str(error).endswith("is corrupt")
        except UserError as error:
            assert f"{file} has no readable messages" in str(error)

    check_corruption()
