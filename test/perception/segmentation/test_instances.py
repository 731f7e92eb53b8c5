from unittest.mock import patch

import cv2
import numpy as np
import pytest
from helpers.output_maps import make_random_maps, segment_maps
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.synthetic_maps import make_disc_maps
from marine_seg_ros.perception.segmentation import instances
from marine_seg_ros.perception.segmentation.output_maps import CENTRE, CLASS_ID, MARGIN, OFFSETS


def test_label_components_separates_adjacent_classes():
    maps = make_disc_maps([(20, 20)], 6)[:CENTRE]
    maps[CLASS_ID, :, 20:] = 3
    assert segment_maps(maps).labels.tolist() == [2, 3]


def test_split_at_centres_separates_touching_animals():
    segmentation = segment_maps(make_disc_maps([(20, 20), (29, 20)], 6))
    assert cv2.connectedComponents(segmentation.mask)[0] == 2
    centroids = sorted(animal.centroid for animal in segmentation.measure_animals(0.5))
    assert np.array(centroids) == pytest.approx(np.array([(81.5, 81.5), (117.5, 81.5)]), abs=2)


def test_split_at_centres_merges_peaks_without_saddle():
    maps = make_disc_maps([(26, 20)], 18)
    noise = np.random.default_rng(0).uniform(0, 0.05, maps.shape[1:])
    maps[CENTRE] = np.minimum(maps[CENTRE], 0.5) + noise
    maps[OFFSETS] *= 0.2
    assert len(segment_maps(maps).measure_animals(0)) == 1


def test_split_at_centres_joins_components_across_occlusion():
    maps = make_disc_maps([(20, 20)], 8)
    maps[MARGIN, :, 23:26] = -5
    segmentation = segment_maps(maps)
    assert cv2.connectedComponents(segmentation.mask)[0] == 3
    assert len(segmentation.scores) == 1


@given(st.integers(0, 999), st.sampled_from([7, 100, 768]))
def test_split_at_centres_is_independent_of_batch_size(seed, batch_size):
    maps = make_random_maps(seed, (40, 52), (12, 16))
    with patch.object(instances, "_CELLS_PER_BATCH", maps[0].size):
        expected = segment_maps(maps).instances
    with patch.object(instances, "_CELLS_PER_BATCH", batch_size):
        assert np.array_equal(segment_maps(maps).instances, expected)
