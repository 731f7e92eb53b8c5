"""Conversion of PyAV's decoded frames to BGR."""

import threading

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from marine_seg_ros.errors import FrameDecodeError
from marine_seg_ros.perception.codecs.image_files import orient_pixels
from marine_seg_ros.perception.codecs.raw_images import validate_image_size
from marine_seg_ros.perception.resizing import Size, compute_resized_size

# Counter-clockwise quarter turns of a display matrix, as EXIF orientations.
_ORIENTATIONS = (1, 8, 3, 6)


class VideoFrameConverter:
    """Converts the frames of one stream, reusing FFmpeg's scaling context. Thread-safe."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()
        self._lock = threading.Lock()

    def convert_to_bgr(
        self, video_frame: av.VideoFrame, min_decode_size: Size | None, rotation_degrees: float = 0
    ) -> tuple[np.ndarray, Size]:
        """Return the pixels and the full image size, both after rotation.

        Args:
            min_decode_size: The network's input size. A larger frame is converted and scaled to it
                in one step.
            rotation_degrees: Counter-clockwise.
        """
        orientation = _ORIENTATIONS[round(rotation_degrees / 90) % 4]
        size = video_frame.width, video_frame.height
        validate_image_size(size)
        size = output_size = size[::-1] if orientation >= 5 else size
        if min_decode_size:
            resized_size = compute_resized_size(size, min_decode_size)
            if resized_size[0] < size[0] and resized_size[1] < size[1]:
                output_size = resized_size
        width, height = output_size[::-1] if orientation >= 5 else output_size
        try:
            with self._lock:
                bgr_frame = self._reformatter.reformat(
                    video_frame, width, height, "bgr24", interpolation="AREA"
                )
        except (av.FFmpegError, ValueError) as error:
            raise FrameDecodeError(
                f"cannot convert a {video_frame.format.name} video frame to BGR: {error}"
            ) from error
        return orient_pixels(np.ascontiguousarray(bgr_frame.to_ndarray()), orientation), size


def view_luma_plane(video_frame: av.VideoFrame) -> np.ndarray:
    """Return the first plane of an 8-bit frame, with shape (height, width)."""
    plane = video_frame.planes[0]
    return np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)[:, : video_frame.width]
