"""Tracked animals in; targets in metres, the map, clear grasps and the lock out."""

import threading
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

from marine_seg_ros.perception.grasping.body import measure_bodies
from marine_seg_ros.perception.grasping.graspable import find_graspable
from marine_seg_ros.perception.grasping.obstacles import Obstacles
from marine_seg_ros.perception.grasping.selection import Selection
from marine_seg_ros.perception.harvest_result import HarvestResult
from marine_seg_ros.perception.localization.pose_estimation import estimate_poses
from marine_seg_ros.perception.localization.range_context import RangeContext
from marine_seg_ros.perception.localization.range_estimation import SeabedPlane
from marine_seg_ros.perception.mapping.animal_map import AnimalMap
from marine_seg_ros.perception.mapping.coverage import CameraView
from marine_seg_ros.perception.mapping.map_entry import MapEntry
from marine_seg_ros.perception.segmentation.animal import Animal
from marine_seg_ros.perception.size_limits import (
    LengthMemory,
    find_partial_animals,
    is_legal_length,
)
from marine_seg_ros.perception.target import Target
from marine_seg_ros.perception.tracking.tracker import Tracker
from marine_seg_ros.perception.tracking.tracking_result import TrackingResult
from marine_seg_ros.settings import Settings

TRIANGULATION = "triangulation"  # the range source's name
MAX_TAKEN_COUNT = 1000  # ids that are remembered as taken


class Harvester:
    """The state that outlives a frame. Other threads may call every method but `update`."""

    def __init__(self) -> None:
        self.tracker = Tracker()
        self.has_fixed_frame = False  # whether a camera pose has arrived
        self._mutex = threading.Lock()
        self.animal_map = AnimalMap(self.tracker.allocate_id)
        self.fixed_frame = ""
        self._classes: Sequence[str] = ()
        self._lengths, self._selection = LengthMemory(), Selection()
        self._taken_ids: dict[str, None] = {}  # an ordered set

    def set_classes(self, classes: Sequence[str]) -> None:
        """Name the model's classes. Other ones clear the map and the lock, which hold class ids."""
        with self._mutex:
            if classes != self._classes:
                self._classes, self._selection = classes, Selection()
                self.animal_map = AnimalMap(self.tracker.allocate_id)

    def select_animal(self, animal_id: str) -> None:
        """Lock on to `animal_id` once it is in view. An empty id releases the lock."""
        with self._mutex:
            if (animal_id := animal_id.strip()) != self._selection.id:
                self._selection = Selection("" if animal_id in self._taken_ids else animal_id)

    def mark_taken(self, animal_id: str) -> None:
        """Remove the animal from the map and from the graspable ones, and release its lock."""
        with self._mutex:
            self.animal_map.remove_animal(animal_id := animal_id.strip())
            self._taken_ids[animal_id] = None
            if len(self._taken_ids) > MAX_TAKEN_COUNT:
                del self._taken_ids[next(iter(self._taken_ids))]
            if animal_id == self._selection.id:
                self._selection = Selection()

    def get_map_entries(self, drift_corrected: bool = False) -> list[MapEntry]:
        """Return the map in the fixed frame as the odometry now has it.

        With `drift_corrected`, return it in the fixed frame as it was at the start.
        """
        with self._mutex:
            snapshot = self.animal_map.create_snapshot()
        return snapshot.create_entries(drift_corrected)

    def update(
        self,
        tracking: TrackingResult,
        obstacles: Obstacles,
        context: RangeContext,
        settings: Settings,
        time: float,
        enabled_class_ids: Collection[int],
    ) -> HarvestResult:
        """Process one frame. `time` is its stamp, in seconds."""
        classes = self._classes
        tracked = [item for item in tracking.animals if item[1].class_id in enabled_class_ids]
        animals = [animal for _, animal in tracked]
        is_partial = find_partial_animals(animals, tracking.ignore_mask)
        targets = [
            Target(*item, pose, is_item_partial)
            for item, pose, is_item_partial in zip(
                tracked, estimate_poses(animals, context), is_partial, strict=True
            )
        ]
        is_tracked, view, selected = tracking.image is not None, None, []
        with self._mutex:
            if settings.fixed_frame != self.fixed_frame:
                self.animal_map = AnimalMap(self.tracker.allocate_id)
                self.fixed_frame, self.has_fixed_frame = settings.fixed_frame, False
            if is_tracked and context.camera and context.camera_pose:
                targets, context = self._update_map(targets, tracking, context, settings, time)
                view = self._create_view(context)
            legal_targets, withheld_animals = self._apply_size_limits(targets, tracking, settings)
            if is_tracked:
                selected = self._selection.update_selection(
                    legal_targets, tracking, obstacles, context, settings, time, classes
                )
            available = [t for t in legal_targets if t.pose and t.id not in self._taken_ids]
            warnings = [self._selection.warning] if self._selection.warning else []
        has_sensor = bool(context.ranges.keys() - {TRIANGULATION})
        if has_sensor and not all(target.pose for target in targets):
            warnings.append("some animals have no valid depth or lie too far ahead")
        return HarvestResult(
            legal_targets,
            tuple(withheld_animals),
            selected,
            view,
            tuple(context.ranges),
            tuple(warnings),
            partial(
                find_graspable,
                available,
                obstacles,
                tracking.ignore_mask,
                context,
                settings,
                classes,
            ),
        )

    def _update_map(
        self,
        targets: list[Target],
        tracking: TrackingResult,
        context: RangeContext,
        settings: Settings,
        time: float,
    ) -> tuple[list[Target], RangeContext]:
        """Return the targets with triangulated poses, and a context whose pose has no jumps."""
        assert context.camera and context.camera_pose
        self.has_fixed_frame, camera = True, context.camera
        ranges = self.animal_map.observe_targets(
            targets, tracking, camera, context.camera_pose, time, settings.odometry_drift
        )
        context = replace(context, camera_pose=self.animal_map.continuous_pose)
        if ranges.points or not context.ranges:
            context = replace(context, ranges=context.ranges | {TRIANGULATION: ranges})
            unranged = [target.animal for target in targets if not target.pose]
            poses = iter(estimate_poses(unranged, context))
            targets = [t if t.pose else replace(t, pose=next(poses)) for t in targets]
        measure = partial(measure_bodies, context=context, classes=self._classes)
        self.animal_map.update_landmarks(targets, tracking, camera, time, measure)
        return targets, context

    def _create_view(self, context: RangeContext) -> CameraView:
        assert context.camera
        pose, plane = self.animal_map.corrected_pose, context.ranges.get("altimeter")
        seabed_z = float(pose.apply(plane.footprint)[2]) if isinstance(plane, SeabedPlane) else None
        return CameraView(pose, context.camera, seabed_z)

    def _apply_size_limits(
        self, targets: Sequence[Target], tracking: TrackingResult, settings: Settings
    ) -> tuple[list[Target], list[Animal]]:
        """Return the targets of a legal size, with their published ids, and the other animals."""
        self._lengths.keep_tracks(tracking.live_ids)
        legal_targets, withheld_animals = [], []
        for target in targets:
            published_id = self.animal_map.get_published_id(target.id)
            target, length = self._lengths.update_length(
                target, self.animal_map.get_size(published_id)
            )
            if is_legal_length(length, settings):
                legal_targets.append(
                    Target(published_id, target.animal, target.pose, target.is_partial)
                )
            else:
                withheld_animals.append(target.animal)
        return legal_targets, withheld_animals
