"""A video file as a frame source."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from marine_seg_ros.errors import FrameDecodeError
from marine_seg_ros.perception.decoding import Frame
from marine_seg_ros.perception.resizing import Size
from marine_seg_ros.sources.frame_source import FrameSource, SourceFrame
from marine_seg_ros.utils.timestamps import NANOSECONDS_PER_SECOND


def open_video_source(path: Path) -> FrameSource:
    """Frames are named by index. A corrupt packet keeps its index, and fails to decode."""
    # PyAV takes about 100 ms to import, and other sources do not need it.
    from marine_seg_ros.perception.codecs.video_files import VideoFile
    from marine_seg_ros.perception.codecs.video_frames import VideoFrameConverter

    video_file, converter = VideoFile(path), VideoFrameConverter()

    def decode_frame(video_frame: Any, min_decode_size: Size | None) -> Frame:
        if video_frame is None:
            raise FrameDecodeError(f"corrupt packet in {path.name}")
        return Frame(*converter.convert_to_bgr(video_frame, min_decode_size, video_frame.rotation))

    def iter_frames() -> Iterator[SourceFrame]:
        frame_count = corrupt_count = 0
        for seconds, video_frame in video_file.iter_frames():
            nanoseconds = round(seconds * NANOSECONDS_PER_SECOND)
            yield SourceFrame(f"{frame_count:06d}", nanoseconds, partial(decode_frame, video_frame))
            frame_count += 1
            corrupt_count += video_frame is None
        warnings = []
        if corrupt_count:
            warnings.append(f"{path.name}: {corrupt_count} of {frame_count} frames are corrupt")
        if video_file.truncation:
            warnings.append(f"{path.name} ends after {frame_count} frames: {video_file.truncation}")
        source.warnings.extend(warning for warning in warnings if warning not in source.warnings)

    source = FrameSource(path.name, video_file.frame_count, iter_frames)
    return source
