"""Running a frame source through the pipeline, while another thread reads and decodes."""

import math
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, replace
from time import perf_counter

from marine_seg_ros import topics
from marine_seg_ros.errors import FrameDecodeError, UserError
from marine_seg_ros.perception.decoding import Frame
from marine_seg_ros.perception.resizing import Size
from marine_seg_ros.perception.result import Result
from marine_seg_ros.pipeline import Pipeline
from marine_seg_ros.sources.frame_source import FrameSource, SensorMessage, SourceFrame
from marine_seg_ros.utils.background import iter_in_background
from marine_seg_ros.utils.progress import show_progress

DECODED_QUEUE_SIZE = 3
MAX_LOOKAHEAD_FRAMES = 32
CLOCK_JUMP_S = 10.0  # a message this much later than the image after it is from before a jump
MAX_REORDERING_S = 1.0  # a video decoder returns frames out of their log order
_COMMAND_TOPICS = (topics.SELECT, topics.TAKEN)  # these must not act on an earlier frame


class NoFramesError(UserError):
    """No frame of the source can be decoded, so what was written for it has no value."""


@dataclass(frozen=True)
class ProcessedFrame:
    index: int
    source_frame: SourceFrame
    frame: Frame | None  # None if decoding failed
    result: Result


@dataclass(frozen=True)
class _DecodedFrame:
    source_frame: SourceFrame
    sensor_messages: list[SensorMessage]  # to add before this frame is processed
    frame: Frame | FrameDecodeError
    decode_ms: float


def process_source(
    source: FrameSource,
    pipeline: Pipeline,
    image_rate: float | None = None,
) -> Iterator[ProcessedFrame]:
    """Yield each frame with its result. Raises NoFramesError if no frame can be decoded.

    Args:
        image_rate: Frames per second that make frames without stamps a sequence. If None, they
            are independent.
    """
    failure, decoded_count = f"{source.name} has no frames", 0
    pipeline.sensors.image_topic = source.topics.get(topics.IMAGE, "")
    decoded_frames = iter_in_background(
        _decode_frames(source, pipeline.input_size, pipeline.settings.sensor_wait),
        DECODED_QUEUE_SIZE,
    )
    for index, decoded in enumerate(show_progress(decoded_frames, source.frame_count)):
        source_frame, frame = decoded.source_frame, decoded.frame
        for message in decoded.sensor_messages:
            pipeline.sensors.add_message(message.topic, message.message, message.received)
        if isinstance(frame, FrameDecodeError):
            failure = f"no frame of {source.name} can be decoded ({source_frame.name}: {frame})"
            yield ProcessedFrame(index, source_frame, None, Result(blind=f"undecodable: {frame}"))
            continue
        decoded_count += 1
        seconds = source_frame.seconds
        if seconds is None and image_rate:
            seconds = index / image_rate
        result = pipeline.process(frame, seconds, frame_id=source_frame.frame_id)
        durations_ms = {"decode": decoded.decode_ms, **result.stage_durations_ms}
        yield ProcessedFrame(
            index, source_frame, frame, replace(result, stage_durations_ms=durations_ms)
        )
    if not decoded_count:
        raise NoFramesError(failure)


def _decode_frames(
    source: FrameSource, min_decode_size: Size, sensor_wait_s: float
) -> Generator[_DecodedFrame, None, None]:
    for source_frame, messages in schedule_sensor_messages(source.iter_frames(), sensor_wait_s):
        start = perf_counter()
        frame: Frame | FrameDecodeError
        try:
            frame = source_frame.decode(min_decode_size)
        except FrameDecodeError as error:
            frame = error
        yield _DecodedFrame(source_frame, messages, frame, 1000 * (perf_counter() - start))


def schedule_sensor_messages(
    frames: Iterable[SourceFrame], sensor_wait_s: float
) -> Iterator[tuple[SourceFrame, list[SensorMessage]]]:
    """Pair each frame with the new messages logged up to `sensor_wait_s` after it.

    The node waits that long for the depth and transforms of an image.
    """
    # Each frame that was read ahead, with those of its messages that are not yet scheduled.
    lookahead: deque[tuple[SourceFrame, list[SensorMessage]]] = deque()

    def compute_delay(frame: SourceFrame, received: float | None) -> float:
        return (
            -math.inf if frame.received is None or received is None else received - frame.received
        )

    def pop_frame() -> tuple[SourceFrame, list[SensorMessage]]:
        frame, due_messages = lookahead[0][0], []
        for owner, messages in lookahead:
            if owner is not frame and compute_delay(frame, owner.received) < -MAX_REORDERING_S:
                break  # the clock has jumped back
            remaining_messages = []
            for message in messages:
                delay_s = compute_delay(frame, message.received)
                is_due = delay_s <= (0 if message.topic in _COMMAND_TOPICS else sensor_wait_s)
                if is_due or (owner is frame and delay_s > CLOCK_JUMP_S):
                    due_messages.append(message)
                else:
                    remaining_messages.append(message)
            messages[:] = remaining_messages
        _, deferred_messages = lookahead.popleft()
        if lookahead:
            lookahead[0][1][:0] = deferred_messages
        return frame, due_messages

    for frame in frames:
        lookahead.append((frame, list(frame.sensor_messages)))
        while lookahead and (
            not -MAX_REORDERING_S <= compute_delay(lookahead[0][0], frame.received) <= sensor_wait_s
            or len(lookahead) > MAX_LOOKAHEAD_FRAMES
        ):
            yield pop_frame()
    while lookahead:
        yield pop_frame()
