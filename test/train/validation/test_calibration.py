from dataclasses import replace

import numpy as np
import pytest

from marine_seg_ros.class_names import MARINE_CLASSES
from marine_seg_ros.inference.model_file import InputVariant, ModelInfo
from marine_seg_ros.perception.segmentation.score_calibration import ScoreCalibration
from marine_seg_train.data.sample import Sample
from marine_seg_train.networks.inference_wrapper import create_torch_segmenter
from marine_seg_train.networks.weights_file import load_weights
from marine_seg_train.validation.calibration import (
    fit_calibration,
    fit_class_weights,
    inherit_calibration,
)
from marine_seg_train.validation.metrics import compute_validation_metrics


def test_inherit_calibration_takes_the_nearest_size_and_matches_classes_by_name():
    small, large = (
        ScoreCalibration(threshold, [0, 0.5, 1], np.outer([0, 1, 3], np.ones(5)).tolist())
        for threshold in (0.4, 0.6)
    )
    source = ModelInfo(
        "multnet-rt",
        ("background", "a", "b"),
        (384, 288),
        small,
        other_sizes=(InputVariant((640, 480), large),),
    )
    calibration = inherit_calibration(source, ("background", "b", "new"), (608, 448))
    assert (calibration.threshold, calibration.margins) == (0.6, [0, 1, 0])
    assert [weights[0] for weights in calibration.weights] == [0, 3, 2]


def test_fit_calibration_recovers_from_an_unusable_calibration(dive):
    views = [dive.render_view(seconds) for seconds in (0, 10, 20)]
    labels = map(dive.create_ground_truth, views)
    samples = [Sample(v.pixels, t.mask, t.instances) for v, t in zip(views, labels, strict=True)]
    model, unusable = load_weights("multnet-rt"), ScoreCalibration(0.9, [9.0] * 4, [[-9.0] * 5] * 4)
    segmenter = create_torch_segmenter(model.network, (384, 288), unusable)
    segmenter.calibration = fit_calibration(segmenter, samples, 4)
    assert compute_validation_metrics(segmenter, samples, model.info.classes)["target_f1"] > 0.85


@pytest.fixture(scope="module")
def incomplete_samples(dive):
    """Only the first starfish of each frame is labelled."""
    samples = []
    for view in map(dive.render_view, range(0, 30, 2)):
        labels = dive.create_ground_truth(view)
        starfish_ids = [i for i, animal in enumerate(labels.animals, 1) if animal.class_id == 3]
        is_kept = ~np.isin(labels.instances, starfish_ids[1:])
        samples.append(Sample(view.pixels, labels.mask * is_kept, labels.instances * is_kept))
    return samples


@pytest.fixture(scope="module")
def segmenter():
    model = load_weights("multnet-rt")
    return create_torch_segmenter(model.network, model.info.input_size, model.info.calibration)


def test_fit_calibration_does_not_erode_a_class_whose_labels_are_incomplete(
    segmenter, incomplete_samples
):
    assert fit_calibration(segmenter, incomplete_samples, 4).margins[3] <= 0.5


def test_fit_class_weights_changes_only_the_given_classes(segmenter, incomplete_samples):
    before, after = segmenter.calibration, fit_class_weights(segmenter, incomplete_samples, [3])
    assert after.weights[3] != before.weights[3]
    assert replace(after, weights=after.weights[:3]) == replace(before, weights=before.weights[:3])


def test_validation_metrics_leave_out_unlabelled_classes(segmenter, incomplete_samples):
    samples = [
        Sample(s.pixels, s.mask * (s.mask != 3), s.instances * (s.mask != 3))
        for s in incomplete_samples[:4]
    ]
    with_starfish, without_starfish = (
        compute_validation_metrics(segmenter, samples, MARINE_CLASSES, ids) for ids in ([], [3])
    )
    assert with_starfish["precision"] < 0.85 < without_starfish["precision"]
