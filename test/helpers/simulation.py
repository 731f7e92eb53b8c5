"""Elliptical animals on a textured plane at z = 0, fed to the real tracker and harvester."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from marine_seg_ros.class_names import MARINE_CLASSES
from marine_seg_ros.perception.grasping.obstacles import Obstacles
from marine_seg_ros.perception.harvester import Harvester
from marine_seg_ros.perception.localization.camera_model import CameraModel
from marine_seg_ros.perception.localization.range_context import RangeContext
from marine_seg_ros.perception.localization.range_estimation import SeabedPlane
from marine_seg_ros.perception.localization.transform_buffer import Transform
from marine_seg_ros.perception.segmentation.animal import measure_animal
from marine_seg_ros.perception.segmentation.instance_mask import InstanceMask
from marine_seg_ros.perception.tracking.tracker import TrackerConfig
from marine_seg_ros.perception.visibility import create_gray_thumbnail
from marine_seg_ros.rosbag.typestore import BAG_MESSAGES
from marine_seg_ros.settings import Settings
from marine_seg_ros.sources.synthetic import make_camera_info

IMAGE_SIZE = (320, 240)
INTRINSICS = np.array([[250, 0, 159.5], [0, 250, 119.5], [0, 0, 1]])
DOWNWARD = np.diag([1.0, -1.0, -1.0])  # optical frame to world
TEXTURE = cv2.GaussianBlur(
    np.random.default_rng(0).integers(0, 256, (512, 512), np.uint8), (0, 0), 1.5
)
TEXTURE_RESOLUTION_M = 0.006


@dataclass(frozen=True)
class SimulatedAnimal:
    x: float
    y: float
    length: float = 0.12
    width: float = 0.05
    heading: float = 0.0
    class_id: int = 1

    @property
    def position(self):
        return np.array([self.x, self.y, 0.0])

    def get_outline(self):
        angles = np.linspace(0, 2 * np.pi, 40)
        points = self.length / 2 * np.cos(angles) + 0.5j * self.width * np.sin(angles)
        points = complex(self.x, self.y) + np.exp(1j * self.heading) * points
        return np.column_stack([points.real, points.imag, np.zeros(40)])


def create_yaw_transform(degrees=0.0, translation=(0, 0, 0)):
    rotation = Rotation.from_euler("z", degrees, degrees=True).as_matrix()
    return Transform(rotation, np.array(translation, float))


class Simulation:
    """Set `odometry_error`, `ignore_mask`, `animals` and the flags between steps."""

    def __init__(self, animals, **settings):
        self.animals, self.settings = list(animals), Settings(**settings)
        self.harvester, self.time = Harvester(), 100.0
        self.harvester.set_classes(MARINE_CLASSES)
        self.margins = None
        self.has_altimeter = self.has_pose = self.has_detections = True
        self.odometry_error, self.ignore_mask, self.range_source = (
            create_yaw_transform(),
            None,
            None,
        )
        self.score, self.pixel_noise, self.rng = 0.99, 0.0, np.random.default_rng(0)
        info = make_camera_info(BAG_MESSAGES.make_header(0, "camera"), IMAGE_SIZE, INTRINSICS)
        self.camera = CameraModel(info, IMAGE_SIZE, self.settings)

    def process_frame(self, x=0.0, y=0.0, altitude=0.8, yaw=0.0, interval=0.1):
        """Move the downward camera, and return the HarvestResult. `yaw` is in degrees."""
        self.time += interval
        self.pose = create_yaw_transform(yaw, (x, y, altitude)) @ Transform(DOWNWARD, np.zeros(3))
        image, instances = self._render_view()
        animals = [
            self._measure_animal(instances, instance_id)
            for instance_id in np.flatnonzero(np.bincount(instances.ravel()) > 15)[1:].tolist()
        ]
        tracking = self.harvester.tracker.track_animals(
            animals,
            image,
            create_gray_thumbnail(image),
            IMAGE_SIZE,
            self.time,
            TrackerConfig(0.5, 2, 2.0),
            self.ignore_mask,
        )
        down = np.array([0.0, 0.0, 1.0])
        ranges = {"depth": self.range_source} if self.range_source else {}
        if self.has_altimeter:
            ranges["altimeter"] = SeabedPlane(altitude * down, down, 0.02 * altitude, 0.1)
        pose = self.odometry_error @ self.pose if self.has_pose else None
        context = RangeContext(self.camera, ranges, pose, down)
        return self.harvester.update(
            tracking,
            Obstacles(instances, self.margins),
            context,
            self.settings,
            self.time,
            {1, 2, 3},
        )

    def fly_line(self, start, end, speed=0.5, **options):
        """Return the results along a line between two (x, y) points."""
        frame_count = math.ceil(math.dist(start, end) / speed / 0.1)
        points = np.linspace(start, end, frame_count, endpoint=False)
        return [self.process_frame(x, y, **options) for x, y in points]

    def hover(self, frame_count=5, **options):
        return [self.process_frame(**options) for _ in range(frame_count)][-1]

    def _render_view(self):
        plane = np.column_stack([TEXTURE_RESOLUTION_M * np.eye(3)[:, :2], -self.pose.translation])
        homography = INTRINSICS @ self.pose.rotation.T @ plane
        gray = cv2.warpPerspective(TEXTURE, homography, IMAGE_SIZE, borderMode=cv2.BORDER_WRAP)
        instances = np.zeros(gray.shape, np.uint16)
        for instance_id, animal in enumerate(self.animals, 1):
            points = self.pose.invert().apply(animal.get_outline()) @ INTRINSICS.T
            outline = [np.rint(16 * points[:, :2] / points[:, 2:]).astype(np.int32)]
            cv2.fillPoly(instances, outline, (instance_id,), shift=4)
        gray[instances > 0] //= 3
        if self.ignore_mask is not None:
            gray[self.ignore_mask > 0] = instances[self.ignore_mask > 0] = 0
        return cv2.cvtColor(gray, cv2.COLOR_GRAY2BGR), instances * self.has_detections

    def _measure_animal(self, instances, instance_id):
        mask = InstanceMask.from_full_mask(instances == instance_id)
        mask = replace(mask, window=mask.window * np.uint16(instance_id), instance_id=instance_id)
        animal = measure_animal(mask, self.animals[instance_id - 1].class_id, self.score)
        return replace(animal, centroid=tuple(self.rng.normal(animal.centroid, self.pixel_noise)))
