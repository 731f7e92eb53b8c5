"""Decoding of video packets that arrive as messages."""

import re
from typing import Any

import av

from marine_seg_ros.errors import FrameDecodeError
from marine_seg_ros.perception.codecs.raw_images import MAX_PIXEL_COUNT
from marine_seg_ros.utils.timestamps import get_stamp_nanoseconds

DecodedPacket = tuple[Any, av.VideoFrame | FrameDecodeError]  # the message, and its outcome

MAX_REORDER_DELAY = 16  # packets; the size of H.264's decoded picture buffer
_MAX_PARAMETER_SET_BYTES = 4096
# An Annex B start code, then the header of a NAL unit that holds a slice.
_SLICE_PATTERNS = {
    "h264": re.compile(rb"\x00\x00\x01[\x01-\x05\x21-\x25\x41-\x45\x61-\x65]"),
    "hevc": re.compile(rb"\x00\x00\x01[\x00-\x3f]"),
}


class VideoPacketDecoder:
    """Decodes one stream's packets in order, and pairs each frame with its message."""

    def __init__(self, codec_name: str) -> None:
        self.codec_name = codec_name
        self._context: Any = av.CodecContext.create(codec_name, "r")
        self._context.options = {"max_pixels": str(MAX_PIXEL_COUNT)}
        self._context.thread_type = "SLICE"  # frame threading would add a frame of latency each
        self._pending_messages: dict[int, Any] = {}  # by packet index, which is used as the pts
        self._packet_index = 0
        self._parameter_sets = b""

    def decode_packet(self, message: Any) -> list[DecodedPacket]:
        data = bytes(memoryview(message.data))
        if self._is_parameter_sets(data):
            self._parameter_sets = (self._parameter_sets + data)[-_MAX_PARAMETER_SET_BYTES:]
            return []
        if not data:  # FFmpeg would take an empty packet as the end of the stream
            return [(message, self._create_error("the packet is empty"))]
        packet = av.Packet(self._parameter_sets + data)
        self._parameter_sets = b""
        self._packet_index += 1
        packet.pts = self._packet_index
        try:
            video_frames = self._context.decode(packet)
        except av.FFmpegError:
            return [(message, self._create_error("it is corrupt, or no keyframe has arrived yet"))]
        self._pending_messages[self._packet_index] = message
        decoded_packets = self._match_messages(video_frames)
        # Without B-frames, a frame leaves the decoder with its own packet or not at all.
        max_delay = 2 * MAX_REORDER_DELAY if self._context.has_b_frames else 0
        return self._expire_messages(self._packet_index - max_delay) + decoded_packets

    def flush(self) -> list[DecodedPacket]:
        """Return the frames that are buffered for reordering. This ends the stream."""
        try:
            decoded_packets = self._match_messages(self._context.decode(None))
        except av.FFmpegError:
            decoded_packets = []
        return decoded_packets + self._expire_messages(self._packet_index + 1)

    def _is_parameter_sets(self, data: bytes) -> bool:
        """Hardware encoders send SPS and PPS in a message of their own, which yields no frame."""
        slice_pattern = _SLICE_PATTERNS.get(self.codec_name)
        return (
            slice_pattern is not None
            and len(data) < _MAX_PARAMETER_SET_BYTES
            and data.startswith((b"\0\0\1", b"\0\0\0\1"))
            and not slice_pattern.search(data)
        )

    def _match_messages(self, video_frames: list[av.VideoFrame]) -> list[DecodedPacket]:
        decoded_packets = []
        pending = self._pending_messages
        for video_frame in video_frames:
            index = video_frame.pts
            if index is None or index not in pending:
                continue
            if video_frame.key_frame or not self._context.has_b_frames:
                decoded_packets += self._expire_messages(index)
            # A publisher may stamp B-frame streams in transmission order. Frames leave the decoder
            # in capture order, so the earliest stamp of the packets so far is this frame's.
            earliest_index = min(
                (other_index for other_index in pending if other_index <= index),
                key=lambda other_index: get_stamp_nanoseconds(pending[other_index]),
            )
            pending[index], pending[earliest_index] = pending[earliest_index], pending[index]
            decoded_packets.append((pending.pop(index), video_frame))
        return decoded_packets

    def _expire_messages(self, end_index: int) -> list[DecodedPacket]:
        error = self._create_error("its reference frames are missing; waiting for a keyframe")
        indices = [index for index in self._pending_messages if index < end_index]
        return [(self._pending_messages.pop(index), error) for index in indices]

    def _create_error(self, reason: str) -> FrameDecodeError:
        return FrameDecodeError(f"cannot decode a packet of the {self.codec_name} stream: {reason}")
