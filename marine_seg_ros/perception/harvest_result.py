"""The harvester's output for one frame."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from marine_seg_ros.perception.grasping.graspable import GraspTarget
from marine_seg_ros.perception.mapping.coverage import CameraView
from marine_seg_ros.perception.segmentation.animal import Animal
from marine_seg_ros.perception.target import Target


@dataclass(frozen=True)
class HarvestResult:
    targets: list[Target]  # of a legal size, with the map's ids
    withheld_animals: tuple[Animal, ...]  # by the size limits
    selected: list[GraspTarget]  # the locked animal, or nothing
    view: CameraView | None  # None without a camera pose
    range_sources: tuple[str, ...]
    warnings: tuple[str, ...]
    find_graspable: Callable[[], list[GraspTarget]] = field(repr=False, compare=False)

    @cached_property
    def graspable(self) -> list[GraspTarget]:
        """Best first. Computed on first access."""
        return self.find_graspable()
