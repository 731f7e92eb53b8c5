"""Real frames under known camera motion, with noise and dropped frames; and IDF1 on them."""

import math
from collections import Counter
from collections.abc import Iterator
from statistics import median_high

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from marine_seg_ros.class_names import IGNORE
from marine_seg_ros.datasets.ground_truth import GroundTruth, create_ground_truth_from_mask
from marine_seg_ros.evaluation.target_metrics import compute_match_mask, get_value_at
from marine_seg_ros.perception.decoding import Frame
from marine_seg_ros.perception.segmentation.animal import measure_animal
from marine_seg_ros.perception.segmentation.instance_mask import InstanceMask
from marine_seg_ros.perception.tracking.tracker import TrackerConfig
from marine_seg_ros.perception.visibility import create_gray_thumbnail
from marine_seg_ros.pipeline import Pipeline
from marine_seg_ros.settings import Settings

# One frame: ground-truth ids, predicted ids, and a (ground truth, predicted) mask of matches.
FrameMatches = tuple[list[str], list[str], np.ndarray]
FRAME_RATE_HZ = 30
FRAME_DROP_PROBABILITY = 0.15
DETECTION_DROP_PROBABILITY = 0.05
MIN_VISIBLE_FRACTION = 0.3


def iter_moved_frames(
    frame: Frame, ground_truth: GroundTruth, seed: int, frame_count: int = 45
) -> Iterator[tuple[float, Frame, np.ndarray, np.ndarray]]:
    """Yield the time, the warped frame, its 2x3 warp, and the warped instance labels."""
    rng = np.random.default_rng(seed)
    phases, rates = rng.uniform(0, 2 * math.pi, 4), rng.uniform(2, 5, 4)
    for index in range(frame_count):
        if rng.random() < FRAME_DROP_PROBABILITY:
            continue
        x, y, zoom, roll = np.sin(phases + rates * index / FRAME_RATE_HZ)
        warp: np.ndarray = cv2.getRotationMatrix2D(
            (frame.size[0] / 2, frame.size[1] / 2), 10 * roll, 1.2 + 0.15 * zoom
        )
        warp[:, 2] += 40 * x, 30 * y
        pixels = cv2.warpAffine(frame.pixels, warp, frame.size, borderValue=cv2.mean(frame.pixels))
        noisy = np.clip(pixels + rng.normal(0, 3, pixels.shape), 0, 255).astype(np.uint8)
        instances = cv2.warpAffine(
            ground_truth.instances, warp, frame.size, flags=cv2.INTER_NEAREST
        )
        yield index / FRAME_RATE_HZ, Frame.of(noisy), warp, instances


def create_typical_views(
    pairs: list[tuple[Frame, GroundTruth]], frame_count: int
) -> list[np.ndarray]:
    """Return a pan and its reverse, over the first frame with the median animal count."""
    median_count = median_high(len(ground_truth.animals) for _, ground_truth in pairs)
    pair = next(pair for pair in pairs if len(pair[1].animals) == median_count)
    views = [view.pixels for _, view, _, _ in iter_moved_frames(*pair, 0, frame_count)]
    return views + views[-2:0:-1]


def compute_idf1(frames: list[FrameMatches]) -> float:
    """Return F1 under the best one-to-one assignment of ids (Ristani et al. 2016)."""
    overlaps: Counter[tuple[str, str]] = Counter()
    for true_ids, predicted_ids, is_match in frames:
        overlaps.update((true_ids[row], predicted_ids[col]) for row, col in np.argwhere(is_match))
    rows, columns = (sorted(set(ids)) for ids in zip(*overlaps, strict=True))
    table = np.array([[overlaps[row, column] for column in columns] for row in rows])
    true_positives = table[linear_sum_assignment(table, maximize=True)].sum()
    return float(2 * true_positives / sum(len(frame[0]) + len(frame[1]) for frame in frames))


def track_moved_frames(
    pipeline: Pipeline, frame: Frame, ground_truth: GroundTruth, seed: int, use_labels: bool = False
) -> list[FrameMatches]:
    """Match the tracked animals to the labels, so the network's errors count too.

    With `use_labels`, the tracker alone is measured: its detections are the labelled animals.
    """
    pipeline.tracker.reset()
    class_ids = np.array([0, *(animal.class_id for animal in ground_truth.animals)], np.uint8)
    areas, frames = np.bincount(ground_truth.instances.ravel()), []
    rng = np.random.default_rng(seed)
    config = TrackerConfig(0.5, Settings.track_min_hits, Settings.track_max_age)
    for seconds, view, warp, instances in iter_moved_frames(frame, ground_truth, seed):
        visible = create_ground_truth_from_mask(class_ids[instances], instances)
        instance_ids = np.zeros(len(visible.animals) + 1, int)
        instance_ids[visible.instances] = instances
        if use_labels:
            detections = [
                measure_animal(
                    InstanceMask.from_full_mask(visible.instances == index), animal.class_id, 1.0
                )
                for index, animal in enumerate(visible.animals, 1)
                if rng.random() > DETECTION_DROP_PROBABILITY
            ]
            gray = create_gray_thumbnail(pipeline.segmenter.preprocess_image(view))
            tracked = pipeline.tracker.track_animals(
                detections, view.pixels, gray, view.size, seconds, config
            ).animals
        else:
            targets = pipeline.process(view, seconds).targets
            tracked = [(target.id, target.animal) for target in targets]
        is_match = compute_match_mask([animal for _, animal in tracked], visible.animals).T
        # As in the MOT benchmarks, slivers at the border and ignored regions are not scored.
        visible_areas = np.bincount(visible.instances.ravel())[1:] / np.linalg.det(warp[:, :2])
        is_scored = visible_areas >= MIN_VISIBLE_FRACTION * areas[instance_ids[1:]]
        inverse_warp = cv2.invertAffineTransform(warp)
        labels = np.array(
            [get_value_at(ground_truth.mask, inverse_warp @ (*a.centroid, 1)) for _, a in tracked]
        )
        is_counted = is_match[is_scored].any(axis=0) | ~((labels == IGNORE) | is_match.any(axis=0))
        true_ids = [f"{seed}/{instance_id}" for instance_id in instance_ids[1:][is_scored]]
        predicted_ids = [tracked[index][0] for index in np.flatnonzero(is_counted)]
        frames.append((true_ids, predicted_ids, is_match[is_scored][:, is_counted]))
    return frames
