"""Converting the network's output maps to a class mask and scored animals."""

import copy
from collections.abc import Iterable
from functools import cached_property

import cv2
import numpy as np

from marine_seg_ros.perception.resizing import Size, get_size, limit_area, resize_labels
from marine_seg_ros.perception.segmentation.animal import Animal, create_animal
from marine_seg_ros.perception.segmentation.instance_mask import InstanceMask
from marine_seg_ros.perception.segmentation.instance_shapes import InstanceShape, measure_shapes
from marine_seg_ros.perception.segmentation.instances import label_components, split_at_centres
from marine_seg_ros.perception.segmentation.output_maps import CENTRE, CLASS_ID, MARGIN, OFFSETS
from marine_seg_ros.perception.segmentation.score_calibration import FEATURES, ScoreCalibration

MAX_ANIMALS = 500
MIN_SCORE = 0.05  # no candidate with a lower score is measured, whatever the threshold
IGNORED_MARGIN = -10.0  # logits, for cells under the ignore mask
SIZE_FEATURE_LIMIT = 80  # a candidate's size feature saturates at the grid's area divided by this
_NEIGHBOURHOOD = np.ones((3, 3), np.uint8)


class Segmentation:
    """One frame's candidates. Their measurements and the class masks are computed on demand.

    Attributes:
        labels: Each candidate's class id.
        features: Shape (candidate_count, len(FEATURES)).
        scores: Each candidate's calibrated probability of being an animal.
    """

    def __init__(
        self,
        maps: np.ndarray,
        calibration: ScoreCalibration,
        image_size: Size,
        max_working_area: int,
        ignore_mask: np.ndarray | None = None,
    ) -> None:
        """`maps` excludes the padding. `ignore_mask` is non-zero where nothing may be detected."""
        self.image_size, self.working_size = image_size, limit_area(image_size, max_working_area)
        class_grid, has_centres = maps[CLASS_ID].astype(np.uint8), len(maps) > CENTRE
        class_margins = np.array(calibration.margins, np.float32)
        margin = maps[MARGIN] - class_margins.take(class_grid)
        centres = np.ascontiguousarray(maps[CENTRE]) if has_centres else np.zeros_like(margin)
        if ignore_mask is not None:
            margin[resize_labels(ignore_mask, get_size(margin)) > 0] = IGNORED_MARGIN
        class_grid *= margin > 0

        cells = (class_grid.ravel() > 0).nonzero()[0]
        class_ids = class_grid.take(cells)
        instance_ids = label_components(cells, class_ids, class_grid)
        if has_centres and len(cells):
            instance_ids = split_at_centres(cells, class_ids, instance_ids, centres, maps[OFFSETS])
        is_used = np.bincount(instance_ids) > 0
        candidate_ids = is_used.cumsum()[instance_ids]  # consecutive, from 1
        candidate_indices = candidate_ids - 1
        self.labels = np.zeros(np.count_nonzero(is_used), np.uint8)
        self.labels[candidate_indices] = class_ids
        self.features = _compute_features(
            candidate_indices, margin.take(cells), centres.take(cells), margin.size
        )
        logits = (self.features * np.array(calibration.weights)[self.labels]).sum(axis=1)
        self.scores = 1 / (1 + np.exp(-logits))
        self._is_in_mask = self.scores >= calibration.mask_threshold

        # Outlines come from the bilinearly enlarged margin, which may extend into the next cell.
        grid = np.zeros(margin.shape, np.min_scalar_type(len(self.labels)))  # uint8 is faster
        grid.put(cells, candidate_ids)
        self._instance_grid: np.ndarray = cv2.dilate(grid, _NEIGHBOURHOOD)
        self._instance_grid.put(cells, candidate_ids)
        is_foreground = cv2.resize(margin, self.working_size) > 0
        if ignore_mask is not None:
            is_foreground &= resize_labels(ignore_mask, self.working_size) == 0
        self._foreground = is_foreground.view(np.uint8)
        self._compact_instances = self._enlarge_grid(self._instance_grid)

    def include_in_mask(self, animals: Iterable[Animal]) -> "Segmentation":
        """Return a segmentation whose class mask has these candidates, whatever their scores."""
        indices = [animal.mask.instance_id - 1 for animal in animals]
        if all(map(self._is_in_mask.item, indices)):
            return self
        updated = copy.copy(self)
        for cached_name in ("mask", "working_mask"):
            vars(updated).pop(cached_name, None)
        updated._is_in_mask = self._is_in_mask.copy()
        updated._is_in_mask[indices] = True
        return updated

    @cached_property
    def instances(self) -> np.ndarray:
        """uint16: 0, or 1 + the candidate's index, for each pixel of the working image."""
        return self._compact_instances.astype(np.uint16)

    @cached_property
    def working_mask(self) -> np.ndarray:
        """The class id of each pixel of the working image."""
        class_by_instance = np.zeros(len(self.labels) + 1, np.uint8)
        class_by_instance[1:] = self.labels * self._is_in_mask
        return self._enlarge_grid(class_by_instance.take(self._instance_grid))

    @cached_property
    def mask(self) -> np.ndarray:
        """The class id of each pixel of the source image."""
        return resize_labels(self.working_mask, self.image_size)

    def measure_animals(self, min_score: float) -> list[Animal]:
        """Return the candidates with at least `min_score`, in order of descending score."""
        return list(self.measure_candidates(min_score).values())

    def measure_candidates(self, min_score: float) -> dict[int, Animal]:
        """Return `measure_animals(min_score)`, keyed by candidate index."""
        scores, class_ids, animals = self.scores.tolist(), self.labels.tolist(), {}
        min_score = max(min_score, MIN_SCORE)
        for index in (-self.scores).argsort(kind="stable")[:MAX_ANIMALS].tolist():
            # A candidate may have no pixel left at the working resolution.
            if scores[index] >= min_score and (shape := self._shapes.get(index + 1)):
                left, top, right, bottom = shape[:4]
                window = self._compact_instances[top : bottom + 1, left : right + 1]
                mask = InstanceMask(
                    window, index + 1, (left - 1, top - 1), self.working_size, self.image_size
                )
                animals[index] = create_animal(shape, mask, class_ids[index], scores[index])
        return animals

    @cached_property
    def _shapes(self) -> dict[int, InstanceShape]:
        return measure_shapes(self._compact_instances)

    def _enlarge_grid(self, grid: np.ndarray) -> np.ndarray:
        """Return `grid` at the working size, with 0 outside the outlines."""
        return resize_labels(grid, self.working_size) * self._foreground


def _compute_features(
    candidate_indices: np.ndarray, margins: np.ndarray, heat: np.ndarray, grid_area: int
) -> np.ndarray:
    """Return FEATURES for each candidate. The arrays have one value per foreground cell."""
    cell_counts = np.bincount(candidate_indices)
    starts = cell_counts.cumsum() - cell_counts
    heat_by_candidate = heat[candidate_indices.astype(np.uint16).argsort(kind="stable")]
    features = np.ones((len(cell_counts), len(FEATURES)))
    features[:, 1] = np.bincount(candidate_indices, 1 / (1 + np.exp(-margins))) / cell_counts
    features[:, 2] = np.sqrt(np.maximum.reduceat(heat_by_candidate, starts))
    features[:, 3] = np.log(np.minimum(cell_counts, grid_area / SIZE_FEATURE_LIMIT))
    features[:, 4] = np.bincount(candidate_indices, margins) / cell_counts
    return features
