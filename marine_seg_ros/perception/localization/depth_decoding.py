"""Decoding of depth messages: Images, and image_transport's compressed forms."""

import struct
from typing import Any

import numpy as np

from marine_seg_ros.errors import FrameDecodeError
from marine_seg_ros.perception.codecs.image_files import open_image
from marine_seg_ros.perception.codecs.raw_images import unpack_zstd_transport, view_image_data
from marine_seg_ros.perception.codecs.rvl import decode_rvl

# Encoding: numpy type code, and metres per unit (REP 118).
DEPTH_ENCODINGS = {
    "32fc1": ("f4", 1.0),
    "64fc1": ("f8", 1.0),
    "16uc1": ("u2", 0.001),
    "mono16": ("u2", 0.001),
}
_COMPRESSED_DEPTH_HEADER = struct.Struct("<4xff")  # the scale and offset of inverse depth


def decode_depth(message: Any) -> tuple[np.ndarray, float]:
    """Return the samples of a depth image, with shape (height, width), and metres per unit."""
    message = unpack_zstd_transport(message)
    is_raw = hasattr(message, "encoding")
    encoding = message.encoding if is_raw else message.format.partition(";")[0].strip()
    if encoding.lower() not in DEPTH_ENCODINGS:
        raise FrameDecodeError(f"depth encoding is {encoding!r}; publish 32FC1 (m) or 16UC1 (mm)")
    sample_type, metres_per_unit = DEPTH_ENCODINGS[encoding.lower()]
    if is_raw:
        return view_image_data(message, 1, sample_type)[..., 0], metres_per_unit
    return _decompress_depth(message, sample_type), metres_per_unit


def _decompress_depth(message: Any, sample_type: str) -> np.ndarray:
    data = bytes(memoryview(message.data))
    compression = message.format.partition(";")[2].lower().split()
    if compression[:2] in (["png", "compressed"], ["tiff", "compressed"]):
        return _decode_lossless_image(data, sample_type)
    payload = data[_COMPRESSED_DEPTH_HEADER.size :]
    if compression == ["compresseddepth", "rvl"]:
        quantized = decode_rvl(payload)
    elif compression in ([], ["compresseddepth"], ["compresseddepth", "png"]):
        quantized = _decode_lossless_image(payload, "u2")
    else:
        raise FrameDecodeError(
            f"depth format is {message.format!r}; record it raw, or as compressedDepth png or rvl"
        )
    if sample_type == "u2":
        return quantized
    scale, offset = _COMPRESSED_DEPTH_HEADER.unpack_from(data)
    inverse_depth = quantized.astype(np.float32) - offset
    is_valid = (quantized > 0) & (inverse_depth > 0)
    return np.divide(scale, inverse_depth, out=np.zeros_like(inverse_depth), where=is_valid)


def _decode_lossless_image(data: bytes, sample_type: str) -> np.ndarray:
    with open_image(data) as image:
        if not image.mode.startswith("I" if sample_type == "u2" else "F"):
            raise FrameDecodeError(
                f"compressed depth is an image of mode {image.mode}; "
                f"expected one channel of {np.dtype(sample_type).name}"
            )
        return np.asarray(image).astype(sample_type)
