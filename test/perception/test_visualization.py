import itertools

import numpy as np
import pytest

from marine_seg_ros.perception.decoding import Frame
from marine_seg_ros.perception.visualization import choose_label_box, draw_overlay


def test_choose_label_box_avoids_other_labels_with_30_animals():
    centers = np.random.default_rng(0).uniform(20, (620, 460), (30, 2)).astype(int)
    animal_boxes, label_boxes = np.hstack([centers - 20, centers + 20]), []
    for box in animal_boxes:
        label_boxes.append(choose_label_box(box, (30, 14), (640, 480), animal_boxes, label_boxes))
    for first, second in itertools.combinations(label_boxes, 2):
        assert (np.minimum(first[2:], second[2:]) <= np.maximum(first[:2], second[:2])).any()
    assert np.min(label_boxes) >= 0 and (np.max(label_boxes, axis=0)[2:] <= (640, 480)).all()


def test_draw_overlay_scales_text_and_lines_with_image(pipeline, dive_image):
    result = pipeline.process(Frame.of(dive_image))
    gray_frame = Frame.of(np.full_like(dive_image, 128))
    small_fraction, large_fraction = (
        (draw_overlay(gray_frame, result, pipeline.classes, size) != 128).any(axis=2).mean()
        for size in ((640, 480), (3840, 2880))
    )
    assert small_fraction > 0.01 and large_fraction == pytest.approx(small_fraction, rel=0.25)
