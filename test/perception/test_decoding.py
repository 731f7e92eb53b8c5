import gzip
import io
import struct
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from helpers.support import encode_color_formats, make_image_fields
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from marine_seg_ros.errors import FrameDecodeError
from marine_seg_ros.perception.codecs.raw_images import ENCODINGS
from marine_seg_ros.perception.decoding import decode_compressed, decode_message
from marine_seg_ros.perception.resizing import resize_image

RAMP = np.dstack([*np.mgrid[40:72, 150:198], np.full((32, 48), 220)]).astype(np.uint8)
SAMPLES = encode_color_formats(RAMP)


def make_image(*args, **kwargs):
    return SimpleNamespace(**make_image_fields(*args, **kwargs))


def encode_file(suffix, pixels):
    return cv2.imencode(suffix, pixels)[1].tobytes()


def compute_max_error(frame, expected=RAMP):
    return np.abs(frame.pixels.astype(int) - expected).max()


@pytest.mark.parametrize("encoding", SAMPLES)
@pytest.mark.parametrize(("padding", "is_big_endian"), [(0, False), (7, True), (6, False)])
def test_decode_message_converts_each_encoding_to_bgr(encoding, padding, is_big_endian):
    frame = decode_message(make_image(encoding, SAMPLES[encoding], padding, is_big_endian))
    assert frame.size == (48, 32)
    assert compute_max_error(frame) <= 4


@pytest.mark.parametrize("encoding", SAMPLES)
@pytest.mark.parametrize("padding", [0, 6])
def test_decode_message_downscales_large_image_before_conversion(encoding, padding):
    message = make_image(encoding, SAMPLES[encoding], padding)
    frame = decode_message(message, (8, 8))
    expected = resize_image(decode_message(message).pixels, (8, 8))
    assert frame.size == (48, 32)
    assert len(frame.pixels) == (32 if encoding == "bgr8" else 16)
    assert np.abs(resize_image(frame.pixels, (8, 8)).astype(int) - expected).max() <= 3


@pytest.mark.parametrize("encoding", ["nv12", "nv21"])
def test_decode_message_accepts_step_that_counts_chroma(encoding):
    message = make_image(encoding, SAMPLES[encoding])
    expected = decode_message(message).pixels
    message.step = 72
    assert np.array_equal(decode_message(message).pixels, expected)


@pytest.mark.parametrize("scale", [257, 64, 16])
def test_decode_message_scales_mono16_by_bit_depth(scale):
    frame = decode_message(make_image("mono16", RAMP[..., 1].astype(np.uint16) * scale))
    assert compute_max_error(frame, RAMP[..., 1:2]) <= 1


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
@pytest.mark.parametrize(
    ("bit_count", "suffix", "compression"),
    [(8, ".png", "png compressed "), (16, ".png", "png compressed "),
     (8, ".tiff", "tiff compressed "), (8, ".png", "png compressed {}")],
)  # fmt: skip
def test_decode_message_demosaics_compressed_bayer(pattern, bit_count, suffix, compression):
    encoding = f"bayer_{pattern}{bit_count}"
    message = SimpleNamespace(
        format=f"{encoding}; {compression.format(encoding)}",
        data=encode_file(suffix, SAMPLES[encoding]),
    )
    assert compute_max_error(decode_message(message, (8, 8))) <= 4


@pytest.mark.parametrize(("stored_encoding", "pixels"), [("mono8", RAMP[..., :1]), ("", RAMP)])
def test_decode_message_keeps_bayer_that_publisher_converted(stored_encoding, pixels):
    message = SimpleNamespace(
        format=f"bayer_rggb8; png compressed {stored_encoding}", data=encode_file(".png", pixels)
    )
    assert compute_max_error(decode_message(message), pixels) == 0


@pytest.mark.parametrize("encoding", ["yuv422", "rgb8", "mjpeg"])
@pytest.mark.parametrize("padded_length", [0, 48 * 32 * 3])
def test_decode_message_detects_jpeg_in_raw_image(encoding, padded_length):
    message = make_image(encoding, RAMP)
    message.data = encode_file(".jpg", RAMP).ljust(padded_length, b"\0")
    assert compute_max_error(decode_message(message)) <= 6


def test_decode_message_keeps_raw_pixels_equal_to_jpeg_magic():
    pixels = np.full((32, 48, 3), (255, 216, 255), np.uint8)
    assert compute_max_error(decode_message(make_image("bgr8", pixels)), pixels) == 0


def test_decode_message_unpacks_zstd_transport():
    data = struct.pack("<IIBII", 32, 48, 0, 144, 4) + b"bgr8" + gzip.compress(RAMP.tobytes())
    assert compute_max_error(decode_message(SimpleNamespace(format="zstd", data=data))) == 0
    with pytest.raises(FrameDecodeError, match="truncated"):
        decode_message(SimpleNamespace(format="zstd", data=data[:-200]))


@given(
    st.sampled_from([*ENCODINGS, "", "jpeg"]), st.integers(0, 30), st.integers(0, 5),
    st.integers(0, 130), st.binary(min_size=500, max_size=700),
)  # fmt: skip
def test_decode_message_raises_only_frame_decode_error(encoding, width, height, step, data):
    message = SimpleNamespace(
        encoding=encoding, width=width, height=height, step=step, data=data, is_bigendian=0
    )
    try:
        assert decode_message(message).pixels.shape == (height, width, 3)
        assert decode_message(message, (8, 8)).pixels.shape[2] == 3
    except FrameDecodeError as error:
        causes = ("unknown encoding", "even size", "step is", "truncated", "the image is")
        assert any(cause in str(error) for cause in causes)


@given(
    st.sampled_from([".jpg", ".png", ".tif"]), st.sampled_from([np.uint8, np.uint16]),
    st.integers(0, 900), st.binary(min_size=1, max_size=6),
)  # fmt: skip
def test_decode_compressed_raises_only_frame_decode_error(suffix, dtype, offset, junk):
    data = bytearray(encode_file(suffix, RAMP if suffix == ".jpg" else RAMP.astype(dtype)))
    data[offset : offset + len(junk)] = junk
    try:
        assert decode_compressed(bytes(data), apply_orientation=True).pixels.shape[2] == 3
    except FrameDecodeError as error:
        assert str(error).startswith(("corrupt", "not an image", "the image is"))


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("scale", [257, 64, 16])
@pytest.mark.parametrize("encoding", ["bgr8", "bgra8"])
def test_decode_compressed_scales_16_bit_color(suffix, scale, encoding):
    data = encode_file(suffix, SAMPLES[encoding].astype(np.uint16) * scale)
    assert compute_max_error(decode_compressed(data)) <= 1


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "WEBP", "TIFF", "TIFF tiff_lzw"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_decode_compressed_applies_orientation_once(file_format, orientation):
    image, stream = Image.fromarray(RAMP[..., ::-1]), io.BytesIO()
    exif = image.getexif()
    exif[0x0112] = orientation
    file_format, _, compression = file_format.partition(" ")
    if file_format == "TIFF":
        image.save(stream, "TIFF", tiffinfo={0x0112: orientation}, compression=compression or None)
    else:
        image.save(stream, file_format, exif=exif.tobytes(), quality=100, lossless=True)
    image.info["exif"] = exif.tobytes()
    expected = np.asarray(ImageOps.exif_transpose(image))[..., ::-1]
    frame = decode_compressed(stream.getvalue(), apply_orientation=True)
    assert frame.size == expected.shape[1::-1]
    assert compute_max_error(frame, expected) <= 4


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_decode_compressed_rejects_truncated_file(dive_image, suffix):
    data = encode_file(suffix, dive_image)
    with pytest.raises(FrameDecodeError, match="truncated"):
        decode_compressed(data[: len(data) * 3 // 4])


def test_decode_compressed_rejects_oversized_image():
    stream = io.BytesIO()
    Image.new("1", (9000, 9000)).save(stream, "PNG")
    with pytest.raises(FrameDecodeError, match="9000x9000; expected 2 to 64,000,000 pixels"):
        decode_compressed(stream.getvalue())


@pytest.mark.parametrize(
    ("orientation", "size", "shape"),
    [(1, (1920, 1080), (270, 480, 3)), (6, (1080, 1920), (960, 540, 3))],
)
def test_decode_compressed_reports_full_size_of_reduced_jpeg(orientation, size, shape):
    exif, stream = Image.Exif(), io.BytesIO()
    exif[0x0112] = orientation
    Image.new("RGB", (1920, 1080)).save(stream, "JPEG", exif=exif)
    frame = decode_compressed(stream.getvalue(), (416, 320), apply_orientation=True)
    assert (frame.size, frame.pixels.shape) == (size, shape)
