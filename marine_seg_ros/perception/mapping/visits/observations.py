"""One frame's tracked animals as rays through their centroids."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from marine_seg_ros.perception.localization.camera_model import CameraModel
from marine_seg_ros.perception.localization.transform_buffer import Transform
from marine_seg_ros.perception.target import Target


@dataclass(frozen=True)
class Observations:
    """Each array has one row for each target. A row is NaN where a value is unknown."""

    origins: np.ndarray  # (count, 3)
    directions: np.ndarray  # (count, 3), unit vectors
    angular_lengths: np.ndarray  # radians
    distances: np.ndarray  # metres along the ray, from a range sensor
    distance_variances: np.ndarray

    def transform(self, transform: Transform) -> "Observations":
        return replace(
            self,
            origins=transform.apply(self.origins),
            directions=self.directions @ transform.rotation.T,
        )

    def compute_lateral_offsets(self, points: np.ndarray) -> np.ndarray:
        """Return the vector from each ray to its point, perpendicular to the ray."""
        offsets = points - self.origins
        return offsets - (offsets * self.directions).sum(axis=1, keepdims=True) * self.directions


def create_observations(targets: Sequence[Target], camera: CameraModel) -> Observations:
    """Return the rays in the optical frame."""
    pixels = np.empty((2, len(targets), 2))
    distances, variances = np.full((2, len(targets)), np.nan)
    if not targets:
        return Observations(np.empty((0, 3)), np.empty((0, 3)), distances, distances, variances)
    lengths = np.array([target.animal.length for target in targets])
    pixels[0] = [target.animal.centroid for target in targets]
    pixels[1] = pixels[0] + [(math.cos(t.animal.angle), math.sin(t.animal.angle)) for t in targets]
    origins, directions = (
        array.reshape(2, -1, 3) for array in camera.compute_rays(pixels.reshape(-1, 2))
    )
    poses = {index: target.pose for index, target in enumerate(targets) if target.pose}
    if poses:
        indices = list(poses)
        offsets = np.array([pose.position for pose in poses.values()]) - origins[0, indices]
        covariances = np.array([pose.covariance for pose in poses.values()])[:, :3, :3]
        rays = directions[0, indices]
        distances[indices] = np.sqrt((offsets * offsets).sum(axis=1))
        variances[indices] = (rays[:, None] @ covariances @ rays[:, :, None]).ravel()
    radians_per_pixel = np.sqrt(((directions[1] - directions[0]) ** 2).sum(axis=1))
    return Observations(
        origins[0], directions[0], radians_per_pixel * lengths, distances, variances
    )
