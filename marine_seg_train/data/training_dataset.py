"""Augmented training samples. Each depends only on the seed and its index, so a run can resume."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator
from torch.utils.data import Dataset

from marine_seg_ros.perception.resizing import compute_resized_size, get_size, rescale_points
from marine_seg_train.data.augmentation import geometric
from marine_seg_train.data.augmentation.copy_paste import (
    create_clutter_decoys,
    create_outline_decoys,
    paste_instances,
)
from marine_seg_train.data.augmentation.negatives import create_empty_water, create_pattern
from marine_seg_train.data.augmentation.photometric import apply_random_photometry
from marine_seg_train.data.instance_targets import INSTANCE_STRIDE, create_instance_targets
from marine_seg_train.data.sample import Sample, create_centered_warp
from marine_seg_train.data.sample_cache import DistillationTarget, SampleCache
from marine_seg_train.recipe import Recipe

DISTILLATION_STRIDES: dict[DistillationTarget, int] = {
    "teacher_features": 16,
    "teacher_outputs": INSTANCE_STRIDE,
}
DistillationTargets = dict[DistillationTarget, np.ndarray]
# Pixels, class mask, the result of `create_instance_targets`, and distillation targets.
TrainingItem = tuple[np.ndarray, np.ndarray, np.ndarray, DistillationTargets]
COPY_PASTE_PROBABILITY, PASTED_SIZE_RANGE = 0.2, (24, 160)  # pixels
EMPTY_WATER_PROBABILITY, PATTERN_PROBABILITY = 0.012, 0.012
TILING_PROBABILITY, DENSE_PASTE_PROBABILITY = 0.02, 0.015


class TrainingDataset(Dataset[TrainingItem]):
    def __init__(
        self,
        cache: SampleCache,
        recipe: Recipe,
        dataset_sizes: Sequence[int] = (),
        distillation_targets: Sequence[DistillationTarget] = (),
    ) -> None:
        """`dataset_sizes` are the image counts, in cache order, that `data_weights` applies to."""
        self.cache, self.recipe = cache, recipe
        self.size = (recipe.crop, recipe.crop) if recipe.crop else recipe.input_size
        self._distillation_targets = distillation_targets
        # Images with many animals, or with animals of a rare class, are drawn more often.
        counts = cache.count_animals()
        self._class_weights = {c: (max(counts.values()) / n) ** 0.5 for c, n in counts.items()}
        weights = np.sqrt([1 + self._get_instance_weights(i).sum() for i in range(len(cache))])
        if recipe.data_weights:
            *groups, _ = np.split(weights, np.cumsum(dataset_sizes))
            scale = sum(map(np.sum, groups)) / sum(recipe.data_weights)
            for group, data_weight in zip(groups, recipe.data_weights, strict=True):
                group *= scale * data_weight / max(group.sum(), 1)
        self.probabilities = weights / weights.sum()
        self._cumulative = np.cumsum(self.probabilities)[:-1]

    def __getitem__(self, index: int) -> TrainingItem:
        rng = np.random.default_rng([self.recipe.seed, index])
        original, targets = self._sample_random_crop(rng, self._distillation_targets)
        sample, pixels = original, original.pixels
        if self.recipe.augment == "underwater":
            sample = self._apply_copy_paste(original, rng)
            for name, grid in targets.items():  # the stored targets don't cover pasted pixels
                cells = (
                    slice(DISTILLATION_STRIDES[name] // 2, None, DISTILLATION_STRIDES[name]),
                ) * 2
                grid *= (sample.pixels[cells] == original.pixels[cells]).all(axis=2, keepdims=True)
            pixels = apply_random_photometry(sample.pixels, rng)
        return pixels, sample.mask, create_instance_targets(sample.instances), targets

    def _apply_copy_paste(self, sample: Sample, rng: Generator) -> Sample:
        for probability, create_image in (
            (EMPTY_WATER_PROBABILITY, create_empty_water),
            (PATTERN_PROBABILITY, create_pattern),
        ):
            if rng.random() < probability:
                pixels = create_image(self.size, rng)
                return Sample(pixels, np.zeros_like(sample.mask), np.zeros_like(sample.instances))
        # Without dense beds of real animals, the patterns would teach that a crowd is background.
        if rng.random() < TILING_PROBABILITY:
            sample = geometric.tile_around_animal(sample, rng)
        paste_count = int(rng.random() < COPY_PASTE_PROBABILITY)
        if rng.random() < DENSE_PASTE_PROBABILITY:
            paste_count = int(rng.integers(4, 9))
        for _ in range(paste_count):
            max_size = math.exp(rng.uniform(*np.log(PASTED_SIZE_RANGE)))
            sample = paste_instances(self._sample_random_crop(rng, (), max_size)[0], sample)
        if rng.random() < self.recipe.decoys:
            create_decoys = create_outline_decoys if rng.random() < 0.6 else create_clutter_decoys
            sample = paste_instances(create_decoys(self._sample_random_crop(rng)[0], rng), sample)
        return sample

    def _sample_random_crop(
        self,
        rng: Generator,
        target_names: Sequence[DistillationTarget] = (),
        max_animal_size: float | None = None,
    ) -> tuple[Sample, DistillationTargets]:
        index = int(np.searchsorted(self._cumulative, rng.random()))
        sample = self.cache[index].rasterize_boxes()
        image_size = get_size(sample.pixels)
        linear = np.diag(
            np.divide(compute_resized_size(image_size, self.recipe.input_size), image_size)
        )
        if self.recipe.augment != "none":
            linear = geometric.sample_linear_transform(rng, self.recipe.zoom) @ linear
        if max_animal_size:
            linear = geometric.limit_animal_size(sample, linear, max_animal_size)
        center = (np.array(image_size) - 1) / 2
        if self.recipe.crop or self.recipe.augment != "none":
            weights = self._get_instance_weights(index)
            center = geometric.sample_crop_center(sample, weights, linear, self.size, rng)
        targets = {}
        for name in target_names:
            grid, stride = (
                self.cache.load_distillation_target(index, name),
                DISTILLATION_STRIDES[name],
            )
            size = self.size[0] // stride, self.size[1] // stride
            warp = create_centered_warp(
                linear * image_size / get_size(grid) / stride,
                rescale_points(center, image_size, get_size(grid)),
                size,
            )
            targets[name] = cv2.warpAffine(grid, warp, size)
        return sample.warp(linear, center, self.size), targets

    def _get_instance_weights(self, index: int) -> np.ndarray:
        return np.array([self._class_weights[class_id] for class_id in self.cache.class_ids[index]])
