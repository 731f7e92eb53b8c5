"""Downscaling of raw pixels before their colour conversion, which is slow at 4K."""

import cv2
import numpy as np

from marine_seg_ros.perception.resizing import Size

# Below this ratio, converting Bayer or YUV 4:2:2 pixels at full size is as fast.
_MIN_INTERLEAVED_RATIO = 3


def downscale_raw_pixels(
    pixels: np.ndarray, encoding: str, bgr_conversion: int | None, size: Size
) -> tuple[np.ndarray, int | None]:
    """Return pixels of at least about `size`, and the cv2.cvtColor code that they then need."""
    is_bayer, is_packed_yuv = encoding.startswith("bayer_"), pixels.shape[2] == 2
    if encoding in ("nv12", "nv21"):
        return _downscale_planar_yuv(pixels, size), bgr_conversion
    if not (is_bayer or is_packed_yuv):
        return cv2.resize(pixels, size), bgr_conversion
    if pixels.shape[1] < _MIN_INTERLEAVED_RATIO * size[0]:
        return pixels, bgr_conversion
    if is_bayer:
        return _downscale_bayer(pixels, encoding, size), None
    # Only rows are dropped, because adjacent columns hold different chroma channels.
    row_indices = (2 * np.arange(size[1]) + 1) * len(pixels) // (2 * size[1])
    return pixels[row_indices], bgr_conversion


def _downscale_bayer(mosaic: np.ndarray, encoding: str, size: Size) -> np.ndarray:
    """Return BGR pixels of at most `size`, taking each 2x2 cell of `mosaic` as one pixel."""
    row_count, column_count = mosaic.shape[0] // 2, mosaic.shape[1] // 2
    cells = mosaic[: 2 * row_count, : 2 * column_count].reshape(row_count, 2, column_count, 2)
    size = min(size[0], column_count), min(size[1], row_count)
    planes = [plane for row in (0, 1) for plane in cv2.split(cv2.resize(cells[:, row], size))]
    pattern = encoding.removeprefix("bayer_")
    green = cv2.addWeighted(planes[pattern.index("g")], 0.5, planes[pattern.rindex("g")], 0.5, 0)
    return cv2.merge([planes[pattern.index("b")], green, planes[pattern.index("r")]])


def _downscale_planar_yuv(pixels: np.ndarray, size: Size) -> np.ndarray:
    luma, chroma = np.split(pixels[..., 0], [len(pixels) * 2 // 3])
    chroma = cv2.resize(chroma.reshape(len(chroma), -1, 2), (size[0] // 2, size[1] // 2))
    return np.vstack([cv2.resize(luma, size), chroma.reshape(-1, size[0])])
