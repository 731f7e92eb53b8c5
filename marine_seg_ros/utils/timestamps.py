"""Message timestamps."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

NANOSECONDS_PER_SECOND = 10**9
MAX_PERIOD_S = 1.0  # of a stream that is worth waiting for


def get_stamp_seconds(message: Any) -> float:
    return message.header.stamp.sec + message.header.stamp.nanosec / 1e9


def get_message_time(message: Any, received: float) -> float:
    """Return the stamp in seconds, or `received` if the driver leaves stamps at zero."""
    return get_stamp_seconds(message) or received


def get_stamp_nanoseconds(message: Any) -> int:
    stamp = message.header.stamp
    return int(stamp.sec) * NANOSECONDS_PER_SECOND + int(stamp.nanosec)


def list_intervals(times: Sequence[float]) -> list[float]:
    """Return the positive differences between consecutive `times`."""
    return [later - earlier for earlier, later in pairwise(times) if later > earlier]


def is_message_due(recent_times: Sequence[float], time: float, max_wait: float) -> bool:
    """Return whether a stream is live, and has yet to deliver a message stamped up to `time`.

    A stream that lags by more than `max_wait` seconds is not due: waiting for it would only delay
    every frame.
    """
    if not recent_times:
        return False
    age = time - recent_times[-1]
    if not (intervals := list_intervals(recent_times)):
        return 0 < age <= MAX_PERIOD_S
    max_period = min(max(intervals), MAX_PERIOD_S)
    return 0.8 * min(intervals) < age <= 1.5 * max_period + max_wait
