"""Checking a lossy form of a model against the float model on validation images."""

from itertools import islice
from typing import NamedTuple

import numpy as np

from marine_seg_ros.errors import UserError
from marine_seg_ros.inference.agreement import compute_agreement
from marine_seg_ros.inference.model_file import Model, format_size
from marine_seg_ros.inference.openvino_backend import OpenVinoBackend
from marine_seg_ros.perception.resizing import resize_image
from marine_seg_ros.perception.segmentation.segmenter import Segmenter
from marine_seg_train.data.sample_cache import SampleCache
from marine_seg_train.validation.metrics import compute_validation_metrics

MAX_MIOU_LOSS = 1.0  # points
MAX_F1_LOSS = 0.02  # applies to box-only labels, which give no mIoU
OTHER_SIZE_IMAGE_COUNT, MIN_OTHER_SIZE_AGREEMENT = 4, 0.97


class AccuracyLossError(UserError):
    """A lossy form of a model is too much worse than the float model."""


class ValidationScores(NamedTuple):
    miou: float | None
    target_f1: float

    def __str__(self) -> str:
        miou = "" if self.miou is None else f"mIoU {self.miou:.1f}, "
        return f"{miou}F1 {self.target_f1:.3f}"


def score_model(model: Model, val: SampleCache) -> ValidationScores:
    segmenter = Segmenter(_open_backend(model), model.info.input_size, model.info.calibration)
    metrics = compute_validation_metrics(segmenter, val, model.info.classes)
    return ValidationScores(metrics.get("miou"), metrics.get("target_f1") or 0.0)


def check_accuracy(
    model: Model, baseline: ValidationScores, lossy_model: Model, val: SampleCache
) -> ValidationScores:
    """Return the scores of `lossy_model` at its default size, or raise AccuracyLossError.

    The other sizes share its weights and scales, so they are only compared on a few images.
    """
    scores = score_model(lossy_model, val)
    if baseline.miou is None:
        if (loss := baseline.target_f1 - scores.target_f1) > MAX_F1_LOSS:
            raise AccuracyLossError(f"it loses {loss:.3f} of F1; the limit is {MAX_F1_LOSS:g}")
    elif (loss := baseline.miou - (scores.miou or 0)) > MAX_MIOU_LOSS:
        raise AccuracyLossError(
            f"it loses {loss:.1f} points of mIoU, from {baseline.miou:.1f}; "
            f"the limit is {MAX_MIOU_LOSS:g}"
        )
    for size in (variant.input_size for variant in model.info.other_sizes):
        reference, backend = (
            _open_backend(form.select_size(size)) for form in (model, lossy_model)
        )
        images = [resize_image(item.pixels, size) for item in islice(val, OTHER_SIZE_IMAGE_COUNT)]
        agreement = np.mean([compute_agreement(backend(im), reference(im)) for im in images])
        if agreement < MIN_OTHER_SIZE_AGREEMENT:
            raise AccuracyLossError(
                f"at {format_size(size)} it agrees with FP32 on {agreement:.1%} of cells; "
                f"expected at least {MIN_OTHER_SIZE_AGREEMENT:.0%}"
            )
    return scores


def _open_backend(model: Model) -> OpenVinoBackend:
    return OpenVinoBackend(model, "int8" if model.info.quantized_from else "fp32", use_cache=False)
