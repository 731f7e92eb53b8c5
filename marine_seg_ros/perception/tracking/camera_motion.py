"""Image motion between two frames, as a similarity transform."""

from dataclasses import dataclass

import cv2
import numpy as np

from marine_seg_ros.perception.resizing import Size, get_size

MIN_CORRELATION = 0.45  # of the aligned textures, in the median block
MIN_OVERLAP = 0.25  # fraction of the valid pixels
MIN_SIDE = 16  # pixels
MIN_CONTRAST = 0.75  # mean absolute high-pass response, in gray levels
_BLOCK_GRID = (5, 4)
_FILTER_WINDOW = (11, 11)
_STOP_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.03)
_FEATURE_GRID = np.mgrid[0.12:0.88:6j, 0.12:0.88:5j].reshape(2, -1).T


@dataclass(frozen=True)
class Texture:
    """An image's fine detail, without the haze and lamp fall-off that move with the camera."""

    pixels: np.ndarray  # uint8, 128 where there is no detail
    valid_mask: np.ndarray  # uint8, 1 where the pixel shows the scene
    contrast: float


def extract_texture(gray: np.ndarray, valid_mask: np.ndarray | None = None) -> Texture:
    """High-pass filter `gray`, using only the pixels where `valid_mask` is 1.

    Local contrast is normalized, so that a few strong edges, such as those of an unmasked gripper,
    do not outweigh the seabed.
    """
    values = gray.astype(np.float32)
    if valid_mask is None:
        valid_mask = np.ones_like(gray)
        detail = values - cv2.blur(values, _FILTER_WINDOW)
    else:
        weights = valid_mask.astype(np.float32)
        local_weights = cv2.blur(weights, _FILTER_WINDOW) + 1e-6
        detail = (values - cv2.blur(values * weights, _FILTER_WINDOW) / local_weights) * weights
    magnitude = cv2.blur(np.abs(detail), (7, 7))
    pixels = np.clip(128.5 + 48 * detail / (magnitude + 1), 0, 255).astype(np.uint8)
    contrast = float(magnitude.sum()) / max(1, cv2.countNonZero(valid_mask))
    return Texture(pixels, valid_mask, contrast)


def estimate_motion(previous: Texture, current: Texture) -> np.ndarray | None:
    """Return the 3x3 similarity from `previous` to `current`, or None if they do not match."""
    if min(previous.pixels.shape) < MIN_SIDE:
        return None
    points = _FEATURE_GRID * get_size(previous.pixels)
    motion = align_textures(previous, current, points)
    if motion is None:
        # Beyond the range of optical flow, as after dropped frames: find the shift first.
        motion = align_textures(previous, current, points, find_shift(previous, current))
    return motion


def find_shift(previous: Texture, current: Texture) -> tuple[int, int]:
    """Return the circular shift (x, y) with the highest cross-correlation, other than zero.

    Zero is excluded because anything that is fixed to the camera correlates there.
    """
    spectra = [cv2.dft(texture.pixels - np.float32(128)) for texture in (current, previous)]
    product = cv2.mulSpectrums(spectra[0], spectra[1], 0, conjB=True)
    correlation = np.fft.fftshift(cv2.idft(product, flags=cv2.DFT_REAL_OUTPUT))
    center_y, center_x = (side // 2 for side in correlation.shape)
    correlation[center_y - 2 : center_y + 3, center_x - 2 : center_x + 3] = 0
    x, y = cv2.minMaxLoc(correlation)[3]
    return x - center_x, y - center_y


def is_featureless(texture: Texture) -> bool:
    """Whether a failure of `estimate_motion` says nothing about the scene."""
    return texture.contrast < MIN_CONTRAST or min(texture.pixels.shape) < MIN_SIDE


def align_textures(
    previous: Texture, current: Texture, points: np.ndarray, shift: tuple[int, int] = (0, 0)
) -> np.ndarray | None:
    """Fit a similarity to the optical flow at `points`, (count, 2), and verify it by correlation.

    `shift` is the initial flow, in pixels.
    """
    columns, rows = points.astype(np.intp).T
    points = points[previous.valid_mask[rows, columns] > 0].astype(np.float32, order="C")
    if len(points) < 4:
        return None
    moved_points, status, _ = cv2.calcOpticalFlowPyrLK(
        previous.pixels,
        current.pixels,
        points,
        points + np.array(shift, np.float32),
        winSize=(11, 11),
        maxLevel=2,
        criteria=_STOP_CRITERIA,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    is_tracked = status.ravel() > 0
    motion = np.eye(3)
    motion[:2, 2] = shift
    if is_tracked.sum() >= 4:
        fitted = cv2.estimateAffinePartial2D(
            points[is_tracked], moved_points[is_tracked], ransacReprojThreshold=1.0, maxIters=100
        )[0]
        if fitted is not None and 0.5 < np.hypot(*fitted[:, 0]) < 2:
            motion[:2] = fitted
    return motion if _compute_correlation(previous, current, motion) >= MIN_CORRELATION else None


def create_resize_transform(input_size: Size, output_size: Size) -> np.ndarray:
    """Return the 3x3 transform between the pixel coordinates of one image at two sizes."""
    x, y = output_size[0] / input_size[0], output_size[1] / input_size[1]
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def transform_points(transform: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Apply a 3x3 affine `transform` to `points` of shape (..., 2)."""
    return points @ transform[:2, :2].T + transform[:2, 2]


def _compute_correlation(previous: Texture, current: Texture, motion: np.ndarray) -> float:
    """Return the median correlation over blocks, which tolerates a minority that is occluded.

    Blocks are weighted by their texture, so that open water does not count.
    """
    size, warp = get_size(previous.pixels), motion[:2]
    overlap = cv2.warpAffine(previous.valid_mask, warp, size, flags=cv2.INTER_NEAREST)
    overlap = cv2.bitwise_and(overlap, current.valid_mask)
    if cv2.countNonZero(overlap) <= MIN_OVERLAP * cv2.countNonZero(previous.valid_mask):
        return 0.0
    weights = overlap.astype(np.float32)
    warped = cv2.warpAffine(previous.pixels, warp, size, borderValue=(128,))
    first, second = ((pixels - np.float32(128)) * weights for pixels in (warped, current.pixels))
    products = cv2.merge([first * second, first * first, second * second])
    blocks = cv2.resize(products, _BLOCK_GRID, interpolation=cv2.INTER_AREA).reshape(-1, 3)
    energies = np.sqrt(blocks[:, 1] * blocks[:, 2])
    correlations = blocks[:, 0] / (energies + 1)
    order = correlations.argsort()
    cumulative_weights = (np.minimum(energies[order], 0.3 * energies.max()) ** 2).cumsum()
    return float(correlations[order[cumulative_weights.searchsorted(cumulative_weights[-1] / 2)]])
