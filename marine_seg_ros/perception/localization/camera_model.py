"""Pixels to rays in the water, and back: calibration, distortion and a flat port."""

from typing import Any

import cv2
import numpy as np

from marine_seg_ros.errors import UserError
from marine_seg_ros.perception.resizing import Size
from marine_seg_ros.settings import Settings

PINHOLE_MODELS = ("plumb_bob", "rational_polynomial")
FISHEYE_MODELS = ("equidistant", "fisheye")
FOCAL_LENGTH_RATIO_LIMITS = (0.1, 50.0)  # focal length over the longer side of the image
MAX_PIXEL_ASPECT_RATIO = 2.5
MAX_PRINCIPAL_POINT_OFFSET = 0.15  # from the image's centre, as a fraction of its size
MAX_REPROJECTION_ERROR = 1e-5  # normalized image coordinates
# OpenCV's default of 5 iterations leaves errors of several pixels in a wide lens's corners.
_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 200, 1e-9)
# OpenCV 5 merged this function into undistortPoints.
_undistort_points = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)
_EYE, _ZERO = np.eye(3), np.zeros(3)


class CameraModel:
    """A CameraInfo (REP 104) applied to images of `image_size`.

    As in image_geometry, the optical frame is the rectified one: `r` rotates the rays of raw
    images, and the `Tx` and `Ty` of `p` offset their origin.

    Raises:
        UserError: The calibration is absent, implausible, or for another image size.
    """

    def __init__(
        self, info: Any, image_size: Size, settings: Settings, is_rectified: bool = False
    ) -> None:
        self.image_size, self._settings = image_size, settings
        self.is_rectified = is_rectified or settings.rectified
        self._binning = np.maximum((info.binning_x, info.binning_y), 1)
        self._roi_offset = np.array((info.roi.x_offset, info.roi.y_offset))
        roi_size = np.array((info.roi.width or info.width, info.roi.height or info.height))
        if tuple(expected_size := roi_size // self._binning) != image_size:
            sizes = "CameraInfo is for {}x{} images, not {}x{}".format(*expected_size, *image_size)
            raise UserError(f"{sizes}; publish one that matches")

        intrinsics, projection = np.reshape(info.k, (3, 3)), np.reshape(info.p, (3, 4))
        self._matrix = projection[:, :3] if self.is_rectified else intrinsics
        _check_intrinsics("p" if self.is_rectified else "k", self._matrix, info)
        if self.is_rectified and intrinsics[0, 0]:
            _check_intrinsics("k", intrinsics, info)
        has_projection = np.isfinite(projection).all() and (projection.diagonal()[:2] > 0).all()
        self._rectified_matrix = projection[:, :3] if has_projection else self._matrix
        self._origin = np.zeros(3)
        if has_projection:
            self._origin[:2] = -projection[:2, 3] / projection.diagonal()[:2]
        self._rectification = _read_rectification(info)
        self._is_fisheye = info.distortion_model in FISHEYE_MODELS and not self.is_rectified
        self._distortion = np.zeros(14) if self.is_rectified else _read_distortion(info)
        self._is_distorted = self._is_fisheye or self._distortion.any()

    def compute_rays(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return where the ray of each pixel enters the water, and its unit direction there.

        Args:
            pixels: Shape (count, 2), x and y in the image.

        Returns:
            Two arrays of shape (count, 3) in the optical frame. They are NaN for a pixel outside
            the domain of the distortion model.
        """
        directions = self._compute_lens_directions(pixels)
        origins, settings = np.zeros_like(directions), self._settings
        if settings.port == "flat":
            in_glass = _refract(directions, settings.glass_index)
            origins += settings.port_distance * directions / directions[:, 2:]
            origins += settings.port_thickness * in_glass / in_glass[:, 2:]
            directions = _refract(directions, settings.water_index)
        return origins @ self._rectification.T + self._origin, directions @ self._rectification.T

    def project_points(self, points: np.ndarray) -> np.ndarray:
        """Return the pixels (count, 2) of optical-frame points (count, 3); NaN if there is none."""
        points = (points - self._origin) @ self._rectification
        with np.errstate(invalid="ignore", divide="ignore"):
            normalized = np.where(points[:, 2:] > 0, points[:, :2] / points[:, 2:], np.nan)
            if self._settings.port == "flat":
                normalized = self._project_through_port(points, normalized)
        if self.is_rectified:
            directions = _to_homogeneous(normalized) @ self._rectification.T
            normalized = directions[:, :2] / directions[:, 2:]
        elif self._is_distorted and len(points):
            distorted = self._distort(normalized)
            # Beyond its domain, a distortion polynomial folds points back into the image.
            is_invertible = np.abs(self._undistort(distorted) - normalized).max(axis=1) < 1e-3
            normalized = np.where(is_invertible[:, None], distorted, np.nan)
        return self._convert_to_pixels(normalized, self._matrix)

    def rectify_pixels(self, pixels: np.ndarray) -> np.ndarray:
        """Return the coordinates of `pixels` (count, 2) in the rectified image."""
        if self.is_rectified:
            return pixels
        directions = self._compute_lens_directions(pixels) @ self._rectification.T
        normalized = directions[:, :2] / directions[:, 2:]
        return self._convert_to_pixels(normalized, self._rectified_matrix)

    def _compute_lens_directions(self, pixels: np.ndarray) -> np.ndarray:
        """Return unit directions in air, in the unrectified frame, whose z is the port's normal."""
        sensor_pixels = (pixels + 0.5) * self._binning - 0.5 + self._roi_offset
        normalized = (sensor_pixels - self._matrix[:2, 2]) / self._matrix.diagonal()[:2]
        if self._is_distorted and len(pixels):
            normalized = self._undistort(normalized)
        directions = normalize_vectors(_to_homogeneous(normalized))
        return directions @ self._rectification if self.is_rectified else directions

    def _convert_to_pixels(self, normalized: np.ndarray, matrix: np.ndarray) -> np.ndarray:
        sensor_pixels = normalized * matrix.diagonal()[:2] + matrix[:2, 2]
        return (sensor_pixels - self._roi_offset + 0.5) / self._binning - 0.5

    def _project_through_port(self, points: np.ndarray, normalized: np.ndarray) -> np.ndarray:
        """Solve for the in-air slope of each ray by Newton's method on its radial distance."""
        settings = self._settings
        water_depths = points[:, 2] - settings.port_distance - settings.port_thickness
        layers = (
            (settings.port_distance, 1.0),
            (settings.port_thickness, settings.glass_index),
            (np.where(water_depths > 0, water_depths, np.nan), settings.water_index),
        )
        radii, pinhole_slopes = np.hypot(*points[:, :2].T), np.hypot(*normalized.T)
        slopes = pinhole_slopes
        for _ in range(6):
            residuals, derivatives = radii, np.zeros_like(radii)
            for thickness, index in layers:
                denominators = np.sqrt(index**2 + (index**2 - 1) * slopes**2)
                residuals = residuals - thickness * slopes / denominators
                derivatives = derivatives + thickness * index**2 / denominators**3
            slopes = slopes + residuals / derivatives
        return normalized * (slopes / np.maximum(pinhole_slopes, 1e-12))[:, None]

    def _undistort(self, distorted: np.ndarray) -> np.ndarray:
        if self._is_fisheye:
            normalized = cv2.fisheye.undistortPoints(distorted[None], _EYE, self._distortion)
        else:
            normalized = _undistort_points(
                distorted[None], _EYE, self._distortion, R=_EYE, P=_EYE, criteria=_CRITERIA
            )
        normalized = normalized.reshape(-1, 2)
        errors = np.abs(self._distort(normalized) - distorted).max(axis=1)
        is_valid = (errors < MAX_REPROJECTION_ERROR) & ((normalized * distorted).sum(axis=1) >= 0)
        return np.where(is_valid[:, None], normalized, np.nan)

    def _distort(self, normalized: np.ndarray) -> np.ndarray:
        if self._is_fisheye:
            distorted = cv2.fisheye.distortPoints(normalized[None], _EYE, self._distortion)
        else:
            points = _to_homogeneous(normalized)
            distorted = cv2.projectPoints(points, _ZERO, _ZERO, _EYE, self._distortion)[0]
        return distorted.reshape(-1, 2)


def normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _to_homogeneous(normalized: np.ndarray) -> np.ndarray:
    return np.column_stack([normalized, np.ones(len(normalized))])


def _refract(directions: np.ndarray, refractive_index: float) -> np.ndarray:
    """Apply Snell's law to unit `directions` that come from air, at a plane normal to z."""
    lateral = directions[:, :2] / refractive_index
    return np.column_stack([lateral, np.sqrt(1 - (lateral**2).sum(axis=1))])


def _check_intrinsics(name: str, matrix: np.ndarray, info: Any) -> None:
    (fx, _, cx), (_, fy, cy) = matrix[:2].tolist()
    if not (np.isfinite(matrix).all() and fx > 0 and fy > 0):
        raise UserError(f"CameraInfo is uncalibrated ({name} has no focal length); calibrate it")
    width, height = max(info.width, 1), max(info.height, 1)
    offsets = abs(cx / width - 0.5), abs(cy / height - 0.5)
    # A calibration for another resolution displaces the principal point along both axes.
    is_displaced = max(offsets) > 0.5 or (name == "k" and min(offsets) > MAX_PRINCIPAL_POINT_OFFSET)
    min_ratio, max_ratio = FOCAL_LENGTH_RATIO_LIMITS
    if (
        is_displaced
        or not min_ratio <= fx / max(width, height) <= max_ratio
        or max(fx / fy, fy / fx) > MAX_PIXEL_ASPECT_RATIO
    ):
        raise UserError(
            f"CameraInfo's {name} (fx {fx:g}, fy {fy:g}, cx {cx:g}, cy {cy:g}) is implausible for "
            f"{width}x{height} images; calibrate at this resolution, and state a crop in roi"
        )


def _read_rectification(info: Any) -> np.ndarray:
    rectification = np.reshape(info.r, (3, 3))
    if not rectification.any():
        return _EYE
    if not (np.abs(rectification @ rectification.T - _EYE).max() < 0.01):
        raise UserError("CameraInfo's r is not a rotation matrix; calibrate the camera")
    return rectification


def _read_distortion(info: Any) -> np.ndarray:
    """Return OpenCV's coefficients. Some drivers label its 8-term model `plumb_bob`."""
    model, coefficients = info.distortion_model, np.array(info.d, float)
    count = 4 if model in FISHEYE_MODELS else 14
    is_known_model = model in PINHOLE_MODELS + FISHEYE_MODELS
    if not np.isfinite(coefficients).all() or coefficients[count * is_known_model :].any():
        raise UserError(
            f"CameraInfo has {len(coefficients)} coefficients for distortion model {model!r}; "
            "expected up to 14 finite ones for plumb_bob or rational_polynomial, or 4 for "
            "equidistant"
        )
    return np.append(coefficients, np.zeros(count))[:count]
