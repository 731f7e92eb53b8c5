"""Decoding of one camera topic, with the state that video codecs and the 16-bit gain need."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from marine_seg_ros.errors import FrameDecodeError
from marine_seg_ros.perception.codecs.bit_depth import BitDepthScaler
from marine_seg_ros.perception.codecs.raw_images import ENCODINGS
from marine_seg_ros.perception.decoding import (
    Frame,
    decode_message,
    demosaic_image,
    split_compressed_format,
)
from marine_seg_ros.perception.resizing import Size

if TYPE_CHECKING:
    from marine_seg_ros.perception.codecs.video_packets import DecodedPacket, VideoPacketDecoder

# Publishers name the codec ("h264"), or the encoder ("libx264", "hevc_nvenc").
_CODEC_PATTERNS = {
    "h264": re.compile(r"[hx]\.?264|\bavc"),
    "hevc": re.compile(r"[hx]\.?265|hevc"),
    "vp9": re.compile(r"vp9"),
    "libdav1d": re.compile(r"av1"),
}


@dataclass(frozen=True)
class PendingFrame:
    """A frame whose conversion to BGR is deferred, so that a dropped frame costs nothing."""

    message: Any  # whose header belongs to this frame
    decode: Callable[[Size | None], Frame]  # takes min_decode_size; raises FrameDecodeError


class StreamDecoder:
    """Decodes the Image, CompressedImage or FFMPEGPacket messages of one topic.

    Call `add_message` with every message, in order and from one thread: a video frame depends on
    the earlier ones. `PendingFrame.decode` may be called from another thread, or never.
    """

    def __init__(self) -> None:
        self.warnings: list[str] = []  # each distinct one, once
        self._encoding = ""
        self._scaler = BitDepthScaler()
        self._video_decoder: VideoPacketDecoder | None = None

    def add_message(self, message: Any) -> list[PendingFrame]:
        """Return the frames that `message` completes, in capture order. Never raises on bad data.

        An image gives exactly one. A video packet may give none or several.
        """
        encoding = _get_encoding(message)
        pending_frames = [] if encoding == self._encoding else self._start_stream(encoding)
        if self._video_decoder is None:
            decode = partial(decode_message, message, scaler=self._scaler)
            return [*pending_frames, PendingFrame(message, decode)]
        return pending_frames + self._wrap_packets(self._video_decoder.decode_packet(message))

    def flush(self) -> list[PendingFrame]:
        """Return the video frames that are still buffered, and reset the decoder."""
        video_decoder, self._video_decoder, self._encoding = self._video_decoder, None, ""
        return self._wrap_packets(video_decoder.flush()) if video_decoder else []

    def _start_stream(self, encoding: str) -> list[PendingFrame]:
        pending_frames = self.flush()
        self._encoding, self._scaler = encoding, BitDepthScaler()
        if codec_name := _find_codec_name(encoding):
            # PyAV takes about 100 ms to import, and most cameras do not need it.
            from marine_seg_ros.perception.codecs.video_frames import VideoFrameConverter
            from marine_seg_ros.perception.codecs.video_packets import VideoPacketDecoder

            self._video_decoder = VideoPacketDecoder(codec_name)
            self._converter = VideoFrameConverter()
        elif (warning := _describe_color_loss(encoding)) and warning not in self.warnings:
            self.warnings.append(warning)
        return pending_frames

    def _wrap_packets(self, decoded_packets: list["DecodedPacket"]) -> list[PendingFrame]:
        return [
            PendingFrame(message, partial(self._convert_video_frame, message, outcome))
            for message, outcome in decoded_packets
        ]

    def _convert_video_frame(
        self, message: Any, outcome: Any, min_decode_size: Size | None
    ) -> Frame:
        from marine_seg_ros.perception.codecs.video_frames import view_luma_plane

        if isinstance(outcome, FrameDecodeError):
            raise outcome
        # FFMPEGPacket.encoding is "codec;pixel format;encoder input encoding;source encoding".
        input_encoding = "".join(_get_encoding(message).split(";")[2:3])
        if input_encoding.startswith("bayer_") and input_encoding in ENCODINGS:
            return Frame.of(demosaic_image(view_luma_plane(outcome), input_encoding))
        return Frame(*self._converter.convert_to_bgr(outcome, min_decode_size))


def is_video_message(message: Any) -> bool:
    """Return whether `message` is a video packet, which must not be dropped before decoding."""
    return _find_codec_name(_get_encoding(message)) is not None


def _get_encoding(message: Any) -> str:
    return str(message.encoding if hasattr(message, "encoding") else message.format).lower()


def _find_codec_name(encoding: str) -> str | None:
    matches = (name for name, pattern in _CODEC_PATTERNS.items() if pattern.search(encoding))
    return next(matches, None)


def _describe_color_loss(format_string: str) -> str | None:
    source_encoding, stored_encoding = split_compressed_format(format_string)
    if not stored_encoding.startswith("mono") or source_encoding.startswith(("mono", "8uc1", "16")):
        return None
    return (
        f"the camera's {source_encoding} images were compressed as {stored_encoding}, so colour is "
        "lost and fewer animals are found. Use the raw topic, or set the driver to publish rgb8."
    )
