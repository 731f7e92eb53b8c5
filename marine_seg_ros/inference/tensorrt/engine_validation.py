"""Validating every output map of an engine against the CPU."""

import cv2
import numpy as np

from marine_seg_ros.inference.agreement import (
    MIN_AGREEMENT,
    compute_agreement,
    compute_relative_errors,
)
from marine_seg_ros.inference.backend import Backend, BackendError
from marine_seg_ros.inference.model_file import Model
from marine_seg_ros.perception.resizing import Size, resize_image
from marine_seg_ros.utils.share_directory import find_share_directory

IMAGE_COUNT = 4  # rendered frames, stacked vertically in models/validation.jpg
# Minimum class agreement, and maximum RMS error as a fraction of a map's standard deviation.
FLOAT_TOLERANCES, INT8_TOLERANCES = (MIN_AGREEMENT, 0.05), (0.99, 0.3)
_MAP_NAMES = ("class", "margin", "centre", "x offset", "y offset")


class EngineValidationError(BackendError):
    """An engine runs, but its output differs from the CPU reference."""


def load_validation_images(size: Size) -> list[np.ndarray]:
    path = find_share_directory() / "models" / "validation.jpg"
    if not path.is_file() or (stack := cv2.imread(str(path))) is None:
        raise BackendError(f"{path} is missing or corrupt; install marine_seg_ros again")
    return [resize_image(image, size) for image in np.split(stack, IMAGE_COUNT)]


def create_extreme_images(size: Size) -> list[np.ndarray]:
    """Return the images that maximize intermediate values: white, noise, and a sparse light."""
    shape = size[1], size[0], 3
    noise = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    half_white, light_spot = np.zeros((2, *shape), np.uint8)
    half_white[: size[1] // 2] = 255
    light_spot[size[1] // 2 :, size[0] // 2 :][:24, :24] = 255
    return [np.full(shape, 255, np.uint8), noise, half_white, light_spot]


def validate_engine(engine: Backend, model: Model) -> float:
    """Return the fraction of cells with the reference's class, or raise EngineValidationError."""
    from marine_seg_ros.inference.openvino_backend import OpenVinoBackend

    reference_precision = "int8" if model.info.quantized_from else "fp32"
    reference = OpenVinoBackend(model, reference_precision, use_cache=False)
    images = load_validation_images(model.info.input_size)
    maps, expected_maps = (
        np.concatenate([backend(image) for image in images], axis=1)
        for backend in (engine, reference)
    )
    if maps.shape != expected_maps.shape:
        raise EngineValidationError(
            f"the engine's output has shape {maps.shape}; expected {expected_maps.shape}"
        )
    extreme_maps = [engine(image) for image in create_extreme_images(model.info.input_size)]
    if not (np.isfinite(maps).all() and np.isfinite(extreme_maps).all()):
        raise EngineValidationError("the engine's output has NaN or infinity")
    min_agreement, max_error = INT8_TOLERANCES if engine.precision == "int8" else FLOAT_TOLERANCES
    if (agreement := compute_agreement(maps, expected_maps)) < min_agreement:
        raise EngineValidationError(
            f"the engine's classes agree with the CPU on {agreement:.2%} of cells; "
            f"expected at least {min_agreement:.1%}"
        )
    for channel, error in compute_relative_errors(maps, expected_maps).items():
        if error > max_error:
            raise EngineValidationError(
                f"the engine's {_MAP_NAMES[channel]} map differs from the CPU's by {error:.0%} of "
                f"its standard deviation; expected at most {max_error:.0%}"
            )
    return agreement
