import numpy as np
import pytest
from helpers.simulation import SimulatedAnimal, Simulation, create_yaw_transform


def apply_random_fault(simulation, rng, target_ids):
    fault = rng.integers(24)
    if fault < 3:
        name = ("has_altimeter", "has_pose", "has_detections")[fault]
        setattr(simulation, name, rng.random() < 0.7)
    elif fault == 3:
        shift = rng.normal(0, rng.choice([0.05, 50]), 3)
        simulation.odometry_error = create_yaw_transform(rng.choice([0, 100]), shift)
    elif fault == 4:
        simulation.time += rng.choice([-5, -0.1, 1.5, 30])
    elif fault == 5:
        simulation.ignore_mask = np.zeros((240, 320), np.uint8)
        simulation.ignore_mask[rng.integers(20, 400) :] = 1
    elif fault in (6, 7, 8) and target_ids:
        simulation.harvester.select_animal(rng.choice(target_ids))
    elif fault == 9 and target_ids:
        simulation.harvester.mark_taken(rng.choice(target_ids))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(4))
def test_harvester_keeps_ids_unique_and_values_finite_under_random_faults(seed):
    rng = np.random.default_rng(seed)
    animals = [
        SimulatedAnimal(*rng.uniform(-0.7, 0.7, 2), 0.1, 0.07, rng.uniform(0, 3), index % 3 + 1)
        for index in range(20)
    ]
    simulation, target_ids = Simulation(animals), []
    for step in range(120):
        apply_random_fault(simulation, rng, target_ids)
        x, y, z = np.sin(step * np.array([0.09, 0.06, 0.11]) + seed)
        result = simulation.process_frame(0.7 * x, 0.5 * y, 0.6 + 0.5 * z, 2 * step)
        target_ids = [target.id for target in result.targets]
        assert len(set(target_ids)) == len(target_ids)
        assert {target.id for target in result.graspable} <= set(target_ids)
        for target in result.graspable + result.selected:
            assert np.isfinite([*target.pose.position, *target.body.size]).all()
            assert (np.linalg.eigvalsh(target.pose.covariance) > 0).all()
    for drift_corrected in (False, True):
        entries = simulation.harvester.get_map_entries(drift_corrected)
        assert entries and np.isfinite([[*e.position, *e.size] for e in entries]).all()
        assert (np.linalg.eigvalsh([entry.covariance for entry in entries]) > 0).all()
