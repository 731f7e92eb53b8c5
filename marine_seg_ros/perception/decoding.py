"""Decoding of camera messages and image files to BGR frames."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from marine_seg_ros.errors import FrameDecodeError
from marine_seg_ros.perception.codecs.bit_depth import BitDepthScaler
from marine_seg_ros.perception.codecs.image_files import (
    get_orientation,
    open_image,
    orient_pixels,
    read_pixels,
)
from marine_seg_ros.perception.codecs.raw_images import (
    ENCODINGS,
    decode_raw_image,
    unpack_zstd_transport,
    validate_image_size,
)
from marine_seg_ros.perception.resizing import Size, get_size

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")
_JPEG_MAGIC = b"\xff\xd8\xff"


@dataclass(frozen=True)
class Frame:
    pixels: np.ndarray  # uint8 BGR; smaller than `size` after a decode at reduced resolution
    size: Size  # of the source image, in whose coordinates all results are given

    @classmethod
    def of(cls, pixels: np.ndarray) -> "Frame":
        """Wrap a uint8 BGR array with shape (height, width, 3)."""
        if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3:
            raise FrameDecodeError(f"expected 8-bit BGR pixels, got {pixels.dtype} {pixels.shape}")
        validate_image_size(get_size(pixels))
        return cls(pixels, get_size(pixels))


def decode_message(
    message: Any, min_decode_size: Size | None = None, scaler: BitDepthScaler | None = None
) -> Frame:
    """Decode one Image or CompressedImage, from rclpy or a bag. Video needs a StreamDecoder.

    Args:
        min_decode_size: The network's input size, if a reduced resolution is sufficient.
        scaler: The 16-bit gain of the message's stream.
    """
    scaler = scaler or BitDepthScaler()
    message = unpack_zstd_transport(message)
    if hasattr(message, "encoding") and not _contains_jpeg(message):
        pixels = decode_raw_image(message, scaler, min_decode_size)
        return Frame(pixels, (message.width, message.height))
    data = bytes(memoryview(message.data))
    bayer_encoding = _find_bayer_encoding(getattr(message, "format", ""))
    if bayer_encoding is None:
        return decode_compressed(data, min_decode_size, scaler=scaler)
    with open_image(data) as image:
        pixels = read_pixels(image, data, scaler)
    return Frame.of(pixels if pixels.ndim == 3 else demosaic_image(pixels, bayer_encoding))


def decode_compressed(
    data: bytes,
    min_decode_size: Size | None = None,
    apply_orientation: bool = False,
    scaler: BitDepthScaler | None = None,
) -> Frame:
    """Decode the bytes of an image file.

    Args:
        min_decode_size: The network's input size. A JPEG is then decoded at a reduced resolution.
        apply_orientation: Whether to apply the EXIF orientation, as an image viewer does.
    """
    with open_image(data) as image:
        orientation = get_orientation(image) if apply_orientation else 1
        stored_size = image.size
        if min_decode_size:
            # 75% of the network's size costs no accuracy, and lets 1080p decode at quarter scale.
            width, height = min_decode_size[::-1] if orientation >= 5 else min_decode_size
            image.draft("RGB", (width * 3 // 4, height * 3 // 4))
        is_reduced = image.size != stored_size
        pixels = read_pixels(image, data, scaler or BitDepthScaler())
    if pixels.ndim == 2:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR)
    width, height = stored_size if is_reduced else get_size(pixels)
    size = (height, width) if orientation >= 5 else (width, height)
    return Frame(orient_pixels(pixels, orientation), size)


def demosaic_image(mosaic: np.ndarray, bayer_encoding: str) -> np.ndarray:
    conversion = ENCODINGS[bayer_encoding].bgr_conversion
    assert conversion is not None
    return cv2.cvtColor(mosaic, conversion)


def split_compressed_format(format_string: str) -> tuple[str, str]:
    """Return the source and stored encodings of a format like "rgb8; jpeg compressed bgr8"."""
    source_encoding, _, compression = format_string.lower().partition(";")
    return source_encoding.strip(), compression.partition("compressed")[2].strip()


def _find_bayer_encoding(format_string: str) -> str | None:
    """compressed_image_transport stores the mosaic, unless it names another stored encoding."""
    source_encoding, stored_encoding = split_compressed_format(format_string)
    encoding = stored_encoding or source_encoding
    return encoding if encoding.startswith("bayer_") and encoding in ENCODINGS else None


def _contains_jpeg(message: Any) -> bool:
    """usb_cam's raw_mjpeg mode publishes JPEG data in an Image whose encoding is yuv422."""
    data = memoryview(message.data)
    if data[: len(_JPEG_MAGIC)].tobytes() != _JPEG_MAGIC:
        return False
    try:
        with open_image(data.tobytes()):
            return True
    except FrameDecodeError:  # raw pixels that start with the same three values
        return False
