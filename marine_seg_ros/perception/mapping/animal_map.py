"""The map of animals: each frame's targets in, one entry for each animal out."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from marine_seg_ros.perception.grasping.body import Body
from marine_seg_ros.perception.localization.camera_model import CameraModel
from marine_seg_ros.perception.localization.transform_buffer import IDENTITY, Transform
from marine_seg_ros.perception.mapping.absence import find_absent_landmarks
from marine_seg_ros.perception.mapping.landmarks import Landmark, LandmarkStore
from marine_seg_ros.perception.mapping.map_entry import MapSnapshot
from marine_seg_ros.perception.mapping.odometry.drift import DriftEstimator
from marine_seg_ros.perception.mapping.odometry.drift_smoothing import Revisit
from marine_seg_ros.perception.mapping.odometry.pose_continuity import (
    JUMP_SIGMA_M,
    PoseContinuityFilter,
)
from marine_seg_ros.perception.mapping.visits.reidentification import (
    SEARCH_RADIUS_M,
)
from marine_seg_ros.perception.mapping.visits.triangulation import TriangulatedRanges
from marine_seg_ros.perception.mapping.visits.visit import create_landmark, measure_revisit
from marine_seg_ros.perception.mapping.visits.visit_frame import VisitFrame
from marine_seg_ros.perception.mapping.visits.visit_registry import VisitRegistry
from marine_seg_ros.perception.target import Target
from marine_seg_ros.perception.tracking.tracking_result import TrackingResult

ESTIMATE_INTERVAL_S = 0.09  # between updates of the visits' positions: closer views add nothing
UPDATE_INTERVAL_S = 0.25  # between updates of the landmarks
ABSENCE_TIMEOUT_S = 1.0
MAX_SEARCH_RADIUS_M = 8.0


class AnimalMap:
    """Call `observe_targets` and then `update_landmarks` for each frame that has a camera pose."""

    def __init__(self, allocate_id: Callable[[], str]) -> None:
        self.store, self._drift = LandmarkStore(), DriftEstimator()
        self._continuity = PoseContinuityFilter()
        self._registry = VisitRegistry(self.store, self._drift, allocate_id)
        self._visits = self._registry.by_track_id
        self._revisits: dict[tuple[str, float], Revisit] = {}  # by landmark id and earlier time
        self._update_time, self._threshold = -math.inf, 0.0
        self._estimate_time = -math.inf
        self._view_distance = 1.0  # to the farthest animal that was last in view
        self.continuous_pose = IDENTITY  # of the camera, without the jumps

    @property
    def corrected_pose(self) -> Transform:
        """The camera's pose without the jumps and the estimated drift."""
        pose = self.continuous_pose
        return Transform(pose.rotation, pose.translation - self._drift.offset)

    def get_published_id(self, track_id: str) -> str:
        return self._visits[track_id].id if track_id in self._visits else track_id

    def get_size(self, published_id: str) -> np.ndarray | None:
        """Return the length, width and height of an animal that was measured whole."""
        landmark = self.store.by_id.get(published_id)
        return landmark.size if landmark and landmark.size_weight >= 1 else None

    def create_snapshot(self) -> MapSnapshot:
        return MapSnapshot(
            list(self.store.by_id.values()),
            self._threshold,
            self._continuity.continuous_from_fixed.invert()
            @ Transform(np.eye(3), self._drift.offset),
            self._drift.total_sigma,
            self._drift.measured_ratio,
            self._drift.correction_sigma,
            list(self._revisits.values()),
            self._drift.jumps.copy(),
        )

    def remove_animal(self, published_id: str) -> None:
        """Remove its entry, and keep its current track from adding another."""
        self._registry.remove_landmark(published_id, is_taken=True)

    def observe_targets(
        self,
        targets: Sequence[Target],
        tracking: TrackingResult,
        camera: CameraModel,
        camera_pose: Transform,
        time: float,
        odometry_drift: float,
    ) -> TriangulatedRanges:
        """Add `targets`, which have track ids, to their visits. Return ranges for all of them."""
        self._threshold = tracking.threshold
        visits = self._registry.update_tracks(targets, tracking.live_ids, time)
        frame = VisitFrame(visits, targets, camera)
        pose, distance, sigma = self._continuity.filter_pose(
            camera_pose, time, tracking.motion is not None, frame.compute_error
        )
        self._drift.add_uncertainty(odometry_drift * distance)
        if sigma:
            self._drift.add_jump(sigma)
        self.continuous_pose = pose
        frame.count_observations(time, self._drift.total_sigma)
        is_due = not 0 <= time - self._estimate_time < ESTIMATE_INTERVAL_S
        if targets and (is_due or not all(visit.estimate for visit in visits)):
            self._estimate_time = time
            self._update_estimates(frame, camera_pose, time)
        return TriangulatedRanges(frame.get_optical_positions(self.continuous_pose), odometry_drift)

    def update_landmarks(
        self,
        targets: Sequence[Target],
        tracking: TrackingResult,
        camera: CameraModel,
        time: float,
        measure_bodies: Callable[[Sequence[Target]], list[Body]],
    ) -> None:
        """`targets` are those of `observe_targets`, with the triangulated poses added."""
        interval = time - self._update_time
        is_due = not 0 <= interval < UPDATE_INTERVAL_S
        confirmed = [t for t in targets if t.pose and self._visits[t.id].is_confirmed]
        if not is_due and all(self._visits[target.id].is_mapped for target in confirmed):
            return
        visits = [self._visits[target.id] for target in confirmed]
        measured = [t for t in confirmed if is_due or not self._visits[t.id].is_mapped]
        for target, body in zip(measured, measure_bodies(measured), strict=True):
            yaw = _compute_heading(self.continuous_pose.rotation @ body.axes)
            self._visits[target.id].add_size(body.size, yaw, target.is_partial)
        if visits:
            self._view_distance = max(visit.max_distance for visit in visits)
        if not all(visit.is_mapped for visit in visits):
            self._registry.identify_visits(visits, self._find_nearby_landmarks(SEARCH_RADIUS_M / 2))
        for target in measured:
            visit = self._visits[target.id]
            self.store.put_landmark(create_landmark(visit, self._drift.offset, visit.prior))
            if (prior := visit.prior) and not visit.has_moved:
                self._revisits[prior.id, prior.last_seen_time] = measure_revisit(visit, prior)
        if is_due:
            self._update_time = time
            # Without texture that continues from the last frame, the view may be a cloud of silt.
            if tracking.motion is not None and 0 < interval < math.inf:
                visible_ids = {self._visits[target.id].id for target in targets}
                duration = min(interval, 2 * UPDATE_INTERVAL_S)
                self._drop_absent_landmarks(visible_ids, tracking, camera, duration)

    def _update_estimates(self, frame: VisitFrame, camera_pose: Transform, time: float) -> None:
        visits, pose = frame.visits, self.continuous_pose
        rays = frame.observations.transform(pose)
        is_outlier = frame.find_outliers(rays)
        if (shift := frame.estimate_shift(rays, is_outlier)) is not None:
            pose = self.continuous_pose = Transform(pose.rotation, pose.translation + shift)
            self._continuity.correct_pose(pose, camera_pose)
            self._drift.add_jump(2 * JUMP_SIGMA_M)
            rays = frame.observations.transform(pose)
            is_outlier = frame.find_outliers(rays)
        new_rows = frame.update_estimates(rays, is_outlier, time)
        if rows := [row for row in new_rows if not (visits[row].is_mapped or visits[row].is_taken)]:
            self._registry.assign_tentative_ids(frame, rays, rows, self._find_nearby_landmarks())

    def _find_nearby_landmarks(self, margin: float = 0.0) -> list[Landmark]:
        radius = min(1.25 * self._view_distance + margin, MAX_SEARCH_RADIUS_M)
        return self.store.find_landmarks(self.corrected_pose.translation, radius)

    def _drop_absent_landmarks(
        self,
        visible_ids: set[str],
        tracking: TrackingResult,
        camera: CameraModel,
        duration: float,
    ) -> None:
        landmarks = [item for item in self._find_nearby_landmarks() if item.id not in visible_ids]
        if not landmarks:
            return
        sigmas = self._drift.compute_relative_sigmas(landmarks)
        pose = self.corrected_pose
        for landmark in find_absent_landmarks(landmarks, sigmas, pose, camera, tracking):
            absent_duration = landmark.absent_duration + duration
            if absent_duration < ABSENCE_TIMEOUT_S:
                self.store.put_landmark(replace(landmark, absent_duration=absent_duration))
            else:
                self._registry.remove_landmark(landmark.id, is_taken=False)


def _compute_heading(axes: np.ndarray) -> float:
    """Return the yaw of the level line that looks like the body's axis from along the ray."""
    x, y, _ = axes[:, 1]  # the normal of the plane through the ray and the body's axis
    return math.atan2(x, -y)
