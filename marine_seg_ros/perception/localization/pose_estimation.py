"""A grasp's pose in metres, in the camera's optical frame."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from marine_seg_ros.perception.localization.camera_model import normalize_vectors
from marine_seg_ros.perception.localization.range_context import RangeContext
from marine_seg_ros.perception.segmentation.animal import Animal
from marine_seg_ros.perception.segmentation.grasp import Grasp
from marine_seg_ros.utils import lazy_scipy

# Standard deviations.
LATERAL_SIGMA_RATIO = 0.1  # of the animal's length: the grasp's position on the body
TRUNCATED_LATERAL_SIGMA_RATIO = 0.5
HEIGHT_SIGMA_RATIO = 0.3  # of its width: from the ranged surface to the body's centre
APPROACH_SIGMA_RAD = math.radians(2)


@dataclass(frozen=True)
class Pose:
    position: np.ndarray  # (3,), metres
    orientation: np.ndarray  # quaternion x, y, z, w: z approaches along the ray, y closes the jaws
    covariance: np.ndarray  # (6, 6), translation first
    length: float  # metres, perpendicular to the ray, so foreshortening can only reduce it
    opening: float  # metres
    source: str  # the range source's name
    axes: np.ndarray  # (3, 3), `orientation` as a matrix


def estimate_poses(
    animals: Sequence[Animal], context: RangeContext, grasps: Sequence[Grasp] | None = None
) -> list[Pose | None]:
    """Return each animal's pose from the first range source that gives its distance.

    `grasps` replaces the animals' default grasps.
    """
    poses: list[Pose | None] = [None] * len(animals)
    if not (animals and context.camera and context.ranges):
        return poses
    grasps = grasps or [animal.grasp for animal in animals]
    pixels = np.array(list(map(_list_landmarks, animals, grasps))).reshape(-1, 2)
    origins, directions = (array.reshape(-1, 5, 3) for array in context.camera.compute_rays(pixels))
    measurements = {}
    for index in np.flatnonzero(np.isfinite(directions).all(axis=(1, 2))).tolist():
        ray = origins[index, 0], directions[index, 0]
        for name, source in context.ranges.items():
            if distance := source.measure_distance(animals[index], *ray):
                measurements[index] = (name, distance)
                break
    if not measurements:
        return poses
    indices = list(measurements)
    origins, directions = origins[indices], directions[indices]
    distances, range_sigmas = np.array([distance for _, distance in measurements.values()]).T
    approaches = directions[:, 0]
    positions = origins[:, 0] + distances[:, None] * approaches

    # Intersect each landmark's ray with the plane through the grasp, normal to the grasp's ray.
    normals = approaches[..., None]
    ray_lengths = ((positions[:, None] - origins) @ normals) / (directions @ normals)
    points = origins + ray_lengths * directions
    lengths = np.linalg.norm(points[:, 4] - points[:, 3], axis=1)
    jaw_vectors = points[:, 2] - points[:, 1]
    openings = np.linalg.norm(jaw_vectors, axis=1)
    closing_axes = normalize_vectors(jaw_vectors)
    axes = np.stack([np.cross(closing_axes, approaches), closing_axes, approaches], axis=2)
    orientations = lazy_scipy.Rotation.from_matrix(axes).as_quat()
    covariances = _compute_covariances(
        [animals[index] for index in indices], axes, range_sigmas, lengths, openings
    )
    for row, (index, (name, _)) in enumerate(measurements.items()):
        sizes = float(lengths[row]), float(openings[row])
        poses[index] = Pose(
            positions[row], orientations[row], covariances[row], *sizes, name, axes[row]
        )
    return poses


def _list_landmarks(animal: Animal, grasp: Grasp) -> list[tuple[float, float]]:
    """Return the pixels of the grasp, its two jaws, and the two ends of the body's axis."""
    segments = (
        (grasp.point, grasp.angle, grasp.opening),
        (animal.centroid, animal.angle, animal.length),
    )
    endpoints = [
        (x + side * length * math.cos(angle), y + side * length * math.sin(angle))
        for (x, y), angle, length in segments
        for side in (-0.5, 0.5)
    ]
    return [grasp.point, *endpoints]


def _compute_covariances(
    animals: Sequence[Animal],
    axes: np.ndarray,
    range_sigmas: np.ndarray,
    lengths: np.ndarray,
    openings: np.ndarray,
) -> np.ndarray:
    """Return shape (count, 6, 6). `axes` (count, 3, 3) has each grasp's x, y and z as columns."""
    is_truncated = np.array([animal.mask.is_truncated for animal in animals])
    ratios = np.where(is_truncated, TRUNCATED_LATERAL_SIGMA_RATIO, LATERAL_SIGMA_RATIO)
    # The closing angle of a round or truncated animal is arbitrary.
    roundness = np.where(is_truncated, 1.0, [animal.width / animal.length for animal in animals])
    variances = np.full((len(animals), 6), APPROACH_SIGMA_RAD**2)
    variances[:, :3] = ((ratios * lengths) ** 2)[:, None]
    variances[:, 2] += range_sigmas**2 + (HEIGHT_SIGMA_RATIO * openings) ** 2
    variances[:, 5] = (0.1 + 0.8 * roundness**3) ** 2
    rotations = np.zeros((len(animals), 6, 6))
    rotations[:, :3, :3] = rotations[:, 3:, 3:] = axes
    return (rotations * variances[:, None]) @ rotations.transpose(0, 2, 1)
