import cv2
import pytest
from helpers.support import compute_foreground_iou, read_json, run_cli
from huggingface_hub import try_to_load_from_cache

from marine_seg_ros.datasets.ground_truth import create_ground_truth_from_mask
from marine_seg_ros.inference.model_file import load_model
from marine_seg_train.data.sample_cache import SampleCache
from marine_seg_train.distillation.stored_targets import store_teacher_outputs
from marine_seg_train.networks.modules.dinov2 import DINO


@pytest.mark.parametrize("width", [640, 200])
def test_store_teacher_outputs_aligns_with_an_image_of_any_shape(dive, tmp_path, width):
    view, cache = dive.render_view(0), SampleCache(tmp_path / "cache", (384, 288))
    columns = slice(320 - width // 2, 320 + width // 2)
    mask = dive.create_ground_truth(view).mask[:, columns]
    cache.add_image(view.pixels[:, columns], create_ground_truth_from_mask(mask))
    store_teacher_outputs(cache, load_model("multnet-rt"))
    expected = cache[0].mask
    outputs = cv2.resize(cache.load_distillation_target(0, "teacher_outputs"), expected.shape[::-1])
    predicted = (1 + outputs[..., 2:].argmax(axis=2)) * (outputs[..., 0] > 0)
    assert compute_foreground_iou(predicted, expected) > 0.7


def test_train_refuses_a_teacher_with_other_classes(build_train_arguments, tmp_path, capsys):
    assert run_cli(*build_train_arguments(extra_lines="teacher: multnet-rt\n")) == 2
    assert "Train a teacher" in capsys.readouterr().err and not (tmp_path / "run").exists()


def test_train_adds_the_teachers_loss(build_train_arguments, tmp_path):
    assert run_cli(*build_train_arguments("plain")) == 0
    assert run_cli(*build_train_arguments("distilled", f"teacher: {tmp_path / 'plain'}\n")) == 0
    plain, distilled = (
        read_json(tmp_path / name / "training.json")["history"][0]["loss"]
        for name in ("plain", "distilled")
    )
    assert distilled > plain + 0.1


def test_train_with_feature_distillation_reduces_the_loss(build_train_arguments, tmp_path):
    if not isinstance(try_to_load_from_cache(DINO, "model.safetensors"), str):
        pytest.skip(f"{DINO} is not downloaded; run `hf download {DINO}`")
    assert run_cli(*build_train_arguments(extra_lines="distil: 10\nretain: 0\n")) == 0
    first, *_, last = read_json(tmp_path / "run/training.json")["history"]
    assert first["loss"] > last["loss"] and (tmp_path / "run/model.onnx").exists()
