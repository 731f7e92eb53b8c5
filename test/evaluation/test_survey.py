import csv

import numpy as np
import pytest

from marine_seg_ros.evaluation import charts
from marine_seg_ros.evaluation.survey import Survey
from marine_seg_ros.perception.mapping.map_entry import MapEntry

CLASSES = ("background", "=formula", "absent")


def make_survey(entry_count, side_m):
    positions = np.random.default_rng(0).uniform(-side_m, 0, (entry_count, 3))
    size, orientation = np.array([0.2, 0.1, 0.05]), np.array([0, 0, 0, 1.0])
    entries = [
        MapEntry(str(index), 1, position, 1e-4 * np.eye(3), size, orientation, 0.9, 7)
        for index, position in enumerate(positions)
    ]
    footprint = -side_m * np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    path = np.array([(0, 0, 1.0), (-3, -4, 1)])
    return Survey("odom", CLASSES, entries, path, [footprint, footprint], {})


def test_survey_metrics_count_overlapping_footprints_once():
    metrics = make_survey(8, side_m=2.0).compute_metrics()
    assert (metrics["area_m2"], metrics["path_length_m"]) == pytest.approx((4, 5), rel=0.03)
    assert metrics["classes"]["=formula"]["density_per_m2"] == pytest.approx(2, rel=0.03)
    assert metrics["classes"]["absent"] == {
        "count": 0,
        "density_per_m2": 0,
        "median_length_m": None,
    }


def test_survey_csv_escapes_names_but_not_negative_numbers(tmp_path):
    survey = make_survey(1, side_m=2.0)
    survey.write_animals_csv(tmp_path / "animals.csv")
    [row] = csv.DictReader((tmp_path / "animals.csv").read_text().splitlines())
    assert float(row["x_m"]) == pytest.approx(survey.entries[0].position[0], abs=1e-4)
    assert (row["class"], row["length_m"], row["sigma_z_m"]) == ("'=formula", "0.2", "0.01")


@pytest.mark.parametrize("entry_count", [0, 10_000])
def test_draw_plan_view_has_bounded_size(entry_count):
    assert 1000 < len(charts.draw_plan_view(make_survey(entry_count, side_m=100.0))) < 500_000
