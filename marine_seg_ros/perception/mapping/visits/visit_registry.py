"""The live visits, and which landmark's id each of them publishes."""

from collections.abc import Callable, Sequence

import numpy as np

from marine_seg_ros.perception.mapping.landmarks import Landmark, LandmarkStore
from marine_seg_ros.perception.mapping.odometry.drift import DriftEstimator
from marine_seg_ros.perception.mapping.visits.observations import Observations
from marine_seg_ros.perception.mapping.visits.reidentification import match_landmarks, match_rays
from marine_seg_ros.perception.mapping.visits.visit import Visit, create_landmark
from marine_seg_ros.perception.mapping.visits.visit_frame import VisitFrame
from marine_seg_ros.perception.target import Target


class VisitRegistry:
    def __init__(
        self, store: LandmarkStore, drift: DriftEstimator, allocate_id: Callable[[], str]
    ) -> None:
        self.store, self._drift, self._allocate_id = store, drift, allocate_id
        self.by_track_id: dict[str, Visit] = {}

    def update_tracks(
        self, targets: Sequence[Target], live_ids: frozenset[str], time: float
    ) -> list[Visit]:
        """Return the visit of each target, and end those of the tracks that have ended."""
        visits = self.by_track_id
        for track_id in visits.keys() - live_ids:
            del visits[track_id]
        for target in targets:
            if target.id not in visits:
                visits[target.id] = Visit(target.id, target.animal.class_id, time)
        return [visits[target.id] for target in targets]

    def remove_landmark(self, landmark_id: str, is_taken: bool) -> None:
        """With `is_taken`, the animal's current track cannot add it to the map again."""
        self.store.remove_landmark(landmark_id)
        for visit in self.by_track_id.values():
            if visit.id == landmark_id:
                visit.is_taken, visit.is_mapped, visit.prior = is_taken, False, None

    def assign_tentative_ids(
        self, frame: VisitFrame, rays: Observations, rows: list[int], landmarks: list[Landmark]
    ) -> None:
        """Give the unmapped visits at `rows` the ids of the `landmarks` that their rays hit."""
        visits, targets = frame.visits, frame.targets
        used_ids = {visit.id for row, visit in enumerate(visits) if row not in rows}
        landmarks = [item for item in landmarks if item.id not in used_ids]
        matches = {}
        if landmarks:
            is_allowed = _compute_allowed_pairs([visits[row] for row in rows], landmarks)
            is_partial = [targets[row].is_partial for row in rows]
            matches = match_rays(rays, rows, is_partial, landmarks, is_allowed, self._drift)
        for index, row in enumerate(rows):
            if index in matches:
                self._assign_id(visits[row], landmarks[matches[index]].id)
            elif visits[row].id in self.store.by_id:
                visits[row].id = self._allocate_id()

    def identify_visits(self, visits: list[Visit], landmarks: list[Landmark]) -> None:
        """Give each unmapped visit a landmark: one from an earlier visit, or a new one."""
        mapped_ids = {visit.id for visit in visits if visit.is_mapped}
        landmarks = [landmark for landmark in landmarks if landmark.id not in mapped_ids]
        free_count = len(landmarks)
        landmarks += [visit.prior for visit in visits if visit.prior]
        matches = {}
        if free_count:
            is_unmatched = np.array([visit.prior is None for visit in visits])
            is_allowed = _compute_allowed_pairs(visits, landmarks)
            is_allowed[:, free_count:] = np.eye(len(visits), dtype=bool)[:, ~is_unmatched]
            is_allowed[~is_unmatched, :free_count] = False
            estimates = [create_landmark(visit, self._drift.offset, None) for visit in visits]
            matches = match_landmarks(estimates, landmarks, is_allowed, is_unmatched, self._drift)
        for index, landmark_index in matches.items():
            visit, landmark = visits[index], landmarks[landmark_index]
            if visit.is_mapped:  # a duplicate, which the corrected drift has revealed
                self.store.remove_landmark(visit.id)
            self._assign_id(visit, landmark.id)
            visit.prior, visit.is_mapped = landmark, True
        for visit in visits:
            if not visit.is_mapped and visit.id in self.store.by_id:
                visit.id = self._allocate_id()
            visit.is_mapped = True

    def _assign_id(self, visit: Visit, landmark_id: str) -> None:
        """Take `landmark_id` from any other visit, so that no two targets share an id."""
        for other in self.by_track_id.values():
            if other.id == landmark_id and other is not visit:
                other.id, other.is_mapped, other.prior = self._allocate_id(), False, None
                other.first_time = visit.last_seen_time  # so that it can match the landmark again
        visit.id = landmark_id


def _compute_allowed_pairs(visits: Sequence[Visit], landmarks: Sequence[Landmark]) -> np.ndarray:
    """Two tracks that were detected at one time are two animals."""
    class_ids, times = np.array([(item.class_id, item.last_seen_time) for item in landmarks]).T
    visit_class_ids, first_times, last_times = np.array(
        [(visit.class_id, visit.first_time, visit.last_seen_time) for visit in visits]
    ).T[:, :, None]
    return (visit_class_ids == class_ids) & ((times < first_times) | (times > last_times))
