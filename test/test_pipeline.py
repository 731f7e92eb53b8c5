from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers.sensors import make_header

from marine_seg_ros import topics
from marine_seg_ros.errors import UserError
from marine_seg_ros.evaluation.runner import process_source
from marine_seg_ros.evaluation.target_metrics import match_instances
from marine_seg_ros.perception.decoding import Frame
from marine_seg_ros.perception.visibility import FROZEN_REPEAT_COUNT
from marine_seg_ros.pipeline import Pipeline
from marine_seg_ros.rosbag.typestore import BAG_MESSAGES
from marine_seg_ros.settings import Settings
from marine_seg_ros.sources.synthetic import make_dive_messages, open_dive_source
from marine_seg_ros.utils.share_directory import find_share_directory


def list_untruncated_animals(result):
    animals = [target.animal for target in result.targets if not target.animal.mask.is_truncated]
    return sorted(animals, key=lambda animal: animal.centroid)


def process_dive(pipeline, dive, frame_count, **options):
    return list(process_source(open_dive_source(dive, frame_count, **options), pipeline))[-1].result


@pytest.mark.parametrize(
    "size", [(320, 240), (1920, 1080), (3840, 2160), (641, 479), (500, 600), (1400, 600)]
)
def test_process_gives_image_coordinates_at_any_size(pipeline, dive_image, size):
    expected = list_untruncated_animals(pipeline.process(Frame.of(dive_image)))
    result = pipeline.process(Frame.of(cv2.resize(dive_image, size)))
    centroids = np.array([animal.centroid for animal in list_untruncated_animals(result)])
    centroids = (centroids + 0.5) * (640, 480) / size - 0.5
    errors = [np.abs(centroids - animal.centroid).max(axis=1).min() for animal in expected]
    assert sum(error < 3 for error in errors) >= max(3, len(expected) - 1)
    assert result.segmentation.mask.shape == size[::-1]


@pytest.mark.parametrize("size", [(1, 2), (2, 2), (3000, 2), (2, 3000), (17, 900)])
def test_process_accepts_degenerate_size(pipeline, dive_image, size):
    frame = Frame.of(cv2.resize(dive_image, size))
    for time in (1.0, 1.1):
        assert pipeline.process(frame, time).segmentation.mask.shape == size[::-1]


def test_process_with_accurate_model_detects_rendered_animals_only(dive):
    pipeline, view = Pipeline(Settings(model="accurate", backend="cpu")), dive.render_view(0)
    animals = [target.animal for target in pipeline.process(Frame.of(view.pixels)).targets]
    assert (
        len(match_instances(animals, dive.create_ground_truth(view).animals)) == len(animals) >= 3
    )
    assert not pipeline.process(Frame.of(np.full((480, 640, 3), (120, 90, 10), np.uint8))).targets


def test_shipped_models_total_under_20_mb():
    assert sum(path.stat().st_size for path in find_share_directory().glob("models/*")) < 20e6


def test_process_distinguishes_blind_from_empty(pipeline):
    rng, shape = np.random.default_rng(0), (480, 640, 3)
    gradient = np.linspace(1.3, 0.5, 480)[:, None, None] * (110, 160, 40)
    for pixels, expected_reason in (
        (np.zeros(shape), "black"),
        (rng.normal(6, 3, shape), "black"),
        (np.full(shape, 255), "washed out"),
        (rng.uniform(0, 255, shape), None),
        (np.full(shape, (120, 90, 10)), None),
        (gradient + rng.normal(0, 4, shape), None),
    ):
        result = pipeline.process(Frame.of(pixels.clip(0, 255).astype(np.uint8)))
        assert (result.blind, result.targets) == (expected_reason, [])


def test_process_reports_unconfirmed_duplicate_and_frozen_frames(pipeline, dive_image):
    times = [1.0, 1.0, *np.linspace(1.1, 2, FROZEN_REPEAT_COUNT)]
    results = [pipeline.process(Frame.of(dive_image), time) for time in times]
    expected = ["unconfirmed", "duplicate", *[None] * (FROZEN_REPEAT_COUNT - 2), "frozen", "frozen"]
    assert [result.blind for result in results] == expected
    assert all(bool(result.targets) == (result.blind is None) for result in results)
    assert pipeline.process(Frame.of(np.roll(dive_image, 2, axis=1)), 2.1).targets


@pytest.mark.parametrize("speed", [0, 1])
def test_process_takes_identical_frames_as_frozen_unless_sensors_are_constant(
    pipeline, dive, speed
):
    frame = Frame.of(dive.render_view(0).pixels)
    for index in range(FROZEN_REPEAT_COUNT + 1):
        view, time = dive.render_view(speed * index / 10), 10 + index / 10
        for topic, message in make_dive_messages(dive, view, round(time * 1e9)).items():
            pipeline.sensors.add_message(topic, message, time)
        result = pipeline.process(frame, time)
        assert result.has_camera_pose == (speed == 0 or index == 0)
    assert result.blind == ("frozen" if speed else None)


@pytest.mark.parametrize("depth", [False, True])
def test_process_gives_positions_within_their_covariance(pipeline, dive, depth):
    targets, view = process_dive(pipeline, dive, 4, depth=depth).targets, dive.render_view(3 / 30)
    true_animals = dive.create_ground_truth(view).animals
    matches = match_instances([target.animal for target in targets], true_animals)
    assert len(matches) >= 3
    for index, (true_index, _) in matches.items():
        pose = targets[index].pose
        error = pose.position - dive.get_body_center(view, true_animals[true_index].identity)
        assert error @ np.linalg.solve(pose.covariance[:3, :3], error) < 7.8  # chi-squared, 95%


def test_process_applies_size_limits(pipeline, dive, dive_image):
    def list_lengths(**limits):
        pipeline.configure(Settings(tracking=False, **limits))
        return [target.pose.length for target in process_dive(pipeline, dive, 2).targets]

    pipeline.configure(Settings(min_size=0.001))
    result_without_range = pipeline.process(Frame.of(dive_image))
    assert not result_without_range.targets and result_without_range.withheld_count >= 3
    assert min(list_lengths(min_size=0.13)) >= 0.13 >= max(list_lengths(max_size=0.13))


def test_configure_filters_classes(pipeline, dive_image):
    pipeline.configure(Settings(classes=("Sea Urchin",)))
    targets = pipeline.process(Frame.of(dive_image)).targets
    assert {target.animal.class_id for target in targets} == {2}
    with pytest.raises(UserError, match="scallop"):
        pipeline.configure(Settings(classes=("scallop",)))


def test_process_applies_ignore_mask_file_and_topic(pipeline, dive_image, tmp_path):
    bottom_half = np.repeat(np.uint8([[0], [255]]), 24, axis=0)
    cv2.imwrite(str(tmp_path / "gripper.png"), bottom_half)
    pipeline.configure(Settings(ignore_mask=str(tmp_path / "gripper.png")))
    result = pipeline.process(Frame.of(dive_image))
    assert result.targets and all(target.animal.centroid[1] < 240 for target in result.targets)
    assert not result.segmentation.mask[240:].any()
    top_half = BAG_MESSAGES.make_image(make_header(), 255 - bottom_half)
    pipeline.sensors.add_message(topics.IGNORE_MASK, top_half, 1.0)
    assert pipeline.process(Frame.of(dive_image)).blind == "masked"


@pytest.mark.parametrize("tracking", [False, True])
def test_process_includes_every_target_in_mask(dive_image, tracking):
    pipeline = Pipeline(Settings(backend="cpu", score_threshold=0.3, tracking=tracking))
    pipeline.segmenter.calibration = replace(pipeline.segmenter.calibration, mask_threshold=1)
    for time in (1.0, 1.1, 1.2):
        result = pipeline.process(Frame.of(dive_image), time)
    pixel_count = sum(len(target.animal.mask.points) for target in result.targets)
    assert np.count_nonzero(result.segmentation.working_mask) == pixel_count > 0


def test_process_scores_padded_frame_as_in_fp32(pipeline, dive_image):
    frame = Frame.of(cv2.resize(dive_image, (1400, 600)))  # padding raises the normalized contrast
    scores, expected_scores = (
        sorted(animal.score for animal in list_untruncated_animals(instance.process(frame)))[-3:]
        for instance in (pipeline, Pipeline(Settings(backend="cpu", precision="fp32")))
    )
    assert len(scores) == 3 and scores == pytest.approx(expected_scores, abs=0.05)
