"""Writing any frame source to a bag, with its sensor messages and ground truth."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from marine_seg_ros import topics
from marine_seg_ros.errors import UserError
from marine_seg_ros.rosbag.typestore import BAG_MESSAGES, make_message
from marine_seg_ros.rosbag.writer import create_bag
from marine_seg_ros.sources.bag import SOURCE_INFO_TOPIC
from marine_seg_ros.sources.bag_labels import make_ground_truth_messages
from marine_seg_ros.sources.frame_source import FrameSource, SourceFrame
from marine_seg_ros.sources.to_messages import (
    convert_sensor_message,
    get_frame_nanoseconds,
    make_frame_header,
    make_image_message,
)
from marine_seg_ros.utils.timestamps import NANOSECONDS_PER_SECOND


def export_bag(
    path: Path,
    source: FrameSource,
    frames: Iterable[SourceFrame],
    classes: Sequence[str],
    rate: float,
    jpeg: bool,
) -> int:
    """Write `frames` of `source` and return their count. Skipped frames go to `source.warnings`.

    Args:
        classes: The class names of the ground truth, if there is any.
        rate: Frames per second, for frames that have no stamp.
        jpeg: Encode frames that are not already messages as JPEG.
    """
    frame_count = 0
    source_info = {
        "independent_frames": source.has_independent_frames,
        "model_labelled": source.is_model_labelled,
    }
    with create_bag(path) as bag:
        for index, frame in enumerate(frames):
            nanoseconds = get_frame_nanoseconds(frame, index, rate)
            header = make_frame_header(frame, nanoseconds)
            for sensor_message in frame.sensor_messages:
                if message := convert_sensor_message(sensor_message):
                    # The source's log clock may differ from the clock of its stamps.
                    has_log_times = frame.received and sensor_message.received
                    delay_s = (
                        sensor_message.received - (frame.received or 0) if has_log_times else 0
                    )
                    log_nanoseconds = max(1, nanoseconds + round(delay_s * NANOSECONDS_PER_SECOND))
                    bag.write({sensor_message.topic: message}, log_nanoseconds)
            name = frame.name.encode(errors="backslashreplace").decode()
            messages = {topics.FRAME_NAME: make_message("std_msgs/String", data=name)}
            try:
                messages |= [make_image_message(frame, header, jpeg)]
                if frame.load_ground_truth:
                    ground_truth = frame.load_ground_truth(frame.decode(None).size)
                    messages |= make_ground_truth_messages(ground_truth, header, classes)
            except UserError as error:
                source.warnings.append(f"{frame.name} was skipped: {error}")
                continue
            if classes and not frame_count:
                label_info = BAG_MESSAGES.make_label_info(header, classes, 0.0)
                messages[topics.GROUND_TRUTH_LABEL_INFO] = label_info
            if any(source_info.values()) and not frame_count:
                info_text = json.dumps(source_info)
                messages[SOURCE_INFO_TOPIC] = make_message("std_msgs/String", data=info_text)
            bag.write(messages, nanoseconds)
            frame_count += 1
        if not frame_count:
            raise UserError(
                "\n  ".join([f"{source.name} has no readable frame", *source.warnings[:5]])
            )
    return frame_count
