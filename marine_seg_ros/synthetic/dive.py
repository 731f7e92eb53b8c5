"""A rendered dive: a camera circling over a synthetic seabed in green water, with ground truth.

The seabed frame has its origin at a corner of the seabed, and its z axis points down.
"""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from marine_seg_ros.datasets.ground_truth import GroundTruth, create_ground_truth_from_mask
from marine_seg_ros.perception.resizing import Size
from marine_seg_ros.synthetic.seabed import PIXELS_PER_M, SIDE_M, draw_seabed

LAP_DURATION_S = 30.0
WATER = np.array([105.0, 150.0, 45.0])  # BGR
ABSORPTION = np.array([0.5, 0.35, 0.8])  # per metre
ODOM_FROM_SEABED = np.diag([1.0, -1.0, -1.0])  # the dive's fixed frame has z up, as in REP 103


@dataclass(frozen=True)
class View:
    pixels: np.ndarray  # BGR
    instances: np.ndarray  # the seabed's instance id per pixel
    altitude: float  # metres
    rotation: np.ndarray  # (3, 3), optical frame to seabed frame
    position: np.ndarray  # of the camera, in the seabed frame


class Dive:
    """The camera points down, and rolls and pitches by a few degrees."""

    def __init__(self, seed: int = 0, size: Size = (640, 480)) -> None:
        self.size = size
        self.seabed = draw_seabed(seed)
        focal_length = 0.9 * size[0]
        self.intrinsics = np.array(
            [[focal_length, 0, (size[0] - 1) / 2], [0, focal_length, (size[1] - 1) / 2], [0, 0, 1]]
        )

    def render_view(self, seconds: float) -> View:
        """Render the view at a time on the dive's circular path."""
        phase = 2 * math.pi * seconds / LAP_DURATION_S
        altitude = 0.95 + 0.15 * math.sin(2 * phase)
        position = np.array([0.5 * math.cos(phase), 0.5 * math.sin(phase), -altitude])
        position[:2] += SIDE_M / 2
        tilt = np.array([0.05 * math.sin(7 * phase), 0.05 * math.sin(5 * phase), 0.0])
        heading = np.array([0.0, 0.0, 0.4 * math.sin(phase)])
        return self.render_pose(position, cv2.Rodrigues(heading)[0] @ cv2.Rodrigues(tilt)[0])

    def render_pose(self, position: np.ndarray, rotation: np.ndarray) -> View:
        """Render the view from a camera pose, given as in `View`."""
        altitude = float(-position[2])
        plane = np.column_stack([np.eye(3)[:, :2] / PIXELS_PER_M, -position])
        homography = self.intrinsics @ rotation.T @ plane
        clear_image = cv2.warpPerspective(self.seabed.image, homography, self.size)
        transmission = np.exp(-ABSORPTION * altitude)
        attenuation = np.column_stack([np.diag(transmission), WATER * (1 - transmission)])
        instances = cv2.warpPerspective(
            self.seabed.instances, homography, self.size, flags=cv2.INTER_NEAREST
        )
        pixels = cv2.transform(clear_image, attenuation)
        return View(pixels, instances, altitude, rotation, position)

    def create_ground_truth(self, view: View) -> GroundTruth:
        """Each animal's identity is its instance id in the seabed."""
        ground_truth = create_ground_truth_from_mask(
            self.seabed.class_ids[view.instances], view.instances
        )
        instance_ids = np.zeros(len(ground_truth.animals) + 1, int)
        instance_ids[ground_truth.instances] = view.instances
        animals = [
            replace(animal, identity=str(instance_id))
            for animal, instance_id in zip(ground_truth.animals, instance_ids[1:], strict=True)
        ]
        return replace(ground_truth, animals=animals)

    def get_body_position(self, identity: str) -> np.ndarray:
        """Return the centre of an animal's body, in metres in the `odom` frame."""
        return ODOM_FROM_SEABED @ np.append(self.seabed.centers[int(identity)], 0)

    def get_body_center(self, view: View, identity: str) -> np.ndarray:
        """Return the centre of an animal's body, in metres in the optical frame."""
        return view.rotation.T @ (np.append(self.seabed.centers[int(identity)], 0) - view.position)

    def render_depth(self, view: View) -> np.ndarray:
        """Return the float32 distance along the optical axis for each pixel, in metres."""
        coefficients = view.rotation[2] @ np.linalg.inv(self.intrinsics)
        rows, columns = np.ogrid[: self.size[1], : self.size[0]]
        ray_z = coefficients[0] * columns + coefficients[1] * rows + coefficients[2]
        return (view.altitude / ray_z).astype(np.float32)
