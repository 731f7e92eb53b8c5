"""Pixel data of sensor_msgs/Image messages."""

import struct
import zlib
from types import SimpleNamespace
from typing import Any, NamedTuple

import cv2
import numpy as np

from marine_seg_ros.errors import FrameDecodeError
from marine_seg_ros.perception.codecs.bit_depth import BitDepthScaler
from marine_seg_ros.perception.codecs.raw_downscaling import downscale_raw_pixels
from marine_seg_ros.perception.resizing import Size, compute_intermediate_size, compute_resized_size

MAX_PIXEL_COUNT = 64_000_000  # twice 8K
_MAX_BYTES_PER_PIXEL = 8
_ZSTD_HEADER = struct.Struct("<IIBII")  # height, width, is_bigendian, step, encoding length


class PixelFormat(NamedTuple):
    channel_count: int
    sample_type: str  # a numpy type code
    bgr_conversion: int | None  # a cv2.cvtColor code


_CHANNEL_LAYOUTS = {
    "bgr": (3, None),
    "rgb": (3, cv2.COLOR_RGB2BGR),
    "bgra": (4, cv2.COLOR_BGRA2BGR),
    "rgba": (4, cv2.COLOR_RGBA2BGR),
    "mono": (1, cv2.COLOR_GRAY2BGR),
    "bayer_rggb": (1, cv2.COLOR_BayerBG2BGR),
    "bayer_bggr": (1, cv2.COLOR_BayerRG2BGR),
    "bayer_gbrg": (1, cv2.COLOR_BayerGR2BGR),
    "bayer_grbg": (1, cv2.COLOR_BayerGB2BGR),
}
ENCODINGS = {
    **{
        f"{name}{bit_count}": PixelFormat(channel_count, f"u{bit_count // 8}", conversion)
        for name, (channel_count, conversion) in _CHANNEL_LAYOUTS.items()
        for bit_count in (8, 16)
    },
    "8uc1": PixelFormat(1, "u1", cv2.COLOR_GRAY2BGR),
    "8uc3": PixelFormat(3, "u1", None),
    "8uc4": PixelFormat(4, "u1", cv2.COLOR_BGRA2BGR),
    "16uc3": PixelFormat(3, "u2", None),
    "yuv422": PixelFormat(2, "u1", cv2.COLOR_YUV2BGR_UYVY),
    "uyvy": PixelFormat(2, "u1", cv2.COLOR_YUV2BGR_UYVY),
    "yuv422_yuy2": PixelFormat(2, "u1", cv2.COLOR_YUV2BGR_YUY2),
    "yuyv": PixelFormat(2, "u1", cv2.COLOR_YUV2BGR_YUY2),
    "nv12": PixelFormat(1, "u1", cv2.COLOR_YUV2BGR_NV12),
    "nv21": PixelFormat(1, "u1", cv2.COLOR_YUV2BGR_NV21),
}


def decode_raw_image(
    message: Any, scaler: BitDepthScaler, min_decode_size: Size | None = None
) -> np.ndarray:
    """Return the pixels of an Image message as uint8 BGR.

    Args:
        min_decode_size: The network's input size. A much larger image is then downscaled before
            its colour conversion.
    """
    encoding = message.encoding.lower()
    if encoding not in ENCODINGS:
        raise FrameDecodeError(
            f"unknown encoding {message.encoding!r}; use one of {', '.join(ENCODINGS)}"
        )
    channel_count, sample_type, conversion = ENCODINGS[encoding]
    is_planar = encoding in ("nv12", "nv21")
    has_subsampled_columns = is_planar or channel_count == 2
    if (has_subsampled_columns and message.width % 2) or (is_planar and message.height % 2):
        raise FrameDecodeError(
            f"{encoding} needs an even size, not {message.width}x{message.height}"
        )
    pixels = view_image_data(message, channel_count, sample_type, is_planar)
    size = message.width, message.height
    if min_decode_size and (conversion is not None or sample_type == "u2"):
        reduced_size = compute_intermediate_size(size, compute_resized_size(size, min_decode_size))
        if reduced_size and message.height > reduced_size[1]:
            pixels, conversion = downscale_raw_pixels(pixels, encoding, conversion, reduced_size)
    if sample_type == "u2":
        pixels = scaler.convert_to_uint8(pixels)
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)


def view_image_data(
    message: Any, channel_count: int, sample_type: str, is_planar: bool = False
) -> np.ndarray:
    """Return an Image's data with shape (rows, columns, channel_count), without row padding."""
    validate_image_size((message.width, message.height))
    row_count, step = message.height, message.step
    if is_planar:
        row_count = row_count * 3 // 2
        # Some drivers count the chroma in `step`, to keep len(data) equal to step * height.
        if len(message.data) == step * message.height == row_count * message.width:
            step = message.width
    dtype = np.dtype(sample_type).newbyteorder(">" if message.is_bigendian else "<")
    bytes_per_pixel = channel_count * dtype.itemsize
    if step < message.width * bytes_per_pixel:
        raise FrameDecodeError(
            f"step is {step} bytes; {message.width} pixels need {message.width * bytes_per_pixel}"
        )
    if len(message.data) < row_count * step:
        raise FrameDecodeError(f"truncated: {len(message.data)} of {row_count * step} bytes")
    shape = (row_count, message.width, channel_count)
    strides = (step, bytes_per_pixel, dtype.itemsize)
    samples = np.ndarray(shape, dtype, message.data, strides=strides)
    # OpenCV 4 rejects a step that is not a multiple of the sample size.
    return samples.astype(sample_type, copy=step % dtype.itemsize != 0)


def unpack_zstd_transport(message: Any) -> Any:
    """Return the Image inside a zstd_image_transport message, and any other message unchanged.

    Despite its name, that transport compresses with zlib.
    """
    if getattr(message, "format", "") != "zstd":
        return message
    data = memoryview(message.data)
    try:
        height, width, is_bigendian, step, encoding_length = _ZSTD_HEADER.unpack_from(data)
        validate_image_size((width, height))
        payload_offset = _ZSTD_HEADER.size + encoding_length
        encoding = bytes(data[_ZSTD_HEADER.size : payload_offset]).decode()
        decompressor = zlib.decompressobj(zlib.MAX_WBITS | 32)  # a zlib or gzip header
        payload = decompressor.decompress(
            data[payload_offset:], MAX_PIXEL_COUNT * _MAX_BYTES_PER_PIXEL
        )
    except (struct.error, zlib.error, UnicodeDecodeError) as error:
        raise FrameDecodeError(f"corrupt zstd transport message: {error}") from error
    return SimpleNamespace(
        height=height,
        width=width,
        is_bigendian=is_bigendian,
        step=step,
        encoding=encoding,
        data=payload,
    )


def validate_image_size(size: Size) -> None:
    if not 1 < size[0] * size[1] <= MAX_PIXEL_COUNT:
        raise FrameDecodeError(
            f"the image is {size[0]}x{size[1]}; expected 2 to {MAX_PIXEL_COUNT:,} pixels"
        )
