"""Which animal is selected, and when its lock starts and ends."""

from collections.abc import Sequence

import numpy as np

from marine_seg_ros.perception.grasping.clearance import find_clear_grasps
from marine_seg_ros.perception.grasping.graspable import GraspTarget
from marine_seg_ros.perception.grasping.lock import GraspLock
from marine_seg_ros.perception.grasping.obstacles import Obstacles
from marine_seg_ros.perception.localization.range_context import RangeContext
from marine_seg_ros.perception.target import Target
from marine_seg_ros.perception.tracking.tracking_result import TrackingResult
from marine_seg_ros.settings import Settings

MIN_BORDER_DISTANCE_RATIO = 0.2  # of the image: a partial animal is locked only nearer the centre


class Selection:
    """An id stays selected until its animal comes into view. The timeout applies after that."""

    def __init__(self, selected_id: str = "") -> None:
        self.id = selected_id
        self.warning = ""
        self._lock: GraspLock | None = None
        self._image_size = (0, 0)

    def update_selection(
        self,
        targets: Sequence[Target],
        tracking: TrackingResult,
        obstacles: Obstacles,
        context: RangeContext,
        settings: Settings,
        time: float,
        classes: Sequence[str],
    ) -> list[GraspTarget]:
        """Return the locked grasp, or nothing."""
        if not self.id or context.camera is None:
            return []
        target = next((target for target in targets if target.id == self.id), None)
        if self._lock is None:
            if not (target and target.pose and _is_lockable(target)):
                return []
            [grasp] = find_clear_grasps(
                [target], obstacles.labels, None, settings, is_unseen_clear=True
            )
            if grasp is None:
                self.warning = (
                    f"selected animal {self.id} has no grasp that is clear within max_jaw_opening "
                    f"{settings.max_jaw_opening:g} m; its default grasp is locked"
                )
            self._lock = GraspLock(target, grasp or target.animal.grasp, tracking, time)
            self._image_size = context.camera.image_size
        hidden_duration = time - self._lock.last_seen_time
        if not 0 <= hidden_duration <= settings.selection_timeout or (
            context.camera.image_size != self._image_size
        ):
            self.id, self._lock, self.warning = "", None, ""
            return []
        grasp_target = self._lock.update_grasp(target, tracking, context, time, classes)
        return [grasp_target] if grasp_target else []


def _is_lockable(target: Target) -> bool:
    position = np.divide(target.animal.grasp.point, target.animal.mask.image_size)
    return not target.is_partial or np.abs(position - 0.5).max() < 0.5 - MIN_BORDER_DISTANCE_RATIO
