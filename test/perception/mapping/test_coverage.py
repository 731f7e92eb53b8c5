import numpy as np
import pytest
from helpers.simulation import SimulatedAnimal, Simulation

from marine_seg_ros.perception.mapping.coverage import compute_covered_area, compute_footprints


@pytest.mark.parametrize("has_altimeter", [True, False])
def test_compute_covered_area_counts_overlap_once(has_altimeter):
    simulation = Simulation([SimulatedAnimal(0.5, 0)])
    simulation.has_altimeter = has_altimeter
    results = simulation.fly_line((0, 0), (1, 0)) + simulation.fly_line((1, 0), (0, 0))
    entries = simulation.harvester.get_map_entries(drift_corrected=True)
    footprints = compute_footprints([result.view for result in results], entries)
    width, height = 0.8 * 320 / 250, 0.8 * 240 / 250
    assert compute_covered_area(footprints) == pytest.approx((1 + width) * height, rel=0.025)


def test_compute_covered_area_accepts_distant_footprints():
    square = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], float)
    assert compute_covered_area([square, square - 1e6]) == pytest.approx(2, rel=0.025)


def test_compute_footprints_omits_view_with_unknown_seabed():
    simulation = Simulation([])
    simulation.has_altimeter = False
    assert compute_footprints([simulation.process_frame().view], []) == []
