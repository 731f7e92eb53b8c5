"""The RVL depth codec of compressed_depth_image_transport (Wilson, 2017)."""

import struct

import numpy as np

from marine_seg_ros.errors import FrameDecodeError
from marine_seg_ros.perception.codecs.raw_images import validate_image_size

_HEADER = struct.Struct("<II")  # width, height
_MAX_NIBBLES_PER_VALUE = 10


def decode_rvl(data: bytes) -> np.ndarray:
    """Return uint16 samples with shape (height, width).

    The stream repeats: a count of zeros, a count of non-zero samples, and that many deltas.
    """
    if len(data) < _HEADER.size + 4:
        raise FrameDecodeError(f"truncated RVL depth: {len(data)} bytes")
    width, height = _HEADER.unpack_from(data)
    validate_image_size((width, height))
    values = _decode_variable_length_values(data[_HEADER.size :])
    value_view = values.data  # indexing a memoryview is faster than indexing an array
    run_offsets, offset, remaining_count = [], 0, width * height
    while remaining_count > 0 and offset + 1 < len(values):
        run_offsets.append(offset)
        remaining_count -= value_view[offset] + value_view[offset + 1]
        offset += 2 + value_view[offset + 1]
    if remaining_count or offset > len(values):
        raise FrameDecodeError(f"corrupt RVL depth: its runs do not fill {width}x{height} pixels")
    count_indices = np.add.outer(run_offsets, (0, 1)).ravel()
    zigzag_deltas = np.delete(values[:offset], count_indices)
    is_nonzero = np.repeat(np.tile((False, True), len(run_offsets)), values[count_indices])
    samples = np.zeros(width * height, np.uint16)
    samples[is_nonzero] = np.cumsum((zigzag_deltas >> 1) ^ -(zigzag_deltas & 1), dtype=np.int32)
    return samples.reshape(height, width)


def _decode_variable_length_values(data: bytes) -> np.ndarray:
    """Each nibble holds 3 bits, least significant first, and a continuation flag."""
    packed = np.frombuffer(data, "<u4", len(data) // 4).astype(">u4").view(np.uint8)
    nibbles = np.stack((packed >> 4, packed & 15), axis=1).ravel()
    end_indices = np.flatnonzero(nibbles < 8)
    lengths = np.diff(end_indices, prepend=-1)
    if lengths.max(initial=0) > _MAX_NIBBLES_PER_VALUE:
        raise FrameDecodeError("corrupt RVL depth: a value exceeds 30 bits")
    values = nibbles[end_indices].astype(np.int32)
    indices, nibble_count = np.flatnonzero(lengths > 1), 1
    while len(indices):
        values[indices] = values[indices] << 3 | nibbles[end_indices[indices] - nibble_count] & 7
        nibble_count += 1
        indices = indices[lengths[indices] > nibble_count]
    return values
