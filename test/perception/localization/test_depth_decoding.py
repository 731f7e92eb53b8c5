import itertools
import struct
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from helpers.support import make_compressed_depth_fields, make_image_fields
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from marine_seg_ros.errors import FrameDecodeError
from marine_seg_ros.perception.localization.depth_decoding import decode_depth

METRES = np.array([[0, 0.3, 1.5, 3]])


def encode_rvl(samples):
    """A scalar encoder, written from the format's definition."""
    values, previous = [], 0
    runs = [list(run) for _, run in itertools.groupby(samples.ravel().tolist(), bool)]
    runs = [[], *runs] if runs[0][0] else runs
    for zeros, nonzeros in itertools.zip_longest(runs[::2], runs[1::2], fillvalue=[]):
        values += [len(zeros), len(nonzeros)]
        for sample in nonzeros:
            delta, previous = sample - previous, sample
            values.append(2 * delta if delta >= 0 else -2 * delta - 1)
    nibbles = ""
    for value in values:
        digits = [int(digit) for digit in reversed(f"{value:o}")]
        nibbles += "".join(f"{digit + 8:x}" for digit in digits[:-1]) + str(digits[-1])
    words = [int(nibbles[i : i + 8].ljust(8, "0"), 16) for i in range(0, len(nibbles), 8)]
    return struct.pack(f"<II{len(words)}I", *samples.shape[::-1], *words)


def make_rvl_message(payload, encoding="16UC1", header=bytes(12)):
    return SimpleNamespace(format=f"{encoding}; compressedDepth rvl", data=header + payload)


def decode_metres(message):
    samples, metres_per_unit = decode_depth(message)
    return samples * metres_per_unit


@pytest.mark.parametrize(
    ("encoding", "samples"),
    [("16UC1", np.uint16([[1500, 0]])), ("32FC1", np.float32([[1.5, 0]])),
     ("64FC1", np.float64([[1.5, 0]]))],
)  # fmt: skip
def test_decode_depth_takes_unit_from_encoding(encoding, samples):
    message = SimpleNamespace(**make_image_fields(encoding, samples, 0, True))
    assert decode_metres(message).tolist() == [[1.5, 0]]


def test_decode_depth_rejects_8_bit_encoding():
    with pytest.raises(FrameDecodeError, match="'mono8'; publish 32FC1"):
        decode_depth(SimpleNamespace(**make_image_fields("mono8", np.uint8([[1, 1]]))))


@pytest.mark.parametrize("encoding", ["16UC1", "32FC1"])
def test_decode_depth_reads_compressed_depth_png_and_rvl(encoding):
    message = SimpleNamespace(**make_compressed_depth_fields(METRES, encoding))
    assert decode_metres(message) == pytest.approx(METRES, abs=0.001)
    quantized = cv2.imdecode(message.data[12:], cv2.IMREAD_UNCHANGED)
    rvl_message = make_rvl_message(encode_rvl(quantized), encoding, bytes(message.data[:12]))
    assert decode_metres(rvl_message) == pytest.approx(METRES, abs=0.001)


def test_decode_depth_reads_compressed_transport_png_but_not_jpeg():
    data = cv2.imencode(".png", (METRES * 1000).astype(np.uint16))[1]
    message = SimpleNamespace(format="16UC1; png compressed ", data=data)
    assert decode_metres(message) == pytest.approx(METRES)
    with pytest.raises(FrameDecodeError, match="record it raw"):
        decode_depth(SimpleNamespace(format="16UC1; jpeg compressed mono8", data=data))


@given(arrays(np.uint16, (5, 7), elements=st.just(0) | st.integers(0, 65535)))
def test_decode_depth_inverts_rvl_encoding(samples):
    assert np.array_equal(decode_depth(make_rvl_message(encode_rvl(samples)))[0], samples)


@given(st.binary(max_size=60))
def test_decode_depth_raises_only_frame_decode_error_for_corrupt_rvl(junk):
    try:
        assert decode_depth(make_rvl_message(struct.pack("<II", 4, 3) + junk))[0].shape == (3, 4)
    except FrameDecodeError as error:
        assert "RVL depth" in str(error)
