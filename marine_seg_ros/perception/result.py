"""The pipeline's result for one frame."""

from dataclasses import dataclass, field

from marine_seg_ros.perception.harvest_result import HarvestResult
from marine_seg_ros.perception.segmentation.animal import Animal
from marine_seg_ros.perception.segmentation.postprocessing import Segmentation
from marine_seg_ros.perception.target import Target


@dataclass(frozen=True)
class Result:
    targets: list[Target] = field(default_factory=list)
    segmentation: Segmentation | None = None  # None when blind, unless only unconfirmed
    harvest: HarvestResult | None = None  # None when `segmentation` is
    blind: str | None = None  # why the frame has no result: a BlindReason, or a decoding error
    repeat_count: int = 0  # of the preceding frames with identical pixels
    withheld_animals: tuple[Animal, ...] = ()  # by the size limits
    range_sources: tuple[str, ...] = ()
    range_warnings: tuple[str, ...] = ()
    has_camera_pose: bool = False  # in `fixed_frame`
    transform_warnings: tuple[str, ...] = ()
    stage_durations_ms: dict[str, float] = field(default_factory=dict)

    @property
    def withheld_count(self) -> int:
        return len(self.withheld_animals)
