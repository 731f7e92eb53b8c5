import math

import numpy as np
import pytest
from helpers.simulation import SimulatedAnimal, Simulation
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from marine_seg_ros.perception.localization.range_estimation import DepthImage

CUCUMBER = SimulatedAnimal(0, 0, 0.2, 0.05)


def find_grasp(simulation, position=(0, 0, 0)):
    """Return the graspable target whose body is at `position`, or None."""
    graspable = simulation.hover(2).graspable
    distances = [math.dist(simulation.pose.apply(t.body.center), position) for t in graspable]
    return next((t for t, d in zip(graspable, distances, strict=True) if d < 0.01), None)


def is_inside_sweep(simulation, target, points):
    """Whether any of the world `points` is between the open jaws."""
    offsets = simulation.pose.invert().apply(points) - target.pose.position
    along, across, _ = np.abs(Rotation.from_quat(target.pose.orientation).inv().apply(offsets)).T
    limits = simulation.settings
    return ((along < limits.jaw_width / 2) & (across < limits.max_jaw_opening / 2)).any()


def test_graspable_gives_size_and_default_grasp():
    target = find_grasp(Simulation([CUCUMBER]))
    assert target.body.size == pytest.approx((0.2, 0.05, 0.04), abs=0.006)
    assert target.pose.position == pytest.approx((0, 0, 0.8), abs=0.004)
    assert abs(target.body.axes[0, 0]) == pytest.approx(1, abs=0.01)
    assert np.linalg.det(target.body.axes) == pytest.approx(1)


def test_graspable_measures_height_from_depth_on_slope():
    simulation = Simulation([CUCUMBER])
    depth = np.repeat(np.linspace(0.7, 0.9, 240, dtype=np.float32)[:, None], 320, axis=1)
    depth[112:128, 130:190] -= 0.025
    simulation.range_source = DepthImage(depth, 1.0, 0.02)
    assert simulation.hover(2).graspable[0].body.size[2] == pytest.approx(0.025, abs=0.002)


def test_graspable_shifts_along_body_past_neighbours():
    neighbours = [SimulatedAnimal(-0.035, y, 0.1, 0.05, class_id=2) for y in (-0.055, 0.055)]
    target = find_grasp(Simulation([CUCUMBER, *neighbours]))
    assert target.pose.position[0] > 0.04


def test_graspable_turns_jaws_on_round_animal():
    urchins = [SimulatedAnimal(0, y, 0.07, 0.06, class_id=2) for y in (0, -0.065, 0.065)]
    simulation = Simulation(urchins)
    target = find_grasp(simulation)
    assert abs(target.grasp.angle) < math.radians(35)
    assert not is_inside_sweep(simulation, target, urchins[1].get_outline())


def test_graspable_omits_uncertain_outline_only_beside_neighbours():
    simulation = Simulation([CUCUMBER])
    simulation.score = 0.7
    assert find_grasp(simulation)
    simulation.animals.append(SimulatedAnimal(-0.03, 0.055, 0.1, 0.05))
    assert find_grasp(simulation) is None


def test_graspable_omits_urchin_with_shape_of_two():
    assert find_grasp(Simulation([SimulatedAnimal(0, 0, 0.12, 0.06, class_id=2)])) is None


def test_graspable_avoids_suspected_animal_but_not_own_halo():
    simulation = Simulation([CUCUMBER])
    simulation.margins = np.full((60, 80), -10, np.float32)
    simulation.margins[27:33, 31:49] = -1
    assert find_grasp(simulation)
    simulation.margins[33:40, 25:55] = -1
    assert find_grasp(simulation) is None


def test_graspable_omits_enclosed_animal():
    neighbours = [SimulatedAnimal(0, y, 0.3, 0.05) for y in (-0.052, 0.052)]
    assert find_grasp(Simulation([CUCUMBER, *neighbours])) is None


@pytest.mark.parametrize(
    "limits", [{"max_jaw_opening": 0.03}, {"min_size": 0.25}, {"max_size": 0.15}]
)
def test_graspable_omits_animal_outside_limits(limits):
    assert Simulation([CUCUMBER], **limits).hover(2).graspable == []


def test_graspable_omits_animal_without_range():
    simulation = Simulation([CUCUMBER])
    simulation.has_altimeter = False
    assert simulation.hover(2).graspable == []


def test_graspable_omits_grasp_whose_jaws_are_not_in_view():
    assert Simulation([SimulatedAnimal(0, 0.345, 0.2, 0.05)]).hover(2).graspable == []
    simulation = Simulation([CUCUMBER])
    simulation.ignore_mask = np.zeros((240, 320), np.uint8)
    simulation.ignore_mask[132:] = 1
    assert simulation.hover(2).graspable == []


def test_graspable_ranks_certain_position_first():
    simulation = Simulation([SimulatedAnimal(0.35, 0.2), SimulatedAnimal(0, 0)])
    assert [target.id for target in simulation.hover(2).graspable] == ["2", "1"]


@settings(max_examples=25)
@given(seed=st.integers(0, 1000), opening=st.sampled_from([0.08, 0.15, 0.3]))
def test_graspable_jaws_clear_every_neighbour(seed, opening):
    rng = np.random.default_rng(seed)
    centers = np.mgrid[-2:3, -1:2].reshape(2, -1).T * 0.12 + rng.uniform(-0.01, 0.01, (15, 2))
    animals = [SimulatedAnimal(x, y, 0.1, 0.04, rng.uniform(0, 3)) for x, y in centers]
    simulation = Simulation(animals, max_jaw_opening=opening)
    graspable = simulation.hover(2).graspable
    assert graspable or opening > 0.2
    for target in graspable:
        center = simulation.pose.apply(target.body.center)
        others = [a.get_outline() for a in animals if math.dist(a.position, center) > 0.02]
        assert len(others) == 14
        assert not is_inside_sweep(simulation, target, np.concatenate(others))
