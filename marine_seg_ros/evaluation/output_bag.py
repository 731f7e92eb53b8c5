"""A bag of the messages that the node would have published."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from marine_seg_ros import topics
from marine_seg_ros.evaluation.runner import ProcessedFrame
from marine_seg_ros.evaluation.writers import DEFAULT_FRAME_RATE, FrameWriter
from marine_seg_ros.perception.result import Result
from marine_seg_ros.pipeline import Pipeline
from marine_seg_ros.rosbag.typestore import BAG_MESSAGES
from marine_seg_ros.rosbag.writer import create_bag
from marine_seg_ros.sources.to_messages import get_frame_nanoseconds, make_frame_header

MAP_INTERVAL_NS = 10**9


@contextmanager
def open_output_bag(path: Path, pipeline: Pipeline) -> Iterator[FrameWriter]:
    """Yield a writer that must be called before `pipeline` processes the next frame."""
    classes = pipeline.classes
    nanoseconds, map_nanoseconds = 0, -MAP_INTERVAL_NS

    def write_map() -> None:
        nonlocal map_nanoseconds
        if pipeline.harvester.has_fixed_frame:
            header = BAG_MESSAGES.make_header(nanoseconds, pipeline.settings.fixed_frame)
            message = BAG_MESSAGES.make_map(header, pipeline.harvester.get_map_entries(), classes)
            bag.write({topics.MAP: message}, nanoseconds)
            map_nanoseconds = nanoseconds

    def write_frame(processed: ProcessedFrame) -> None:
        nonlocal nanoseconds
        source_frame = processed.source_frame
        nanoseconds = get_frame_nanoseconds(source_frame, processed.index, DEFAULT_FRAME_RATE)
        header = make_frame_header(source_frame, nanoseconds)
        if processed.index == 0:
            label_info = BAG_MESSAGES.make_label_info(header, classes, pipeline.threshold)
            bag.write({topics.LABEL_INFO: label_info}, nanoseconds)
        bag.write(_make_frame_messages(header, processed.result, classes), nanoseconds)
        if abs(nanoseconds - map_nanoseconds) >= MAP_INTERVAL_NS:
            write_map()

    with create_bag(path) as bag:
        yield write_frame
        if map_nanoseconds != nanoseconds:
            write_map()


def _make_frame_messages(header: Any, result: Result, classes: Sequence[str]) -> dict[str, Any]:
    targets, harvest, segmentation = result.targets, result.harvest, result.segmentation
    if result.blind or not (harvest and segmentation):
        return {}
    return {
        topics.TARGETS: BAG_MESSAGES.make_targets(header, targets, classes),
        topics.GRASPS: BAG_MESSAGES.make_targets(header, targets, classes, grasps=True),
        topics.GRASPABLE: BAG_MESSAGES.make_grasp_targets(header, harvest.graspable, classes),
        topics.SELECTED: BAG_MESSAGES.make_grasp_targets(header, harvest.selected, classes),
        topics.MASK: BAG_MESSAGES.make_image(header, segmentation.mask),
        topics.INSTANCES: BAG_MESSAGES.make_instances(header, targets, segmentation.image_size),
    }
