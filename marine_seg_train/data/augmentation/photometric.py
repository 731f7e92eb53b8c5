"""Photometric augmentation: water, lamps and cameras. Each function maps uint8 BGR to the same."""

import cv2
import numpy as np
from numpy.random import Generator

from marine_seg_ros.perception.resizing import get_size


def apply_color_cast(pixels: np.ndarray, gains: np.ndarray) -> np.ndarray:
    return cv2.transform(pixels, np.diag(gains))


def apply_haze(pixels: np.ndarray, fraction: float) -> np.ndarray:
    """Blend towards the image's mean colour."""
    water = fraction * np.array(cv2.mean(pixels)[:3])
    return cv2.transform(pixels, np.column_stack([np.eye(3) * (1 - fraction), water]))


def apply_blur(pixels: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(pixels, (0, 0), sigma)


def apply_lamp_falloff(pixels: np.ndarray, rng: Generator) -> np.ndarray:
    rows, columns = np.ogrid[0:1:8j, 0:1:8j]
    x, y = rng.uniform(0, 1, 2)
    light = 1.1 / (1 + rng.uniform(0.3, 2.0) * ((columns - x) ** 2 + (rows - y) ** 2))
    field = cv2.resize(light.astype(np.float32), get_size(pixels))
    return cv2.convertScaleAbs(pixels * field[..., None])


def add_marine_snow(pixels: np.ndarray, rng: Generator) -> np.ndarray:
    flakes = np.zeros_like(pixels)
    for _ in range(rng.integers(5, 40)):
        position = rng.integers(0, get_size(pixels)).tolist()
        cv2.circle(flakes, position, int(rng.integers(0, 3)), (rng.uniform(30, 140),) * 3, -1)
    return cv2.add(pixels, apply_blur(flakes, 0.8))


def add_sensor_noise(pixels: np.ndarray, sigma: float, rng: Generator) -> np.ndarray:
    noise = sigma * rng.standard_normal(pixels.shape, np.float32)
    return np.clip(pixels + noise, 0, 255).astype(np.uint8)


def apply_random_photometry(pixels: np.ndarray, rng: Generator) -> np.ndarray:
    if rng.random() < 0.7:
        pixels = apply_color_cast(pixels, np.exp(rng.normal(0, 0.12, 3) + rng.normal(-0.1, 0.2)))
    if rng.random() < 0.2:
        pixels = apply_haze(pixels, rng.uniform(0.1, 0.55))
    if rng.random() < 0.12:
        pixels = apply_blur(pixels, rng.uniform(0.5, 1.8))
    if rng.random() < 0.15:
        pixels = apply_lamp_falloff(pixels, rng)
    if rng.random() < 0.08:
        pixels = add_marine_snow(pixels, rng)
    if rng.random() < 0.08:
        pixels = add_sensor_noise(pixels, rng.uniform(2, 8), rng)
    if rng.random() < 0.03:
        pixels = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    return pixels
