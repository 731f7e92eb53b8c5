import numpy as np
import pytest

from benchmarks.moved_frames import compute_idf1, track_moved_frames
from marine_seg_ros.perception.decoding import Frame


@pytest.fixture
def frames(pipeline, dive):
    view = dive.render_view(0)
    return track_moved_frames(pipeline, Frame.of(view.pixels), dive.create_ground_truth(view), 0)


def test_track_moved_frames_keeps_ids_under_camera_motion(frames):
    assert compute_idf1(frames) > 0.9


def test_compute_idf1_agrees_with_motmetrics(frames):
    motmetrics = pytest.importorskip("motmetrics", reason="motmetrics is not installed")
    switched = [
        (true_ids, [f"{track_id}/{index // 9}" for track_id in predicted_ids], is_match)
        for index, (true_ids, predicted_ids, is_match) in enumerate(frames)
    ]
    for sequence in (frames, switched):
        accumulator, numbers = motmetrics.MOTAccumulator(auto_id=True), {}
        for *id_lists, is_match in sequence:
            ids = ([numbers.setdefault(name, len(numbers)) for name in names] for names in id_lists)
            accumulator.update(*ids, np.where(is_match, 0.0, np.nan))
        expected = motmetrics.metrics.create().compute(accumulator, metrics=["idf1"])["idf1"].item()
        assert compute_idf1(sequence) == pytest.approx(expected)
