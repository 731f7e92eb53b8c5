import pytest
from helpers.tracking import THUMBNAIL_SCALE, track_ids, update_tracker

from marine_seg_ros.perception.tracking.tracker import Tracker

SMUDGE = [(420, 120)]


@pytest.mark.parametrize("speed", [1, 3, 14])
def test_port_artifact_is_never_published_under_moving_camera(speed):
    tracker = Tracker()
    ids = [
        track_ids(tracker, index / 10, [(600, 300)], speed * index, port_positions=SMUDGE)
        for index in range(8)
    ]
    assert ids == [[]] + [["1"]] * 7


def test_port_artifact_stays_withheld_when_camera_stops():
    tracker = Tracker()
    results = [
        update_tracker(tracker, index / 10, [], min(index, 10), port_positions=SMUDGE)
        for index in range(150)
    ]
    assert not any(result.animals for result in results)
    assert results[-1].is_conclusive


def test_port_artifact_is_withdrawn_when_camera_starts_to_move():
    tracker = Tracker()
    for index in range(12):
        ids = track_ids(tracker, index / 10, [], max(index - 5, 0), port_positions=SMUDGE)
    assert ids == []


def test_port_artifact_is_withheld_across_scene_changes():
    tracker = Tracker()
    for index in range(5):
        assert track_ids(tracker, 3.0 * index, [], seabed=index, port_positions=SMUDGE) == []


def test_animal_under_still_camera_is_published():
    tracker = Tracker()
    assert [track_ids(tracker, index / 10) for index in range(200)][1:] == [["1"]] * 199


def test_animal_is_published_while_it_passes_artifact_position():
    tracker = Tracker()
    for index in range(10):
        track_ids(tracker, index / 10, [], index, port_positions=SMUDGE)
    ids = [track_ids(tracker, pan / 10, [(570, 120)], pan) for pan in range(10, 40)]
    assert ids[1:] == [["1"]] * 29


def test_port_artifact_does_not_inherit_id_of_passing_animal():
    tracker, published_x = Tracker(), []
    for index in range(16):
        x = 640 - 3 * index * THUMBNAIL_SCALE
        positions = [(640, 120)] if 0 < index < 13 else []
        result = update_tracker(tracker, index / 10, positions, 3 * index, port_positions=SMUDGE)
        published_x += [(x, animal.centroid[0]) for _, animal in result.animals]
    assert published_x and all(abs(x - actual_x) < 25 for x, actual_x in published_x[:-1])
    assert result.animals == []
