"""Results as ROS messages, written once for rclpy's message types and for those of bags."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from marine_seg_ros.perception.grasping.graspable import GraspTarget
from marine_seg_ros.perception.mapping.map_entry import MapEntry
from marine_seg_ros.perception.resizing import Size, resize_labels
from marine_seg_ros.perception.target import Target
from marine_seg_ros.utils import lazy_scipy

PoseFields = tuple[Any, Any, np.ndarray]  # position, quaternion (x, y, z, w), 6x6 covariance

# The variance is large and not zero, so that a filter which misses the NaN gives it no weight.
UNKNOWN_VARIANCE = 1e6
UNKNOWN_POSE: PoseFields = [math.nan] * 3, [0.0, 0.0, 0.0, 1.0], UNKNOWN_VARIANCE * np.eye(6)
_IMAGE_ENCODINGS = {"uint8": "mono8", "uint16": "mono16", "float32": "32FC1"}


@dataclass(frozen=True)
class MessageBuilder:
    make_message: Callable[..., Any]  # takes a type name, such as "std_msgs/Header", and fields
    make_byte_array: Callable[[np.ndarray], Any]  # for a uint8[] field

    def make_header(self, nanoseconds: int, frame_id: str) -> Any:
        sec, nanosec = divmod(nanoseconds, 10**9)
        stamp = self.make_message("builtin_interfaces/Time", sec=sec, nanosec=nanosec)
        return self.make_message("std_msgs/Header", stamp=stamp, frame_id=frame_id)

    def make_image(self, header: Any, pixels: np.ndarray) -> Any:
        """Return a bgr8, mono8, mono16 or 32FC1 image. cv_bridge needs its rows unpadded."""
        return self.make_message(
            "sensor_msgs/Image",
            header=header,
            height=pixels.shape[0],
            width=pixels.shape[1],
            encoding="bgr8" if pixels.ndim == 3 else _IMAGE_ENCODINGS[pixels.dtype.name],
            is_bigendian=0,
            step=pixels[0].nbytes,
            data=self.make_byte_array(pixels.ravel().view(np.uint8)),
        )

    def make_instances(self, header: Any, targets: Sequence[Target], image_size: Size) -> Any:
        """Return a mono16 image: 0, or 1 + the index in `targets`."""
        width, height = targets[0].animal.mask.working_size if targets else image_size
        instances = np.zeros((height, width), np.uint16)
        for instance_id, target in enumerate(targets, 1):
            columns, rows = target.animal.mask.points.T
            instances[rows, columns] = instance_id
        return self.make_image(header, resize_labels(instances, image_size))

    def make_jpeg(self, header: Any, data: np.ndarray) -> Any:
        return self.make_message(
            "sensor_msgs/CompressedImage",
            header=header,
            format="bgr8; jpeg compressed bgr8",
            data=self.make_byte_array(data.ravel()),
        )

    def make_label_info(self, header: Any, classes: Sequence[str], threshold: float) -> Any:
        class_map = [
            self.make_message("vision_msgs/VisionClass", class_id=class_id, class_name=name)
            for class_id, name in enumerate(classes)
        ]
        return self.make_message(
            "vision_msgs/LabelInfo", header=header, class_map=class_map, threshold=threshold
        )

    def make_targets(
        self, header: Any, targets: Sequence[Target], classes: Sequence[str], grasps: bool = False
    ) -> Any:
        """With `grasps`, each bbox is the grasp's rectangle, and not the animal's."""
        detections = []
        for target in targets:
            animal, pose = target.animal, target.pose
            box = (*animal.centroid, animal.angle, animal.length, animal.width)
            if grasps:
                grasp = animal.grasp
                box = (*grasp.point, grasp.angle, grasp.opening, grasp.opening / 2)
            fields = (pose.position, pose.orientation, pose.covariance) if pose else UNKNOWN_POSE
            detections.append(
                self.make_detection(
                    header, target.id, classes[animal.class_id], animal.score, box, fields
                )
            )
        return self.make_message(
            "vision_msgs/Detection2DArray", header=header, detections=detections
        )

    def make_grasp_targets(
        self, header: Any, targets: Sequence[GraspTarget], classes: Sequence[str]
    ) -> Any:
        """Return a Detection3DArray with the grasps as results, and the bodies as boxes."""
        axes = [target.body.axes for target in targets]
        orientations = lazy_scipy.Rotation.from_matrix(axes).as_quat() if targets else []
        detections = []
        for target, orientation in zip(targets, orientations, strict=True):
            pose = target.pose.position, target.pose.orientation, target.pose.covariance
            result = self._make_result(classes[target.class_id], target.score, pose)
            center = self.make_pose(target.body.center, orientation)
            detections.append(
                self._make_detection_3d(header, target.id, result, center, target.body.size)
            )
        return self.make_message(
            "vision_msgs/Detection3DArray", header=header, detections=detections
        )

    def make_map(self, header: Any, entries: Sequence[MapEntry], classes: Sequence[str]) -> Any:
        """Return a Detection3DArray whose results and boxes are both at the centroids."""
        detections = []
        for entry in entries:
            covariance = UNKNOWN_POSE[2].copy()
            covariance[:3, :3] = entry.covariance
            pose = entry.position, entry.orientation, covariance
            result = self._make_result(classes[entry.class_id], entry.score, pose)
            detections.append(
                self._make_detection_3d(header, entry.id, result, result.pose.pose, entry.size)
            )
        return self.make_message(
            "vision_msgs/Detection3DArray", header=header, detections=detections
        )

    def make_detection(
        self,
        header: Any,
        detection_id: str,
        class_name: str,
        score: float,
        box: Sequence[float],
        pose: PoseFields,
    ) -> Any:
        """`box` is x, y, theta, size_x and size_y."""
        x, y, theta, size_x, size_y = map(float, box)
        position = self.make_message("vision_msgs/Point2D", x=x, y=y)
        center = self.make_message("vision_msgs/Pose2D", position=position, theta=theta)
        return self.make_message(
            "vision_msgs/Detection2D",
            header=header,
            results=[self._make_result(class_name, score, pose)],
            bbox=self.make_message(
                "vision_msgs/BoundingBox2D", center=center, size_x=size_x, size_y=size_y
            ),
            id=detection_id,
        )

    def make_pose(self, position: Any, orientation: Any) -> Any:
        return self.make_message(
            "geometry_msgs/Pose",
            position=self.make_vector("geometry_msgs/Point", position),
            orientation=self.make_vector("geometry_msgs/Quaternion", orientation),
        )

    def make_vector(self, message_type: str, values: Any) -> Any:
        return self.make_message(
            message_type, **dict(zip("xyzw", map(float, values), strict=False))
        )

    def _make_result(self, class_name: str, score: float, pose: PoseFields) -> Any:
        position, orientation, covariance = pose
        return self.make_message(
            "vision_msgs/ObjectHypothesisWithPose",
            hypothesis=self.make_message(
                "vision_msgs/ObjectHypothesis", class_id=class_name, score=float(score)
            ),
            pose=self.make_message(
                "geometry_msgs/PoseWithCovariance",
                pose=self.make_pose(position, orientation),
                covariance=covariance.ravel(),
            ),
        )

    def _make_detection_3d(
        self, header: Any, detection_id: str, result: Any, center: Any, size: np.ndarray
    ) -> Any:
        box = self.make_message(
            "vision_msgs/BoundingBox3D",
            center=center,
            size=self.make_vector("geometry_msgs/Vector3", size),
        )
        return self.make_message(
            "vision_msgs/Detection3D", header=header, results=[result], bbox=box, id=detection_id
        )
