"""The grasp on one animal during the final approach."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from marine_seg_ros.perception.grasping.body import Body, measure_bodies
from marine_seg_ros.perception.grasping.body_registration import (
    MAX_KEYFRAME_ZOOM,
    ImagePair,
    correlate_body,
    create_keyframe,
    get_scale,
    register_body,
)
from marine_seg_ros.perception.grasping.graspable import GraspTarget
from marine_seg_ros.perception.localization.pose_estimation import Pose, estimate_poses
from marine_seg_ros.perception.localization.range_context import RangeContext
from marine_seg_ros.perception.localization.range_estimation import Distance
from marine_seg_ros.perception.localization.transform_buffer import Transform
from marine_seg_ros.perception.resizing import limit_area, rescale_points, resize_labels
from marine_seg_ros.perception.segmentation.animal import Animal
from marine_seg_ros.perception.segmentation.grasp import Grasp
from marine_seg_ros.perception.segmentation.instance_mask import InstanceMask
from marine_seg_ros.perception.target import Target
from marine_seg_ros.perception.tracking.camera_motion import transform_points
from marine_seg_ros.perception.tracking.tracking_result import TrackingResult

MIN_CORRELATION = 0.55  # with the keyframe, for the body to count as visible
GOOD_CORRELATION = 0.8
MAX_CENTROID_SHIFT_RATIO = 0.5  # of the width: a touching neighbour's centroid is farther away
SCALE_RANGE_SIGMA_RATIO = 0.05  # of a distance that is inferred from the body's growth
REGISTRATION_INTERVAL_S = 0.06  # the image's motion alone carries the grasp over a shorter time
HIDDEN_SPEED_SIGMA = 0.03  # m/s: the unobserved motion of a hidden animal relative to the camera
_RANGE_MASK_AREA = 160 * 120


@dataclass(frozen=True)
class _KnownDistance:
    distance: Distance

    def measure_distance(
        self, animal: Animal, origin: np.ndarray, direction: np.ndarray
    ) -> Distance:
        return self.distance


class GraspLock:
    """Holds a grasp in body coordinates, and the transform from those to the current frame."""

    def __init__(self, target: Target, grasp: Grasp, tracking: TrackingResult, time: float) -> None:
        assert target.pose is not None
        self.last_seen_time = time
        self._id, self._animal, self._grasp = target.id, target.animal, grasp
        self._image_from_body = np.eye(3)
        self._keyframe = create_keyframe(
            self._get_images(tracking), self._image_from_body, target.animal, grasp.point
        )
        self._is_new, self._is_image_motion_lost = True, False
        self._registration_time = time  # of the last frame in which the body was verified
        self._body: Body | None = None  # in the grasp's frame
        self._depth_scale = float(target.pose.position[2])  # depth times image scale: a constant
        self._relative_sigma = 0.0
        self._anchors: np.ndarray | None = None  # the grasp and one jaw, in the continuous frame

    def update_grasp(
        self,
        detection: Target | None,
        tracking: TrackingResult,
        context: RangeContext,
        time: float,
        classes: Sequence[str],
    ) -> GraspTarget | None:
        """Return the grasp in this frame, or None if its position is unknown.

        Args:
            detection: The animal's target in this frame, if it was detected.
            context: Its `camera_pose` must be free of jumps.
        """
        if context.camera is None:
            return None
        images = self._get_images(tracking)
        anchor_distance = self._predict_motion(tracking.motion, context)
        is_visible = self._is_new or (
            tracking.motion is not None and time - self._registration_time < REGISTRATION_INTERVAL_S
        )
        if not is_visible and self._register_body(images, detection):
            is_visible, self._registration_time = True, time
        self._is_new = False
        if is_visible:
            self.last_seen_time = time
        elif self._is_image_motion_lost:
            return None

        animal, grasp, is_spot_visible = self._transform_animal(images)
        pose = (
            estimate_poses([animal], context, [grasp])[0]
            if is_visible and is_spot_visible
            else None
        )
        if pose:
            self._store_range(pose, context.camera_pose)
        else:
            direction = context.camera.compute_rays(np.array([grasp.point]))[1][0]
            distance = self._depth_scale / get_scale(self._image_from_body) / direction[2]
            if anchor_distance and not is_visible:
                distance = anchor_distance
            sigma = distance * math.hypot(self._relative_sigma, SCALE_RANGE_SIGMA_RATIO)
            inferred = replace(context, ranges={"lock": _KnownDistance((distance, sigma))})
            if (pose := estimate_poses([animal], inferred, [grasp])[0]) is None:
                return None
        covariance = pose.covariance.copy()
        covariance[:3, :3] += (HIDDEN_SPEED_SIGMA * (time - self.last_seen_time)) ** 2 * np.eye(3)
        if self._body is None:
            [body] = measure_bodies([Target(self._id, animal, pose)], context, classes)
            center = (body.center - pose.position) @ pose.axes
            self._body = Body(center, pose.axes.T @ body.axes, body.size)
        center = pose.position + pose.axes @ self._body.center
        body = Body(center, pose.axes @ self._body.axes, self._body.size)
        score = (detection.animal if detection else animal).score
        pose = replace(pose, covariance=covariance)
        return GraspTarget(self._id, animal.class_id, score, grasp, pose, body)

    def _get_images(self, tracking: TrackingResult) -> ImagePair:
        assert tracking.image is not None
        gray = cv2.cvtColor(tracking.image, cv2.COLOR_BGR2GRAY)
        return ImagePair(gray, tracking.ignore_mask, self._animal.mask.image_size)

    def _predict_motion(self, motion: np.ndarray | None, context: RangeContext) -> float | None:
        """Move the body by the image motion, or else by the camera's pose.

        Returns:
            The distance to the grasp according to the camera's pose, if that is known.
        """
        if self._is_new:
            return None
        points = None
        if self._anchors is not None and context.camera_pose and context.camera:
            points = context.camera_pose.invert().apply(self._anchors)
        if motion is not None and not self._is_image_motion_lost:
            self._image_from_body = motion @ self._image_from_body
        elif points is None or not context.camera:
            self._is_image_motion_lost = True
        else:
            center, jaw = (complex(*pixel) for pixel in context.camera.project_points(points))
            factor = (jaw - center) / cmath.rect(self._grasp.opening / 2, self._grasp.angle)
            self._is_image_motion_lost = not cmath.isfinite(factor)
            if not self._is_image_motion_lost:
                shift = center - factor * complex(*self._grasp.point)
                self._image_from_body = _create_similarity(factor, shift)
        return None if points is None else float(np.linalg.norm(points[0]))

    def _register_body(self, images: ImagePair, detection: Target | None) -> bool:
        """Refine the transform, renew the keyframe if needed, and return whether it is visible."""
        transform, correlation = register_body(self._keyframe, images, self._image_from_body)
        detected = detection.animal if detection and not detection.is_partial else None
        if self._is_image_motion_lost and correlation < GOOD_CORRELATION:
            if transform is None and detected:
                # The seabed must align too, so that a similar animal with this id is rejected.
                shifted = self._shift_to_detection(detected)[0]
                transform, correlation = register_body(self._keyframe, images, shifted)
            if transform is None:
                return False
        if transform is not None:
            self._image_from_body = transform
        self._is_image_motion_lost = is_detected = False
        if detected and correlation < GOOD_CORRELATION:
            # The seabed stays aligned when the animal moves on it.
            shifted, is_detected = self._shift_to_detection(detected)
            shifted_correlation = correlate_body(self._keyframe, images, shifted)
            if is_detected and shifted_correlation > correlation:
                self._image_from_body, correlation = shifted, shifted_correlation
        is_visible = correlation >= MIN_CORRELATION or (is_detected and transform is not None)
        zoom = get_scale(self._image_from_body) / self._keyframe.scale
        is_outdated = not 1 / MAX_KEYFRAME_ZOOM < zoom < MAX_KEYFRAME_ZOOM
        if is_visible and (is_outdated or (is_detected and correlation < GOOD_CORRELATION)):
            self._keyframe = create_keyframe(
                images, self._image_from_body, self._animal, self._grasp.point
            )
        return is_visible

    def _shift_to_detection(self, detected: Animal) -> tuple[np.ndarray, bool]:
        """Return the transform that puts the body on `detected`, and whether it was near it."""
        transform, scale = self._image_from_body, get_scale(self._image_from_body)
        predicted = complex(*transform_points(transform, np.array(self._animal.centroid)))
        growth = math.sqrt(detected.area / self._animal.area) / scale
        distance = abs(complex(*detected.centroid) - predicted)
        is_near = distance < MAX_CENTROID_SHIFT_RATIO * scale * self._animal.width
        factor = growth if self._is_image_motion_lost else 1.0
        shift = complex(*detected.centroid) - factor * predicted
        return _create_similarity(factor, shift) @ transform, is_near and 0.8 < growth < 1.25

    def _transform_animal(self, images: ImagePair) -> tuple[Animal, Grasp, bool]:
        """Return the animal and its grasp in this frame, and whether the grasp is in view.

        The animal's mask is the visible part of a disc at the grasp, so that depth is read there.
        """
        transform, animal, grasp = self._image_from_body, self._animal, self._grasp
        scale, rotation = get_scale(transform), math.atan2(transform[1, 0], transform[0, 0])
        centroid, point = transform_points(transform, np.array([animal.centroid, grasp.point]))
        size = limit_area(images.image_size, _RANGE_MASK_AREA)
        disc = np.zeros(size[::-1], np.uint8)
        x, y = np.clip(rescale_points(point, images.image_size, size), -1e4, 1e4)
        radius = min(0.3 * scale * grasp.opening * size[0] / images.image_size[0], size[0])
        cv2.circle(disc, (round(x), round(y)), round(radius), (1,), -1)
        disc[[0, -1]] = disc[:, [0, -1]] = 0  # the grasp is known, so the mask is not truncated
        if images.ignore_mask is not None:
            disc[resize_labels(images.ignore_mask, size) > 0] = 0
        is_in_view = bool(disc.any())
        disc[size[1] // 2, size[0] // 2] |= not is_in_view
        moved_animal = replace(
            animal,
            centroid=(float(centroid[0]), float(centroid[1])),
            angle=animal.angle + rotation,
            length=scale * animal.length,
            width=scale * animal.width,
            mask=InstanceMask.from_full_mask(disc, images.image_size),
        )
        # The angle is not wrapped, so that the published orientation never flips.
        grasp = Grasp(
            (float(point[0]), float(point[1])), grasp.angle + rotation, scale * grasp.opening
        )
        return moved_animal, grasp, is_in_view

    def _store_range(self, pose: Pose, camera_pose: Transform | None) -> None:
        distance = float(np.linalg.norm(pose.position))
        direction = pose.position / distance
        self._depth_scale = float(pose.position[2]) * get_scale(self._image_from_body)
        self._relative_sigma = math.sqrt(direction @ pose.covariance[:3, :3] @ direction) / distance
        points = np.array([pose.position, pose.position + pose.opening / 2 * pose.axes[:, 1]])
        self._anchors = camera_pose.apply(points) if camera_pose else None


def _create_similarity(factor: complex, shift: complex) -> np.ndarray:
    """Return the 3x3 matrix of z -> factor * z + shift."""
    return np.array(
        [[factor.real, -factor.imag, shift.real], [factor.imag, factor.real, shift.imag], [0, 0, 1]]
    )
