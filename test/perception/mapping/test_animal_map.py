from dataclasses import replace

import numpy as np
import pytest
from helpers.simulation import SimulatedAnimal, Simulation, create_yaw_transform

from marine_seg_ros.class_names import MARINE_CLASSES

ANIMALS = [
    SimulatedAnimal(0.0, 0.1, heading=0.5),
    SimulatedAnimal(0.12, -0.15),
    SimulatedAnimal(0.2, 0.18, 0.07, 0.07, class_id=2),
    SimulatedAnimal(0.33, 0.02, heading=2.0),
    SimulatedAnimal(0.5, -0.1, 0.07, 0.07, class_id=2),
]
START, END = (-0.8, 0.0), (2.2, 0.0)  # no track survives the turn at END


def get_positions(simulation, drift_corrected=False):
    entries = simulation.harvester.get_map_entries(drift_corrected)
    return np.array([entry.position for entry in entries])


def get_ids(simulation):
    return {entry.id for entry in simulation.harvester.get_map_entries()}


def assert_map_equals(positions, expected_positions, tolerance):
    distances = np.linalg.norm(positions[:, None] - expected_positions, axis=2)
    assert len(positions) == len(expected_positions)
    assert distances.min(axis=0).max() < tolerance


@pytest.fixture
def simulation():
    simulation = Simulation(ANIMALS)
    simulation.fly_line(START, END)
    return simulation


def test_map_holds_position_size_and_heading(simulation):
    entries = simulation.harvester.get_map_entries()
    assert len(entries) == len(ANIMALS)
    for entry, animal in zip(entries, ANIMALS, strict=True):
        assert entry.class_id == animal.class_id
        assert entry.position == pytest.approx(animal.position, abs=0.003)
        assert entry.size[:2] == pytest.approx((animal.length, animal.width), abs=0.012)
    _, _, z, w = entries[0].orientation
    assert 2 * np.arctan2(z, w) % np.pi == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("has_altimeter", [True, False])
def test_map_returns_old_id_from_first_frame_of_revisit(has_altimeter):
    simulation = Simulation(ANIMALS)
    simulation.has_altimeter = has_altimeter
    simulation.fly_line(START, END)
    ids = get_ids(simulation)
    results = simulation.fly_line(END, START)
    assert len(ids) == len(ANIMALS)
    assert {target.id for result in results for target in result.targets} == ids
    assert get_ids(simulation) == ids


def test_map_follows_odometry_drift():
    simulation = Simulation(ANIMALS, odometry_drift=0.03)
    simulation.fly_line(START, END)
    ids = get_ids(simulation)
    for step, x in enumerate(np.arange(2.2, -0.8, -0.05)):
        simulation.odometry_error = create_yaw_transform(0, (0, min(step * 0.005, 0.09), 0))
        simulation.process_frame(x)
    expected = np.array([animal.position for animal in ANIMALS])
    assert get_ids(simulation) == ids
    assert_map_equals(get_positions(simulation), simulation.odometry_error.apply(expected), 0.01)


@pytest.mark.parametrize("jump_x", [0.1, 1.6], ids=["animals in view", "none in view"])
@pytest.mark.parametrize(("yaw", "shift"), [(0, (0.2, 0, 0)), (90, (500, -300, 2))])
def test_map_survives_pose_jump(jump_x, yaw, shift):
    simulation = Simulation(ANIMALS)
    simulation.fly_line(START, (jump_x, 0))
    simulation.odometry_error = create_yaw_transform(yaw, shift)
    simulation.fly_line((jump_x, 0), END)
    simulation.fly_line(END, START)
    expected = np.array([animal.position for animal in ANIMALS])
    assert_map_equals(get_positions(simulation, True), expected, 0.01)
    assert_map_equals(get_positions(simulation), simulation.odometry_error.apply(expected), 0.01)


def test_map_survives_jump_during_pose_outage():
    simulation = Simulation(ANIMALS)
    simulation.fly_line(START, (0.2, 0))
    ids = get_ids(simulation)
    simulation.has_pose = False
    assert {target.id for target in simulation.hover(15, x=0.2).targets} == ids
    simulation.has_pose, simulation.odometry_error = True, create_yaw_transform(0, (2, 1, 0))
    simulation.hover(10, x=0.2)
    expected = simulation.odometry_error.apply(np.array([animal.position for animal in ANIMALS]))
    assert get_ids(simulation) == ids
    assert_map_equals(get_positions(simulation), expected, 0.02)


def test_map_relocalizes_from_group_of_animals(simulation):
    ids = get_ids(simulation)
    simulation.odometry_error = create_yaw_transform(0, (0.3, 0.25, 0))
    simulation.process_frame(*END, interval=3.0)
    simulation.fly_line(END, START)
    assert get_ids(simulation) == ids


def test_map_needs_more_observations_of_weak_detection():
    simulation = Simulation(ANIMALS[:1])
    simulation.score = 0.55
    assert simulation.hover(8).targets and not get_ids(simulation)
    simulation.hover(26)
    assert get_ids(simulation) == {"1"}


def test_map_corrects_drift_between_revisits():
    animals = [SimulatedAnimal(x, y) for x, y in ((0, 0), (0.2, 0.2), (2, 0), (2.2, 0.2), (3.6, 0))]
    simulation = Simulation(animals, odometry_drift=0.02)
    for step, x in enumerate(np.r_[-0.6:3.9:0.06, 3.9:-0.6:-0.06]):
        simulation.odometry_error = create_yaw_transform(0, (0, 0.0008 * step, 0))
        simulation.process_frame(x)
    assert_map_equals(get_positions(simulation, True), [a.position for a in animals], 0.015)


def test_map_keeps_touching_animals_apart():
    simulation = Simulation([SimulatedAnimal(0, y, 0.12, 0.035) for y in (0, 0.04)])
    for start, end in ((START, END), (END, START)):
        simulation.fly_line(start, end)
    assert get_positions(simulation)[:, 1].round(2).tolist() in ([0, 0.04], [0.04, 0])


def test_map_follows_animal_that_moves():
    simulation = Simulation(ANIMALS[:1])
    simulation.hover()
    ids = get_ids(simulation)
    for x in np.linspace(0, 0.2, 20):
        simulation.animals = [replace(ANIMALS[0], x=x)]
        simulation.process_frame()
    simulation.hover(20)
    assert get_ids(simulation) == ids
    assert get_positions(simulation)[0, 0] == pytest.approx(0.2, abs=0.03)


def test_map_drops_entry_absent_from_clear_view(simulation):
    del simulation.animals[3]
    simulation.fly_line(END, START, speed=0.4)
    assert_map_equals(get_positions(simulation), [a.position for a in simulation.animals], 0.01)


@pytest.mark.parametrize("cause", ["out of view", "too far", "masked"])
def test_map_keeps_entry_that_is_not_in_clear_view(cause):
    simulation = Simulation(ANIMALS[:1])
    simulation.hover()
    simulation.animals = []
    if cause == "masked":
        simulation.ignore_mask = np.zeros((240, 320), np.uint8)
        simulation.ignore_mask[60:120, 130:200] = 1
    for step in range(50):
        offset = min(step, 10) * 0.08
        simulation.process_frame(
            offset * (cause == "out of view"), altitude=0.8 + offset * (cause == "too far")
        )
    assert len(get_ids(simulation)) == 1


def test_map_forgets_taken_animal_that_is_still_tracked():
    simulation = Simulation(ANIMALS[:2])
    taken_id, other_id = (target.id for target in simulation.hover().targets)
    simulation.harvester.mark_taken(taken_id)
    result = simulation.hover(10)
    assert get_ids(simulation) == {other_id} == {target.id for target in result.graspable}


def test_map_is_cleared_by_new_fixed_frame(simulation):
    simulation.settings, simulation.has_pose = (
        replace(simulation.settings, fixed_frame="map"),
        False,
    )
    simulation.process_frame(*END)
    assert not simulation.harvester.get_map_entries() and not simulation.harvester.has_fixed_frame


def test_map_is_cleared_only_by_other_classes(simulation):
    simulation.harvester.set_classes(MARINE_CLASSES)
    assert get_ids(simulation)
    simulation.harvester.set_classes(("background", "scallop"))
    assert not get_ids(simulation)


def test_map_keeps_precision_in_utm_coordinates():
    simulation = Simulation(ANIMALS)
    simulation.has_altimeter = False
    simulation.odometry_error = create_yaw_transform(30, (5e5, 4e6, -20))
    simulation.fly_line(START, END)
    expected = simulation.odometry_error.apply(np.array([animal.position for animal in ANIMALS]))
    assert_map_equals(get_positions(simulation), expected, 0.005)
