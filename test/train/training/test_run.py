import json
import os
import shutil
import subprocess
import sys

import pytest
import torch
from helpers.support import read_json, run_cli

from marine_seg_ros.class_names import MARINE_CLASSES
from marine_seg_ros.inference.model_file import load_model
from marine_seg_ros.ros.tools.node_process import wait_until
from marine_seg_train.networks.registry import build_network
from marine_seg_train.networks.weights_file import TrainedModel, load_weights, save_weights
from marine_seg_train.training import finalization
from marine_seg_train.training.run import compute_checkpoint_score

COMMAND = [sys.executable, "-m", "marine_seg_ros.cli"]


@pytest.fixture(scope="module")
def finished_run(training_dataset, tmp_path_factory):
    directory = tmp_path_factory.mktemp("finished") / "run"
    recipe = training_dataset / "tiny.yaml"
    assert run_cli("train", training_dataset, "--config", recipe, "--out", directory) == 0
    return directory


@pytest.fixture
def unfinished_run(finished_run, tmp_path):
    return shutil.copytree(finished_run, tmp_path / "run", ignore=shutil.ignore_patterns("*.onnx"))


def test_train_keeps_initial_classes_and_appends_new_ones(finished_run):
    assert load_model(finished_run / "model.onnx").info.classes == (*MARINE_CLASSES, "scallop")
    assert "'Sea Star' -> starfish" in (finished_run / "data.txt").read_text()
    assert {"curves.png", "samples.jpg"} <= {path.name for path in finished_run.iterdir()}


def test_train_keeps_initial_calibration_when_val_is_small(finished_run):
    initial, result = (load_weights(name).info.calibration for name in ("multnet-rt", finished_run))
    assert (result.threshold, result.weights[:4]) == (initial.threshold, initial.weights)


def test_train_records_images_so_that_eval_leaves_out_the_training_ones(
    finished_run, training_dataset, tmp_path
):
    assert (
        run_cli("eval", training_dataset, "--model", finished_run, "--out", tmp_path / "report")
        == 0
    )
    val_count = len(read_json(finished_run / "images.json")["val"])
    assert read_json(tmp_path / "report/metrics.json")["labelled_frames"] == val_count == 2


def test_export_of_a_run_has_the_runs_metadata(finished_run, tmp_path):
    assert run_cli("export", finished_run, "--out", tmp_path / "again.onnx") == 0
    assert load_model(tmp_path / "again.onnx").info == load_model(finished_run / "model.onnx").info


def test_train_refuses_a_cuda_graph_with_feature_distillation(build_train_arguments, capsys):
    assert run_cli(*build_train_arguments(extra_lines="cuda_graph: true\ndistil: 1\n")) == 2
    assert "cuda_graph" in capsys.readouterr().err


def test_train_refuses_a_finished_run(finished_run, build_train_arguments, capsys):
    assert run_cli(*build_train_arguments(), "--out", finished_run) == 2
    assert "finished run" in capsys.readouterr().err


def test_train_never_overwrites_weights_that_have_no_checkpoint(
    unfinished_run, build_train_arguments
):
    (unfinished_run / "checkpoint.pt").unlink()
    weights = (unfinished_run / "model.safetensors").read_bytes()
    assert run_cli(*build_train_arguments()) == 2
    (unfinished_run / "training.json").unlink()
    assert run_cli(*build_train_arguments(), "--seed", 1) == 2
    assert (unfinished_run / "model.safetensors").read_bytes() == weights


def test_train_resumes_with_the_stored_recipe_of_an_earlier_release(
    unfinished_run, training_dataset, capsys
):
    record = read_json(unfinished_run / "run.json")
    for name in ("prune", "retain", "keep_classes", "require_improvement", "other_input_sizes"):
        del record["recipe"][name]
    (unfinished_run / "run.json").write_text(json.dumps(record))
    assert run_cli("train", training_dataset, "--out", unfinished_run) == 0
    assert "resuming" in capsys.readouterr().out
    assert load_model(unfinished_run / "model.onnx").info.input_size == (128, 96)


def test_train_refuses_to_resume_with_other_settings(unfinished_run, build_train_arguments, capsys):
    assert run_cli(*build_train_arguments(), "--seed", 1) == 2
    assert "other data or settings" in capsys.readouterr().err


def test_train_runs_no_code_from_a_checkpoint(
    unfinished_run, build_train_arguments, tmp_path, capsys
):
    class CreatesDirectoryOnLoad:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "executed"),)

    torch.save(CreatesDirectoryOnLoad(), unfinished_run / "checkpoint.pt")
    assert run_cli(*build_train_arguments()) == 2
    assert "damaged" in capsys.readouterr().err and not (tmp_path / "executed").exists()


@pytest.mark.parametrize("optimizer", ["adamw", "muon"])
def test_train_resumes_a_killed_run_to_the_same_weights(
    build_train_arguments, tmp_path, capsys, optimizer
):
    complete, killed = (
        build_train_arguments(name, f"epochs: 8\noptimizer: {optimizer}\n")
        for name in ("complete", "killed")
    )
    with subprocess.Popen([*COMMAND, *killed]) as process:
        wait_until((tmp_path / "killed/checkpoint.pt").exists, "a checkpoint", 300)
        process.kill()
    assert run_cli(*killed) == 0 and "resuming" in capsys.readouterr().out
    assert run_cli(*complete) == 0
    expected, resumed = (
        torch.load(tmp_path / name / "checkpoint.pt", weights_only=True)["network"]
        for name in ("complete", "killed")
    )
    assert all(torch.allclose(expected[key], resumed[key], atol=1e-5) for key in expected)


def test_train_writes_no_model_that_is_worse_than_the_initial_one(
    build_train_arguments, tmp_path, capsys
):
    recipe = "init: multnet-rt\ninput_size: [384, 288]\ncrop: 64\nbatch_size: 2\nepochs: 1\n"
    assert run_cli(*build_train_arguments(recipe=recipe), "--learning-rate", 0.01) == 1
    output = capsys.readouterr()
    assert "before: val" in output.out and "worse on val" in output.err
    assert not (tmp_path / "run/model.onnx").exists()
    assert (tmp_path / "run/model.safetensors").exists()


def test_train_takes_several_datasets_and_input_sizes(
    build_train_arguments, training_dataset, tmp_path
):
    command, *arguments = build_train_arguments(
        extra_lines="other_input_sizes: [[160, 128]]\nepochs: 1\n"
    )
    second = shutil.copytree(training_dataset, tmp_path / "second")
    assert run_cli(command, second, *arguments, "--data-weights", 1) == 2
    assert run_cli(command, second, *arguments, "--data-weights", 1, 3, "--workers", 1) == 0
    assert read_json(tmp_path / "run/training.json")["samples"] == 16
    variants = load_model(tmp_path / "run/model.onnx").info.variants
    assert [variant.input_size for variant in variants] == [(128, 96), (160, 128)]


def test_train_in_two_processes_stops_within_the_time_budget(build_train_arguments, tmp_path):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    launcher += ["--master-addr", "127.0.0.1", *COMMAND[1:]]
    arguments = build_train_arguments(extra_lines="epochs: 9999\nminutes: 0.05\n")
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    subprocess.run([*launcher, *arguments], check=True, timeout=600, env=environment)
    sample_count = read_json(tmp_path / "run/training.json")["samples"]
    assert 0 < sample_count < 9999 and sample_count % 4 == 0
    assert (tmp_path / "run/model.onnx").exists()


def test_checkpoint_score_prefers_the_later_of_two_similar_checkpoints():
    last = {"miou": 77.8, "target_f1": 0.881, "progress": 1.0}
    similar, better = (last | {"progress": 0.375, "miou": miou} for miou in (77.9, 79.0))
    assert sorted([better, last, similar], key=compute_checkpoint_score) == [similar, last, better]


def test_fine_tuning_with_only_a_new_class_keeps_the_sizes_and_calibration_of_the_others(
    training_dataset, tmp_path, monkeypatch
):
    data = shutil.copytree(training_dataset, tmp_path / "data")
    (data / "classes.txt").write_text("sponge\nscallop\ncrab\n")
    monkeypatch.setattr(finalization, "MIN_ANIMALS_TO_RECALIBRATE", 1)
    assert run_cli("train", data, "--epochs", 1, "--out", tmp_path / "run") == 0
    before, after = (load_model(name).info.variants for name in ("multnet-rt", tmp_path / "run"))
    for old, new in zip(before, after, strict=True):
        assert (new.input_size, new.calibration.threshold) == (
            old.input_size,
            old.calibration.threshold,
        )
        assert new.calibration.weights[:4] == old.calibration.weights


def test_fine_tuning_a_full_width_model_with_only_a_new_class_adds_class_centres(
    build_train_arguments, training_dataset, tmp_path
):
    info = load_weights("multnet-rt").info
    initial_path = tmp_path / "initial.safetensors"
    save_weights(initial_path, TrainedModel(build_network("multnet-rt", 4, {}), {}, info))
    data = shutil.copytree(training_dataset, tmp_path / "data")
    (data / "classes.txt").write_text("sponge\nscallop\ncrab\n")
    command, _, *arguments = build_train_arguments(extra_lines="epochs: 1\n")
    assert run_cli(command, data, *arguments, "--init", initial_path) == 0
    assert load_weights(tmp_path / "run").options == {"class_centres": True}


def test_train_scores_the_initial_model_on_the_cpu_runtime(
    build_train_arguments, tmp_path, monkeypatch
):
    monkeypatch.setattr(finalization, "MIN_IMAGES_TO_COMPILE", 1)
    recipe = "init: multnet-rt\ninput_size: [128, 96]\nbatch_size: 2\nepochs: 1\n"
    assert run_cli(*build_train_arguments(recipe=recipe)) in (0, 1)  # 1: worse than the initial one
    assert read_json(tmp_path / "run/training.json")["initial_val"]["miou"] > 0
