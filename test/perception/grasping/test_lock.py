import math
from dataclasses import replace

import numpy as np
import pytest
from helpers.simulation import SimulatedAnimal, Simulation
from scipy.spatial.transform import Rotation

ANIMAL = SimulatedAnimal(0, 0, 0.22, 0.05, 0.3)
NEIGHBOUR = SimulatedAnimal(-0.015, 0.052, 0.22, 0.05, 0.3)


def start_lock(animals=(ANIMAL,), has_pose=True, **settings):
    simulation = Simulation(animals, **settings)
    simulation.has_pose = has_pose
    simulation.harvester.select_animal(simulation.hover().targets[0].id)
    [target] = simulation.process_frame().selected
    return simulation, target


def convert_to_world(simulation, target):
    closing_axis = Rotation.from_quat(target.pose.orientation).apply((0, 1, 0))
    x, y, _ = simulation.pose.rotation @ closing_axis
    return simulation.pose.apply(target.pose.position), math.degrees(math.atan2(y, x))


def create_mask(rows, columns):
    mask = np.zeros((240, 320), np.uint8)
    mask[rows, columns] = 1
    return mask


@pytest.mark.parametrize("has_pose", [True, False])
@pytest.mark.parametrize("lost_input", [None, "has_altimeter", "has_detections"])
def test_lock_holds_spot_while_body_is_cut_and_behind_jaws(has_pose, lost_input):
    simulation, first = start_lock(has_pose=has_pose)
    expected_position, expected_heading = convert_to_world(simulation, first)
    simulation.ignore_mask = create_mask(slice(110, None), np.r_[90:115, 205:230])
    for progress in np.linspace(0, 1, 50):
        if lost_input and progress > 0.6:
            setattr(simulation, lost_input, False)
        altitude = 0.8 * (0.15 / 0.8) ** progress
        result = simulation.process_frame(0.04 * progress, 0, altitude, 120 * progress)
        [target] = result.selected
        position, heading = convert_to_world(simulation, target)
        assert position == pytest.approx(expected_position, abs=0.008)
        assert heading == pytest.approx(expected_heading, abs=5)
        assert target.id == first.id and (target.body.size == first.body.size).all()


def test_lock_holds_spot_and_body_at_high_frame_rate():
    simulation, first = start_lock()
    expected_position = convert_to_world(simulation, first)[0]
    for step in range(45):
        result = simulation.process_frame(
            0.002 * step, 0, 0.8 - 0.012 * step, step, interval=1 / 30
        )
        [target] = result.selected
        assert convert_to_world(simulation, target)[0] == pytest.approx(
            expected_position, abs=0.005
        )
    assert simulation.pose.apply(target.body.center) == pytest.approx(ANIMAL.position, abs=0.005)
    x, y, _ = simulation.pose.rotation @ target.body.axes[:, 0]
    assert math.atan(y / x) == pytest.approx(ANIMAL.heading, abs=0.1)


def test_lock_covariance_grows_while_hidden_and_recovers():
    simulation, first = start_lock()
    simulation.ignore_mask = create_mask(slice(70, 170), slice(100, 220))
    targets = [simulation.process_frame(0.003 * step).selected[0] for step in range(10)]
    assert (np.diff([target.pose.covariance[0, 0] for target in targets]) > 0).all()
    assert convert_to_world(simulation, targets[-1])[0] == pytest.approx((0, 0, 0), abs=0.01)
    simulation.ignore_mask = None
    [target] = simulation.hover(30, x=0.03).selected
    assert target.pose.covariance[0, 0] == pytest.approx(first.pose.covariance[0, 0], rel=0.2)


def test_lock_recovers_after_scene_is_hidden_without_camera_pose():
    simulation, first = start_lock(has_pose=False)
    expected_position = convert_to_world(simulation, first)[0]
    simulation.ignore_mask = create_mask(slice(8, None), slice(None))
    simulation.hover(3)
    simulation.ignore_mask = None
    [target] = simulation.hover(2, x=0.1).selected
    assert convert_to_world(simulation, target)[0] == pytest.approx(expected_position, abs=0.005)


def test_lock_times_out_and_never_jumps_to_neighbour():
    simulation, first = start_lock([ANIMAL, NEIGHBOUR], selection_timeout=1.0)
    expected_position = convert_to_world(simulation, first)[0]
    simulation.animals = [NEIGHBOUR]
    results = [simulation.process_frame() for _ in range(15)]
    assert results[7].selected and not results[12].selected
    for target in (target for result in results for target in result.selected):
        assert convert_to_world(simulation, target)[0] == pytest.approx(expected_position, abs=0.01)
    simulation.animals = [ANIMAL, NEIGHBOUR]
    assert not simulation.hover().selected


def test_lock_follows_crawling_animal():
    simulation, _ = start_lock()
    for y in np.linspace(0, 0.08, 40):
        simulation.animals = [replace(ANIMAL, y=y)]
        [target] = simulation.process_frame().selected
    assert convert_to_world(simulation, target)[0] == pytest.approx((0, 0.08, 0), abs=0.012)


def test_lock_waits_for_animal_selected_from_map():
    simulation = Simulation([ANIMAL])
    simulation.fly_line((0, 0), (2, 0))
    [entry] = simulation.harvester.get_map_entries()
    simulation.harvester.select_animal(entry.id)
    results = simulation.fly_line((2, 0), (0, 0))
    assert not results[20].selected and results[-1].selected[0].id == entry.id


def test_lock_warns_without_clear_grasp():
    simulation, _ = start_lock(max_jaw_opening=0.03)
    assert "no grasp that is clear" in simulation.process_frame().warnings[0]


@pytest.mark.parametrize("command", ["release", "unknown id", "taken"])
def test_lock_is_released(command):
    simulation, target = start_lock()
    if command == "taken":
        simulation.harvester.mark_taken(target.id)
    else:
        simulation.harvester.select_animal("" if command == "release" else "999")
    assert simulation.process_frame().selected == []
