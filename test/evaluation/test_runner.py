from hypothesis import given
from hypothesis import strategies as st

from marine_seg_ros import topics
from marine_seg_ros.evaluation.runner import schedule_sensor_messages
from marine_seg_ros.sources.frame_source import SensorMessage, SourceFrame

SENSOR_WAIT_S = 0.15


def make_frame(received, message_times, topic=topics.DEPTH):
    messages = [SensorMessage(topic, None, time) for time in message_times]
    return SourceFrame("", 1, None, sensor_messages=messages, received=received)


def get_scheduled_times(frames):
    schedule = schedule_sensor_messages(frames, SENSOR_WAIT_S)
    return [[message.received for message in messages] for _, messages in schedule]


@given(st.sets(st.integers(0, 99), min_size=1, max_size=20), st.sets(st.integers(0, 99)))
def test_schedule_sensor_messages_gives_each_frame_what_node_would_wait_for(frame_ticks, ticks):
    frame_times = [1 + tick / 32 for tick in sorted(frame_ticks)]
    times = [1 + tick / 32 for tick in sorted(ticks)]
    bounds = [0, *frame_times[:-1], 99]
    frames = [
        make_frame(received, [time for time in times if start < time <= end])
        for received, start, end in zip(frame_times, bounds, bounds[1:], strict=False)
    ]
    added_times = []
    for received, new_times in zip(frame_times, get_scheduled_times(frames), strict=True):
        added_times += new_times
        assert added_times == [time for time in times if time <= received + SENSOR_WAIT_S]


def test_schedule_sensor_messages_does_not_apply_command_early():
    frames = [make_frame(1.0, []), make_frame(1.1, [1.05], topics.TAKEN)]
    assert get_scheduled_times(frames) == [[], [1.05]]


def test_schedule_sensor_messages_continues_after_clock_jumps_back():
    frames = [make_frame(100.0, [99.9]), make_frame(50.0, [100.5, 49.9]), make_frame(51.0, [50.9])]
    assert get_scheduled_times(frames) == [[99.9], [100.5, 49.9], [50.9]]
