"""Writing of H.264 MP4 files that browsers play."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

_TIME_BASE = Fraction(1, 90_000)
_DEFAULT_FRAME_RATE = 30
MAX_FRAME_INTERVAL_S = 10.0  # a longer gap, such as a clock step, is played as one frame interval


@contextmanager
def open_video_writer(path: Path) -> Iterator[Callable[[np.ndarray, float], None]]:
    """Yield `write_frame(bgr_pixels, seconds)`. Frames are scaled to the size of the first.

    The file has a variable frame rate that follows `seconds`, and starts at 0. It is finalized
    even if the block raises, and is not created if no frame is written.
    """
    container = av.open(str(path.absolute()), "w", "mp4", {"movflags": "+faststart"})
    stream: Any = None
    pts, interval_ticks = 0, round(1 / _TIME_BASE / _DEFAULT_FRAME_RATE)
    previous_seconds = 0.0

    def write_frame(pixels: np.ndarray, seconds: float) -> None:
        nonlocal stream, pts, interval_ticks, previous_seconds
        if stream is None:
            # No B-frames: with a variable frame rate they make the container's duration wrong.
            options = {"preset": "superfast", "crf": "23", "bf": "0"}
            stream = container.add_stream("libx264", _DEFAULT_FRAME_RATE, options)
            context = stream.codec_context
            context.height, context.width = (max(2, side // 2 * 2) for side in pixels.shape[:2])
            context.pix_fmt, context.time_base = "yuv420p", _TIME_BASE
        else:
            if 0 < seconds - previous_seconds <= MAX_FRAME_INTERVAL_S:
                interval_ticks = max(1, round((seconds - previous_seconds) / _TIME_BASE))
            pts += interval_ticks
        previous_seconds = seconds
        video_frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "bgr24")
        video_frame.pts, video_frame.time_base = pts, _TIME_BASE
        mux_packets(stream.encode(video_frame))

    def mux_packets(packets: list[av.Packet]) -> None:
        for packet in packets:
            packet.duration = interval_ticks  # the muxer uses it for the last frame only
            container.mux(packet)

    with container:
        try:
            yield write_frame
        finally:
            if stream is not None:
                mux_packets(stream.encode())
