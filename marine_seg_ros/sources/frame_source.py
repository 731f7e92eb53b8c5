"""The types that every input shares: a source, its frames and their sensor messages."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from marine_seg_ros.datasets.ground_truth import GroundTruth
from marine_seg_ros.perception.decoding import Frame
from marine_seg_ros.perception.resizing import Size
from marine_seg_ros.utils.timestamps import NANOSECONDS_PER_SECOND

CAMERA_FRAME = "camera_optical_frame"  # for sources that name no frame
Decoder = Callable[[Size | None], Frame]  # takes min_decode_size; may raise FrameDecodeError


@dataclass(frozen=True)
class SensorMessage:
    topic: str  # a key of topics.INPUT_TYPES
    message: Any
    received: float  # log time, in seconds


@dataclass(frozen=True)
class SourceFrame:
    name: str
    nanoseconds: int | None  # the stamp; None for an image file
    decode: Decoder
    message: Any = None  # the Image or CompressedImage, if it can be decoded on its own
    # Those logged since the previous frame. The last frame also has those logged after it.
    sensor_messages: list[SensorMessage] = field(default_factory=list)
    load_ground_truth: Callable[[Size], GroundTruth] | None = None
    frame_id: str = ""
    received: float | None = None  # log time in seconds, if the source is a bag

    @property
    def seconds(self) -> float | None:
        return None if self.nanoseconds is None else self.nanoseconds / NANOSECONDS_PER_SECOND


@dataclass
class FrameSource:
    name: str
    frame_count: int | None
    iter_frames: Callable[[], Iterator[SourceFrame]]  # restarts on each call
    warnings: list[str] = field(default_factory=list)  # grows during iteration
    unmatched_labels: list[str] = field(default_factory=list)  # complete after iteration
    has_independent_frames: bool = False  # unrelated images, which must not be tracked
    topics: dict[str, str] = field(default_factory=dict)  # the node's topic name -> the bag's
    is_model_labelled: bool = False
    unusable_label_count: int = 0  # labels that were rejected when the source was opened
