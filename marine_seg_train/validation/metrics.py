"""Scoring a segmenter on validation samples."""

from collections.abc import Iterable, Sequence

import numpy as np

from marine_seg_ros.evaluation.pixel_metrics import Metrics
from marine_seg_ros.evaluation.target_metrics import MetricsAccumulator
from marine_seg_ros.perception.decoding import Frame
from marine_seg_ros.perception.segmentation.segmenter import Segmenter
from marine_seg_train.data.sample import Sample


def compute_validation_metrics(
    segmenter: Segmenter,
    samples: Iterable[Sample],
    classes: tuple[str, ...],
    unlabelled_class_ids: Sequence[int] = (),
) -> Metrics:
    """Predictions of `unlabelled_class_ids` count as background: the labels can't judge them."""
    scored_ids = np.array([i * (i not in unlabelled_class_ids) for i in range(len(classes))], "u1")
    accumulator, threshold = MetricsAccumulator(classes), segmenter.calibration.threshold
    for sample in samples:
        segmentation = segmenter(Frame.of(sample.pixels))
        candidates = [a for a in segmentation.measure_animals(0) if scored_ids[a.class_id]]
        targets = [animal for animal in candidates if animal.score >= threshold]
        mask = scored_ids.take(segmentation.mask)
        accumulator.add_frame(sample.create_ground_truth(), mask, targets, candidates)
    return accumulator.compute_metrics()
