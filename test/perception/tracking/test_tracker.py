from dataclasses import replace

import numpy as np
import pytest
from helpers.tracking import CONFIG, IMAGE_SIZE, create_animal, track_ids, update_tracker
from hypothesis import given
from hypothesis import strategies as st

from marine_seg_ros.perception.tracking.tracker import Tracker


@pytest.fixture
def tracker():
    tracker = Tracker()
    assert (track_ids(tracker, 1.0), track_ids(tracker, 1.1)) == ([], ["1"])
    return tracker


def test_tracker_withholds_flickering_detection():
    tracker = Tracker()
    ids = [track_ids(tracker, index / 10, [(200, 200)] * (index % 2)) for index in range(8)]
    assert ids == [[]] * 8


def test_tracker_keeps_id_of_undetected_animal(tracker):
    assert track_ids(tracker, 1.2, []) == []
    assert track_ids(tracker, 2.9) == ["1"]


def test_tracker_measures_age_in_seconds(tracker):
    assert all(track_ids(tracker, 1.1 + step / 100, []) == [] for step in range(1, 100))
    assert track_ids(tracker, 2.2) == ["1"]
    for time in (3.5, 4.5):
        track_ids(tracker, time, [])
    assert (track_ids(tracker, 4.6), track_ids(tracker, 4.7)) == ([], ["2"])


@pytest.mark.parametrize(("time", "seabed"), [(0.5, 0), (9.0, 0), (1.2, 1)])
def test_tracker_publishes_new_id_at_once_after_time_jump_or_scene_change(tracker, time, seabed):
    assert track_ids(tracker, time, [(400, 300)], seabed=seabed) == ["2"]


def test_tracker_publishes_every_frame_of_slow_camera():
    tracker = Tracker()
    results = [
        update_tracker(tracker, 3.0 * index, [(100 + 50 * index, 200)], seabed=index)
        for index in range(5)
    ]
    assert [len(result.animals) for result in results[1:]] == [1] * 4


def test_tracker_publishes_still_animals_of_slow_camera():
    tracker = Tracker()
    assert [len(track_ids(tracker, 3.0 * index)) for index in range(4)] == [0, 1, 1, 1]


def test_tracker_is_inconclusive_on_first_frame_with_detections(tracker):
    assert not update_tracker(Tracker(), 0).is_conclusive
    assert update_tracker(Tracker(), 0, []).is_conclusive
    assert not update_tracker(tracker, 1.2, image_size=(641, 480)).is_conclusive
    assert track_ids(tracker, 1.3, image_size=(641, 480)) == ["2"]


def test_tracker_is_inconclusive_until_min_hits():
    tracker, config = Tracker(), replace(CONFIG, min_hits=4)
    results = [update_tracker(tracker, index / 10, config=config) for index in range(4)]
    assert [result.is_conclusive for result in results] == [False, False, False, True]


def test_tracker_keeps_ids_through_full_occlusion(tracker):
    for time in (1.2, 1.3, 1.4):
        track_ids(tracker, time, [], seabed=1)
    assert track_ids(tracker, 1.5) == ["1"]


def test_tracker_outvotes_single_misclassification(tracker):
    [(track_id, animal)] = update_tracker(tracker, 1.2, class_id=3).animals
    assert (track_id, animal.class_id) == ("1", 1)


def test_tracker_gives_new_id_when_class_changes(tracker):
    for index in range(100):
        update_tracker(tracker, 1.2 + index / 100)
    for index in range(3):
        result = update_tracker(tracker, 2.2 + index / 10, class_id=3)
    assert [(track_id, animal.class_id) for track_id, animal in result.animals] == [("2", 3)]


def test_tracker_never_reuses_id_for_other_class_after_absence(tracker):
    for index in range(8):
        update_tracker(tracker, 1.2 + index / 10, [])
    assert [track_ids(tracker, time, class_id=3) for time in (2.0, 2.1)] == [[], ["2"]]


@given(st.lists(st.integers(-15, 15), min_size=2, max_size=6))
def test_tracker_follows_pans_larger_than_animal_spacing(pans):
    tracker, row = Tracker(), [(x, 200) for x in (240, 280, 320, 360)]
    for time in (0, 0.05):
        track_ids(tracker, time, row)
    for step, pan in enumerate(pans, 1):
        assert track_ids(tracker, step / 10, row, pan) == ["1", "2", "3", "4"]


@pytest.mark.parametrize(("noise_sigma", "animal_count"), [(0.5, 1), (20, 3)])
def test_tracker_keeps_ids_of_still_animals_without_stable_texture(noise_sigma, animal_count):
    tracker, rng = Tracker(), np.random.default_rng(0)
    animals = [create_animal((100 + 100 * index, 200)) for index in range(animal_count)]
    for index in range(10):
        gray = rng.normal(100, noise_sigma, (90, 120)).clip(0, 255).astype(np.uint8)
        result = tracker.track_animals(animals, gray, gray, IMAGE_SIZE, index / 10, CONFIG)
    assert [track_id for track_id, _ in result.animals] == ["1", "2", "3"][:animal_count]
