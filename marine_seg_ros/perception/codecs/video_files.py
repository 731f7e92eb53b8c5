"""Decoding of video files, with their own timestamps."""

import heapq
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import av

from marine_seg_ros.errors import UserError
from marine_seg_ros.perception.codecs.raw_images import MAX_PIXEL_COUNT

TimedFrame = tuple[int | None, av.VideoFrame | None]  # pts, and None for a corrupt packet

_DEFAULT_FRAME_RATE = 30
_MAX_DURATION_SHORTFALL_S = 1.0  # an audio track may outlast the video
# These demuxers accept text files: as ANSI art, or as playlists that name other files or URLs.
_TEXT_FORMATS = {"tty", "hls", "dash", "concat", "sdp"}
# PyAV 17, the last release for Python 3.10, raises on metadata that is not UTF-8 by default.
_METADATA_OPTIONS: dict[str, Any] = (
    {"metadata_errors": "replace"} if int(av.__version__.partition(".")[0]) <= 17 else {}
)


class VideoFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.truncation: str | None = None  # why `iter_frames` ended early, if it did
        error_message = f"{path} is not a readable image, video or bag"
        try:
            with self._open_stream() as (container, stream):
                self._time_base = stream.time_base
                self._frame_interval_s = 1 / float(stream.guessed_rate or _DEFAULT_FRAME_RATE)
                self._duration_s = (container.duration or 0) / av.time_base
                self.frame_count: int | None = stream.frames or None
                if container.format.name in _TEXT_FORMATS or stream.codec_context is None:
                    raise UserError(error_message)
                # AVI stores no pts: the demuxer numbers the packets in transmission order.
                is_avi = container.format.name == "avi"
                self._has_unordered_pts = is_avi and stream.codec_context.has_b_frames
        except IndexError:
            raise UserError(f"{error_message}: it has no video stream") from None
        except av.FFmpegError as error:
            raise UserError(f"{error_message}: {error.strerror}") from error

    def iter_frames(self) -> Iterator[tuple[float, av.VideoFrame | None]]:
        """Yield strictly increasing seconds from 0, each with its frame, or None if corrupt."""
        self.truncation = None
        seconds, offset_s = -self._frame_interval_s, None
        for pts, video_frame in self._decode_frames():
            if pts is None:
                seconds += self._frame_interval_s
            else:
                pts_s = float(pts * self._time_base)
                # Joined recordings restart their timestamps; keep the intervals that follow.
                if offset_s is None or pts_s + offset_s < seconds - 1:
                    offset_s = seconds + self._frame_interval_s - pts_s
                is_increasing = pts_s + offset_s > seconds
                seconds = pts_s + offset_s if is_increasing else seconds + self._frame_interval_s
            yield seconds, video_frame

    @contextmanager
    def _open_stream(self) -> Iterator[tuple[Any, Any]]:
        options = {"protocol_whitelist": "file"}
        path = str(self._path.absolute())
        with av.open(path, container_options=options, **_METADATA_OPTIONS) as container:
            yield container, container.streams.best("video") or container.streams.video[0]

    def _decode_frames(self) -> Iterator[TimedFrame]:
        pending_pts: list[int] = []  # a heap, of the packets that have given no frame yet
        last_pts, error_count = None, 0
        for video_frame in self._decode_packets(pending_pts):
            if video_frame is None:
                error_count += 1
                continue
            if self._has_unordered_pts and pending_pts:
                video_frame.pts = pending_pts[0]
            while video_frame.pts is not None and pending_pts and pending_pts[0] <= video_frame.pts:
                pts = heapq.heappop(pending_pts)
                # Packets before the first keyframe, and second fields, are not lost frames.
                if pts < video_frame.pts and error_count:
                    error_count -= 1
                    if last_pts is not None:
                        yield pts, None
            last_pts = video_frame.pts
            yield last_pts, video_frame
        if pending_pts and last_pts is not None:
            yield from self._decode_last_frames(last_pts, sorted(pending_pts))

    def _decode_last_frames(self, last_pts: int, missing_pts: list[int]) -> Iterator[TimedFrame]:
        """With frame threading, an error during the final flush discards good frames too."""
        missing_pts = [pts for pts in missing_pts if pts > last_pts]
        recovered_frames = {}
        with suppress(av.FFmpegError):
            recovered_frames = {
                video_frame.pts: video_frame
                for video_frame in self._decode_packets([], seek_pts=last_pts)
                if video_frame is not None and video_frame.pts in missing_pts
            }
        return ((pts, recovered_frames.get(pts)) for pts in missing_pts)

    def _decode_packets(
        self, pending_pts: list[int], seek_pts: int | None = None
    ) -> Iterator[av.VideoFrame | None]:
        """Yield frames in display order, and None for each error. Pushes to `pending_pts`."""
        with self._open_stream() as (container, stream):
            context = stream.codec_context
            context.options = {"max_pixels": str(MAX_PIXEL_COUNT)}
            if seek_pts is None:
                context.thread_type = "AUTO"
            else:
                container.seek(seek_pts, stream=stream)
            for packet in self._demux_packets(container, stream, seek_pts is None):
                if packet is not None and packet.pts is not None and not packet.is_discard:
                    heapq.heappush(pending_pts, packet.pts)
                try:
                    yield from context.decode(packet)
                except av.FFmpegError:
                    yield None

    def _demux_packets(
        self, container: Any, stream: Any, detect_truncation: bool
    ) -> Iterator[av.Packet | None]:
        """Yield the packets, then None, which flushes the decoder."""
        packet_count, end_pts = 0, 0
        try:
            for packet in container.demux(stream):
                if packet.size:
                    packet_count += 1
                    end_pts = max(end_pts, (packet.pts or packet.dts or 0) + (packet.duration or 0))
                    yield packet
        except av.FFmpegError as error:
            self.truncation = f"the rest of the file is corrupt ({error.strerror})"
        yield None
        if detect_truncation and self.truncation is None:
            read_duration_s = float((end_pts - (stream.start_time or 0)) * self._time_base)
            shortfall_s = self._duration_s - read_duration_s
            if self.frame_count:
                if packet_count < self.frame_count - 1 and shortfall_s > self._frame_interval_s:
                    self.truncation = f"its header lists {self.frame_count} frames"
            elif end_pts and shortfall_s > _MAX_DURATION_SHORTFALL_S:
                self.truncation = f"its header lists {self._duration_s:.1f} s"
