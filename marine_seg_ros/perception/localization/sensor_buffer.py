"""The recent messages of the optional inputs, from the node or from a bag."""

import math
import threading
from collections import deque
from typing import Any

from marine_seg_ros import topics
from marine_seg_ros.errors import UserError
from marine_seg_ros.perception.localization.transform_buffer import TransformBuffer
from marine_seg_ros.utils.timestamps import get_message_time, is_message_due

# The number of messages to keep, from which the one nearest to an image's stamp is selected.
HISTORY_LENGTHS = {
    topics.CAMERA_INFO: 1,
    topics.DEPTH: 12,
    topics.DISPARITY: 12,
    topics.IGNORE_MASK: 12,
    topics.ALTITUDE: 128,
    topics.IMU: 256,
}
# The topics that an image waits for, and the age in seconds up to which it does not.
SYNCHRONIZED_TOPICS = {
    **dict.fromkeys((topics.DEPTH, topics.DISPARITY, topics.IGNORE_MASK), 0.001),
    **dict.fromkeys((topics.ALTITUDE, topics.IMU), 0.025),
}
STAMP_TOLERANCE_S = 0.001  # stamps this close are equal
RECENT_STAMP_COUNT = 6  # from which a stream's period is estimated
MAX_COMMAND_COUNT = 1000


class SensorBuffer:
    """One thread may call `add_message` while another reads."""

    def __init__(self) -> None:
        self.image_topic = ""  # its name tells whether the images are rectified
        self.transforms = TransformBuffer()
        self._histories: dict[str, deque[tuple[float, Any]]] = {
            topic: deque(maxlen=length) for topic, length in HISTORY_LENGTHS.items()
        }
        self._commands: deque[tuple[str, str]] = deque(maxlen=MAX_COMMAND_COUNT)
        self._message_added = threading.Condition()

    def add_message(self, topic: str, message: Any, received: float) -> None:
        """Store a message of one of `topics.INPUT_TYPES`. `received` replaces a zero stamp."""
        if topic in (topics.TF, topics.TF_STATIC):
            self.transforms.add_tf_message(message, received, topic == topics.TF_STATIC)
        elif topic == topics.ODOMETRY:
            self.transforms.add_odometry_message(message, received)
        elif topic in (topics.SELECT, topics.TAKEN):
            self._commands.append((topic, message.data.strip()))
        else:
            self._histories[topic].append((get_message_time(message, received), message))
        with self._message_added:
            self._message_added.notify()

    def take_commands(self) -> list[tuple[str, str]]:
        """Remove and return the topic and id of each `targets/select` and `targets/taken`."""
        return [self._commands.popleft() for _ in range(len(self._commands))]

    def has_messages(self, topic: str) -> bool:
        return bool(self._histories[topic])

    def list_messages(self, topic: str) -> list[tuple[float, Any]]:
        """Return the stamp and message of each stored message, in order of arrival."""
        return list(self._histories[topic].copy())

    def get_nearest_message(self, topic: str, time: float) -> Any:
        """Return the message stamped nearest to `time`, or None if none has arrived."""
        return self.get_fresh_message(topic, time, math.inf)[1] if self._histories[topic] else None

    def get_fresh_message(self, topic: str, time: float, timeout: float) -> tuple[float, Any]:
        """Return the stamp and message nearest to `time`, on a topic that has messages.

        Raises:
            UserError: The stamp is more than `timeout` seconds from `time`.
        """
        candidates = []
        for entry in reversed(self._histories[topic].copy()):
            candidates.append(entry)
            if entry[0] <= time:  # earlier arrivals are older still
                break
        stamp, message = min(candidates, key=lambda entry: abs(entry[0] - time))
        if abs(stamp - time) > timeout:
            raise UserError(f"{topic} is stale: its stamp is over {timeout:g} s from the image's")
        return time if abs(stamp - time) < STAMP_TOLERANCE_S else stamp, message

    def wait_for_inputs(self, frame_id: str, time: float, max_wait: float, timeout: float) -> None:
        """Wait up to `timeout` seconds for the messages that live streams owe the image at `time`.

        A stream that lags the image by more than `max_wait` seconds is not waited for.
        """

        def is_complete() -> bool:
            for topic, tolerance in SYNCHRONIZED_TOPICS.items():
                times = [stamp for stamp, _ in self.list_messages(topic)[-RECENT_STAMP_COUNT:]]
                if is_message_due(times, time, max_wait) and time - times[-1] > tolerance:
                    return False
            return not self.transforms.is_transform_due(frame_id, time, max_wait)

        with self._message_added:
            self._message_added.wait_for(is_complete, timeout)
