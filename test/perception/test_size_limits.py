import numpy as np
import pytest
from helpers.simulation import SimulatedAnimal, Simulation

ANIMAL = SimulatedAnimal(0, 0, 0.2, 0.05)


def test_min_size_keeps_measured_animal_cut_by_border():
    simulation = Simulation([ANIMAL], min_size=0.15)
    simulation.has_pose = False
    [target] = simulation.fly_line((0, 0), (0.53, 0), speed=0.2)[-1].targets
    assert target.animal.mask.is_truncated
    assert target.pose.length == pytest.approx(0.2, abs=0.03)


def test_min_size_keeps_measured_animal_behind_jaws():
    simulation = Simulation([ANIMAL], min_size=0.15)
    simulation.hover()
    simulation.ignore_mask = np.zeros((240, 320), np.uint8)
    simulation.ignore_mask[:, 165:] = 1
    assert simulation.hover().targets[0].pose.length == pytest.approx(0.2, abs=0.01)


def test_max_size_withholds_measured_animal_whose_visible_part_is_short():
    simulation = Simulation([ANIMAL], max_size=0.15)
    results = simulation.fly_line((0, 0), (0.53, 0), speed=0.2)
    assert not any(result.targets for result in results)
    assert len(results[-1].withheld_animals) == 1


def test_min_size_withholds_cut_animal_that_was_never_measured():
    assert Simulation([ANIMAL], min_size=0.05).hover(x=0.5).targets == []
