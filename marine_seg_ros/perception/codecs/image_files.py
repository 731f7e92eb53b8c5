"""Pixel data of JPEG, PNG, BMP, TIFF and WebP files."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import numpy as np
from PIL import Image

from marine_seg_ros.errors import FrameDecodeError
from marine_seg_ros.perception.codecs.bit_depth import BitDepthScaler
from marine_seg_ros.perception.codecs.raw_images import validate_image_size

_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
_EXIF_ORIENTATION_TAG = 0x0112
_TIFF_BITS_PER_SAMPLE_TAG = 258
_PNG_BIT_DEPTH_OFFSET = 24


@contextmanager
def open_image(data: bytes) -> Iterator[Image.Image]:
    """Validate the size before any pixel is decoded, and raise FrameDecodeError on any failure."""
    try:
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
        validate_image_size(image.size)
        yield image
    except Image.UnidentifiedImageError as error:
        raise FrameDecodeError(f"not an image; expected {', '.join(_FORMATS)}") from error
    except (OSError, ValueError, SyntaxError, TypeError, Image.DecompressionBombError) as error:
        raise FrameDecodeError(f"corrupt image: {error}") from error


def read_pixels(image: Image.Image, data: bytes, scaler: BitDepthScaler) -> np.ndarray:
    """Return uint8 pixels: (rows, columns) if grayscale, otherwise (rows, columns, 3) in BGR.

    Args:
        image: The result of `open_image(data)`.
    """
    if image.mode.startswith("I"):
        return scaler.convert_to_uint8(np.asarray(image).clip(0, 65535).astype(np.uint16))
    if image.mode == "F":
        samples = np.nan_to_num(np.asarray(image))
        return cv2.convertScaleAbs(samples, alpha=255 if samples.max() <= 1 else 1)
    if image.mode == "L":
        return np.asarray(image)
    if _has_16_bit_samples(image, data):  # Pillow would keep only the high byte
        flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
        if pixels is None:
            raise FrameDecodeError(f"corrupt or truncated 16-bit {image.format} image")
        return scaler.convert_to_uint8(pixels)
    rgb_image = image if image.mode == "RGB" else image.convert("RGB")
    bgr_bytes = rgb_image.tobytes("raw", "BGR")
    return np.frombuffer(bgr_bytes, np.uint8).reshape(rgb_image.height, rgb_image.width, 3)


def get_orientation(image: Image.Image) -> int:
    """Return the EXIF orientation, 1 to 8, that remains to be applied to the decoded pixels."""
    if image.format == "TIFF":  # Pillow and OpenCV both apply it while decoding
        return 1
    orientation = image.getexif().get(_EXIF_ORIENTATION_TAG)
    return int(orientation) if orientation is not None and orientation in range(1, 9) else 1


def orient_pixels(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Transform stored pixels to their display orientation. Values 5 to 8 swap the axes."""
    if orientation >= 5:
        pixels = cv2.transpose(pixels)
    flip_code = (None, 1, -1, 0)[(orientation - 1) % 4]
    return pixels if flip_code is None else cv2.flip(pixels, flip_code)


def _has_16_bit_samples(image: Image.Image, data: bytes) -> bool:
    if image.format == "TIFF":
        return 16 in np.ravel(image.getexif().get(_TIFF_BITS_PER_SAMPLE_TAG, ()))
    return image.format == "PNG" and data[_PNG_BIT_DEPTH_OFFSET] == 16
