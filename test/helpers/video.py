"""Encoded test videos. Frame `index` is a uniform gray of `get_gray_level(index)`."""

from fractions import Fraction

import av
import numpy as np

WIDTH, HEIGHT = 96, 64
CORRUPT_PACKET = b"\0\0\0\1\x41\x80\x01" + b"\xff" * 40  # a slice of an invalid type
_ENCODER_OPTIONS = {
    "libx264": lambda b_frames: {
        "x264-params": f"bframes={b_frames}:b-adapt=0:keyint=10:scenecut=0"
    },
    "libx265": lambda b_frames: {
        "x265-params": f"bframes={b_frames}:b-adapt=0:keyint=10:scenecut=0:open-gop=0"
        ":repeat-headers=1:log-level=none"
    },
}


def get_gray_level(index):
    return 40 + 6 * index


def get_frame_index(frame):
    # The round trip through YUV truncates, which darkens by about 2 levels.
    return round((frame.pixels.mean() + 2 - get_gray_level(0)) / 6)


def make_video_frame(index):
    pixels = np.full((HEIGHT, WIDTH, 3), get_gray_level(index), np.uint8)
    video_frame = av.VideoFrame.from_ndarray(pixels, "bgr24")
    video_frame.pts = index
    return video_frame


def encode_packets(video_frames, encoder="libx264", b_frames=0):
    """Return Annex B packets in transmission order."""
    context = av.CodecContext.create(encoder, "w")
    context.width, context.height = video_frames[0].width, video_frames[0].height
    context.pix_fmt, context.time_base = "yuv420p", Fraction(1, 10)
    context.options = _ENCODER_OPTIONS[encoder](b_frames) | {"crf": "10"}
    return [packet for frame in [*video_frames, None] for packet in context.encode(frame)]


def write_video(path, video_frames, b_frames=0, corrupt_index=None, rotation_degrees=0):
    """Write H.264 whose pts unit is 0.1 s. The packet at `corrupt_index` is replaced by junk."""
    with av.open(str(path), "w") as container:
        options = _ENCODER_OPTIONS["libx264"](b_frames) | {"crf": "10"}
        stream = container.add_stream("libx264", 10, options)
        context = stream.codec_context
        context.width, context.height = video_frames[0].width, video_frames[0].height
        if rotation_degrees:
            stream.set_display_rotation(rotation_degrees)
        packets = [packet for frame in [*video_frames, None] for packet in stream.encode(frame)]
        if corrupt_index is not None:
            original, junk = packets[corrupt_index], av.Packet(CORRUPT_PACKET)
            junk.stream, junk.time_base = stream, original.time_base
            junk.pts, junk.dts = original.pts, original.dts
            packets[corrupt_index] = junk
        container.mux(packets)
    return path
