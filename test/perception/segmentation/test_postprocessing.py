from dataclasses import replace

import numpy as np
import pytest
from helpers.output_maps import DEFAULT_CALIBRATION, make_random_maps, segment_maps
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.synthetic_maps import make_crowd_maps, make_disc_maps
from marine_seg_ros.perception.resizing import resize_labels
from marine_seg_ros.perception.segmentation.animal import measure_animal
from marine_seg_ros.perception.segmentation.instance_mask import InstanceMask
from marine_seg_ros.perception.segmentation.output_maps import CENTRE, MARGIN
from marine_seg_ros.perception.segmentation.postprocessing import MAX_ANIMALS, Segmentation

seeds, image_sizes = st.integers(0, 999), st.tuples(st.integers(1, 900), st.integers(1, 700))


@given(seeds, image_sizes)
def test_measure_candidates_puts_each_grasp_on_its_instance(seed, image_size):
    segmentation = Segmentation(make_random_maps(seed), DEFAULT_CALIBRATION, image_size, 104 * 80)
    instances = resize_labels(segmentation.instances, image_size)
    assert segmentation.mask.shape == image_size[::-1]
    for index, animal in segmentation.measure_candidates(0).items():
        x, y = map(round, animal.grasp.point)
        assert (instances[y, x], segmentation.mask[y, x]) == (index + 1, animal.class_id)


@given(seeds, image_sizes)
def test_measure_candidates_equals_measuring_each_mask_alone(seed, image_size):
    segmentation = Segmentation(make_random_maps(seed), DEFAULT_CALIBRATION, image_size, 104 * 80)
    for index, animal in segmentation.measure_candidates(0).items():
        mask = InstanceMask.from_full_mask(segmentation.instances == index + 1, image_size)
        assert np.array_equal(animal.mask.points, mask.points)
        assert replace(animal, mask=mask) == measure_animal(mask, animal.class_id, animal.score)


@pytest.mark.parametrize("candidate_count", [0, 255, 256, MAX_ANIMALS + 1])
def test_measure_animals_returns_every_candidate_up_to_limit(candidate_count):
    maps = make_disc_maps([(0, 0)], 1, (72, 96))[:CENTRE]
    margins = np.full((24, 32), -9.0)
    margins.flat[:candidate_count] = np.linspace(6, 9, candidate_count)
    maps[MARGIN], maps[MARGIN, 1::3, 1::3] = -9, margins
    segmentation = segment_maps(maps)
    animals = segmentation.measure_animals(0)
    assert (segmentation.instances.dtype, segmentation.instances.max()) == (
        np.uint16,
        candidate_count,
    )
    assert [animal.score for animal in animals] == sorted(segmentation.scores)[::-1][:MAX_ANIMALS]


def test_include_in_mask_adds_low_score_candidate_to_copy():
    maps = make_disc_maps([(10, 20), (40, 20)], 6)
    maps[MARGIN, :, 26:] = maps[MARGIN, :, 26:].clip(max=0.5)
    segmentation = segment_maps(maps, replace(DEFAULT_CALIBRATION, mask_threshold=0.4))
    high_score, low_score = segmentation.measure_animals(0)
    assert low_score.score < 0.4 < high_score.score
    assert segmentation.mask[82, [42, 162]].tolist() == [2, 0]
    assert segmentation.include_in_mask([low_score]).mask[82, [42, 162]].tolist() == [2, 2]
    assert segmentation.include_in_mask([]).mask[82, [42, 162]].tolist() == [2, 0]


def test_segmentation_has_no_pixel_under_ignore_mask():
    ignore_mask = np.zeros((160, 208), np.uint8)
    ignore_mask[:, :81] = 1
    mask = segment_maps(make_disc_maps([(20, 20)], 6), ignore_mask=ignore_mask).mask
    assert not mask[:, :81].any() and mask[82, 81:100].all()


def test_measure_animals_separates_crowd():
    assert len(segment_maps(make_crowd_maps((72, 96))).measure_animals(0.5)) == 204
