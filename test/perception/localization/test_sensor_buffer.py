import threading
import time

import pytest
from helpers.sensors import (
    IMAGE_FRAME,
    create_sensor_buffer,
    make_altitude_input,
    make_depth_input,
    make_tf_input,
)

from marine_seg_ros import topics
from marine_seg_ros.utils.timestamps import is_message_due


@pytest.mark.parametrize(
    ("recent_times", "expected"),
    [
        ([], False),
        ([9.7], True),
        ([9.8, 9.9], True),
        ([9.6, 9.7, 9.9], True),  # one was lost
        ([9.33, 9.67], True),
        ([8.6, 9.1, 9.3], True),  # an irregular stream
        ([9.9, 10.0], False),  # it has arrived
        ([9.7, 9.9], False),  # the next is for a later image
        ([9.4, 9.5], False),  # the stream has stopped, or lags too much
    ],
)
def test_is_message_due_only_for_live_stream(recent_times, expected):
    assert is_message_due(recent_times, 10.0, 0.15) == expected


@pytest.mark.parametrize(
    "make_input",
    [
        lambda stamp: make_depth_input(1, time=stamp),
        lambda stamp: make_altitude_input(1.0, time=stamp),
        lambda stamp: make_tf_input("odom", IMAGE_FRAME, time=stamp),
    ],
)
def test_wait_for_inputs_returns_when_late_message_arrives(make_input):
    sensors, arrived = create_sensor_buffer(make_input(9.8), make_input(9.9)), threading.Event()

    def add_late_message():
        arrived.set()
        sensors.add_message(*make_input(10.0), 10.0)

    threading.Timer(0.1, add_late_message).start()
    start_time = time.monotonic()
    sensors.wait_for_inputs(IMAGE_FRAME, 10.0, 0.15, timeout=60)
    assert arrived.is_set() and time.monotonic() - start_time < 30


def test_get_nearest_message_selects_by_stamp():
    inputs = [make_depth_input(1, time=stamp) for stamp in (9.9, 10.0, 10.1)]
    assert create_sensor_buffer(*inputs).get_nearest_message(topics.DEPTH, 10.02) is inputs[1][1]
