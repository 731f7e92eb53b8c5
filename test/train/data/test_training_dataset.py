import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from marine_seg_ros.class_names import IGNORE
from marine_seg_ros.datasets.ground_truth import create_ground_truth_from_boxes
from marine_seg_train.data.augmentation.copy_paste import (
    create_clutter_decoys,
    create_outline_decoys,
    paste_instances,
)
from marine_seg_train.data.augmentation.geometric import tile_around_animal
from marine_seg_train.data.instance_targets import create_instance_targets
from marine_seg_train.data.sample import Sample
from marine_seg_train.data.sample_cache import SampleCache
from marine_seg_train.data.training_dataset import DISTILLATION_STRIDES, TrainingDataset
from marine_seg_train.recipe import Recipe


@pytest.fixture(scope="module")
def cache(dive, tmp_path_factory):
    """One image whose blue and green channels, like its distillation targets, are ramps."""
    cache = SampleCache(tmp_path_factory.mktemp("ramps") / "cache", (416, 320))
    rows, columns = np.mgrid[:480, :640]
    ramps = np.dstack([columns / 3, rows / 2, np.full_like(rows, 200)]).astype(np.uint8)
    cache.add_image(ramps, dive.create_ground_truth(dive.render_view(0)))
    for name, size in (("teacher_features", (32, 24)), ("teacher_outputs", (104, 80))):
        cache.save_distillation_target(
            0, name, cv2.resize(ramps, size, interpolation=cv2.INTER_AREA)
        )
    return cache


@given(st.integers(0, 9999))
def test_training_dataset_warps_distillation_targets_with_the_image(cache, index):
    recipe = Recipe(crop=128, augment="geometry")
    pixels, _, _, targets = TrainingDataset(cache, recipe, (), list(DISTILLATION_STRIDES))[index]
    for name, stride in DISTILLATION_STRIDES.items():
        expected = cv2.resize(pixels, None, None, 1 / stride, 1 / stride, cv2.INTER_AREA)
        inside = targets[name][..., 2] > 199.9
        assert np.median(np.abs(targets[name] - expected)[inside].max(axis=1)) < 1.5


@given(st.sampled_from([create_outline_decoys, create_clutter_decoys]), st.integers(0, 9999))
def test_paste_instances_of_decoys_adds_no_animal(cache, create_decoys, seed):
    sample = cache[0]
    result = paste_instances(create_decoys(sample, np.random.default_rng(seed)), sample)
    is_animal = result.instances > 0
    assert np.array_equal(result.instances[is_animal], sample.instances[is_animal])
    assert np.array_equal(result.mask, sample.mask * is_animal)


def test_training_dataset_samples_each_dataset_by_its_weight(tmp_path):
    cache, pixels = SampleCache(tmp_path / "cache", (64, 64)), np.zeros((64, 64, 3), np.uint8)
    for box_count in (5, 1, 0, 0, 0):
        cache.add_image(
            pixels, create_ground_truth_from_boxes([(1, (8, 8, 20, 20))] * box_count, (64, 64))
        )
    probabilities = TrainingDataset(cache, Recipe(data_weights=(3, 1)), (2, 3)).probabilities
    assert probabilities[:2].sum() == pytest.approx(0.75)
    assert probabilities[0] > probabilities[1]


def test_rasterize_boxes_labels_the_core_and_ignores_the_rest(tmp_path):
    cache = SampleCache(tmp_path / "cache", (64, 64))
    ground_truth = create_ground_truth_from_boxes([(2, (20, 10, 40, 20))], (96, 64))
    cache.add_image(np.zeros((64, 96, 3), np.uint8), ground_truth)
    sample = cache[0].rasterize_boxes()
    assert sample.mask[[20, 11, 40], [40, 21, 40]].tolist() == [2, IGNORE, 0]
    assert np.array_equal(sample.instances > 0, sample.mask == 2)


@given(st.floats(0.5, 2))
def test_zoom_moves_boxes_with_the_pixels(factor):
    pixels, mask = np.zeros((120, 160, 3), np.uint8), np.zeros((120, 160), np.uint8)
    mask[40:60, 50:90] = 1
    zoomed = Sample(pixels, mask, mask.astype(np.uint16), np.array([[1.0, 50, 40, 40, 20]])).zoom(
        factor
    )
    assert zoomed.boxes[0, 1:] == pytest.approx(cv2.boundingRect(zoomed.mask), abs=1.01)


def test_create_instance_targets_gives_a_curled_animal_a_full_peak():
    instances = cv2.ellipse(np.zeros((128, 128), np.uint16), (64, 64), (40, 40), 0, 0, 270, 1, 9)
    heat, _, _, inverse_area = create_instance_targets(instances)
    assert heat.max() == 1 and inverse_area.sum() == pytest.approx(1)


@given(st.integers(0, 9999))
def test_tile_around_animal_gives_each_copy_its_own_instance_id(cache, seed):
    original = cache[0]
    tiled = tile_around_animal(original, np.random.default_rng(seed))
    assert np.array_equal(tiled.instances > 0, tiled.mask > 0)
    original_areas, areas = (np.bincount(s.instances.ravel())[1:] for s in (original, tiled))
    assert areas.max() <= original_areas.max()
