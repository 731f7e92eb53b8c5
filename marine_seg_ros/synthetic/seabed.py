"""A seeded, procedurally drawn seabed with animals at known positions."""

from dataclasses import dataclass

import cv2
import numpy as np

SIDE_M = 2.8
PIXELS_PER_M = 500
SIDE_PX = int(SIDE_M * PIXELS_PER_M)
SPACING_M = 0.27


@dataclass(frozen=True)
class SyntheticSeabed:
    image: np.ndarray  # BGR, top view in clear water
    instances: np.ndarray  # uint8 instance id per pixel; 0 is the seabed
    class_ids: np.ndarray  # by instance id
    centers: np.ndarray  # (x, y) of each body in metres, by instance id


def draw_seabed(seed: int) -> SyntheticSeabed:
    rng = np.random.default_rng(seed)
    image = _draw_sand_and_stones(rng)
    instances = np.zeros((SIDE_PX, SIDE_PX), np.uint8)
    class_ids, centers = [0], [np.zeros(2)]
    grid_coordinates = np.arange(SPACING_M, SIDE_M - SPACING_M / 2, SPACING_M) * PIXELS_PER_M
    for grid_point in np.stack(np.meshgrid(grid_coordinates, grid_coordinates), -1).reshape(-1, 2):
        if rng.random() < 0.45:
            continue
        class_id = int(rng.integers(1, 4))
        center = grid_point + rng.uniform(-22, 22, 2)
        body = (_draw_cucumber, _draw_urchin, _draw_starfish)[class_id - 1](rng, image, center)
        cv2.fillPoly(instances, [np.rint(body).astype(np.int32)], (len(class_ids),))
        class_ids.append(class_id)
        centers.append(center / PIXELS_PER_M)
    noise = rng.normal(0, 7, (SIDE_PX, SIDE_PX, 1)).astype(np.float32)
    image = cv2.GaussianBlur(np.clip(image + noise, 0, 255).astype(np.uint8), (0, 0), 0.8)
    return SyntheticSeabed(image, instances, np.array(class_ids, np.uint8), np.array(centers))


def _draw_sand_and_stones(rng: np.random.Generator) -> np.ndarray:
    relief = np.ones((SIDE_PX, SIDE_PX), np.float32)
    for cell_count, amplitude in ((6, 0.1), (24, 0.06), (110, 0.05), (400, 0.07)):
        noise = rng.normal(0, amplitude, (cell_count, cell_count)).astype(np.float32)
        relief += cv2.resize(noise, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_CUBIC)
    image = np.full((SIDE_PX, SIDE_PX, 3), (135, 155, 160), np.uint8)
    for radius in np.concatenate([rng.uniform(20, 70, 35), rng.uniform(2, 9, 2500)]):
        outline = _make_radial_polygon(
            rng.uniform(0, SIDE_PX, 2), radius * rng.uniform(0.7, 1.2, 9), 0
        )
        brightness = rng.uniform(0.7, 1.3)
        _fill_polygon(image, outline + radius / 8, (85, 100, 100))
        _fill_polygon(image, outline, np.array([130, 145, 145]) * brightness)
    return cv2.convertScaleAbs(image * relief[..., None])


def _make_radial_polygon(center: np.ndarray, radii: np.ndarray, angle: float) -> np.ndarray:
    angles = angle + np.linspace(0, 2 * np.pi, len(radii), endpoint=False)
    return center + radii[:, None] * np.stack([np.cos(angles), np.sin(angles)], 1)


def _fill_polygon(
    image: np.ndarray, outline: np.ndarray, bgr: tuple[int, ...] | np.ndarray
) -> None:
    cv2.fillPoly(image, [np.rint(outline).astype(np.int32)], tuple(map(float, bgr)), cv2.LINE_AA)


def _draw_urchin(rng: np.random.Generator, image: np.ndarray, center: np.ndarray) -> np.ndarray:
    radius = rng.uniform(17, 26)
    spines = radius * np.where(np.arange(120) % 2, rng.uniform(1.0, 1.35, 120), 0.8)
    _fill_polygon(image, _make_radial_polygon(center, spines, 0), (32, 24, 26))
    _fill_polygon(image, _make_radial_polygon(center, np.full(20, 0.7 * radius), 0), (20, 14, 16))
    return _make_radial_polygon(center, np.full(32, radius), 0)


def _draw_starfish(rng: np.random.Generator, image: np.ndarray, center: np.ndarray) -> np.ndarray:
    radius, angle = rng.uniform(22, 32), rng.uniform(0, 2 * np.pi)
    arms = radius * np.tile([1.0, 0.72, 0.6, 0.72], 5)
    _fill_polygon(image, _make_radial_polygon(center, arms, angle), (150, 95, 45))
    for spot in _make_radial_polygon(center, arms * rng.uniform(0.1, 0.6, 20), angle):
        _fill_polygon(image, _make_radial_polygon(spot, np.full(6, 2.5), 0), (50, 110, 225))
    return _make_radial_polygon(center, arms, angle)


def _draw_cucumber(rng: np.random.Generator, image: np.ndarray, center: np.ndarray) -> np.ndarray:
    half_length, half_width = rng.uniform(34, 48), rng.uniform(11, 15)
    curvature, angle = rng.uniform(-0.35, 0.35), rng.uniform(0, np.pi)
    rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])

    def to_image_points(along: np.ndarray, across: np.ndarray) -> np.ndarray:
        across = across * half_width * (1 - along**4) ** 0.5 + curvature * half_length * along**2
        return center + np.stack([along * half_length, across], 1) @ rotation

    along = np.sin(np.linspace(-np.pi / 2, np.pi / 2, 20))
    body = np.concatenate(
        [to_image_points(along, np.ones(20)), to_image_points(along[::-1], -np.ones(20))]
    )
    _fill_polygon(image, body + 3, (60, 72, 72))
    _fill_polygon(image, body, np.array([58, 82, 105]) * rng.uniform(0.8, 1.2))
    for papilla in to_image_points(rng.uniform(-0.95, 0.95, 34), rng.uniform(-1.05, 1.05, 34)):
        _fill_polygon(image, _make_radial_polygon(papilla + 1, np.full(5, 3.0), 0), (35, 50, 62))
        _fill_polygon(image, _make_radial_polygon(papilla, np.full(5, 1.8), 0), (125, 160, 180))
    return body
