from dataclasses import replace

import numpy as np
import onnx
import pytest
from helpers.support import run_cli

from marine_seg_ros.inference.agreement import compute_agreement
from marine_seg_ros.inference.model_file import InputVariant, load_model
from marine_seg_ros.inference.model_runner import ModelRunner
from marine_seg_ros.inference.tensorrt.engine_validation import load_validation_images
from marine_seg_train.export import accuracy_check
from marine_seg_train.export.int8_quantization import compute_margin_drift, quantize_model
from marine_seg_train.export.onnx_export import export_onnx
from marine_seg_train.networks.weights_file import load_weights

SIZES = (192, 128), (256, 192)


@pytest.fixture(scope="module")
def model(tmp_path_factory, dive_image):
    trained = load_weights("multnet-rt")
    other_sizes = (InputVariant(SIZES[1], trained.info.calibration),)
    info = replace(trained.info, input_size=SIZES[0], other_sizes=other_sizes)
    path = tmp_path_factory.mktemp("export") / "model.onnx"
    export_onnx(replace(trained, info=info), path, dive_image)
    return load_model(path)


def test_export_onnx_stores_the_weights_once(model):
    assert [variant.input_size for variant in model.info.variants] == list(SIZES)
    assert len(model.file_content) < 1.1 * model.load_graph().ByteSize()


@pytest.mark.parametrize(("flag", "name"), [("--int8", "q.onnx"), ("--pack", "q.onnx.gz")])
def test_export_lossy_form_keeps_every_size(
    model, training_dataset, tmp_path, monkeypatch, flag, name
):
    monkeypatch.setattr(accuracy_check, "MAX_MIOU_LOSS", 100)
    datasets = training_dataset, training_dataset
    assert run_cli("export", model.path, flag, *datasets, "--out", tmp_path / name) == 0
    lossy_model = load_model(tmp_path / name)
    assert lossy_model.info.variants == model.info.variants
    assert lossy_model.info.quantized_from == (model.sha256 if flag == "--int8" else "")
    assert len(lossy_model.file_content) < len(model.file_content) / 2
    for size in SIZES:
        onnx.checker.check_model(lossy_model.select_size(size).load_graph(), full_check=True)
        image = load_validation_images(size)[0]
        outputs = (
            ModelRunner(form.select_size(size), "cpu")(image) for form in (lossy_model, model)
        )
        assert compute_agreement(*outputs) > 0.98


def test_export_writes_nothing_when_accuracy_falls(
    model, training_dataset, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(accuracy_check, "MAX_MIOU_LOSS", -100)
    assert (
        run_cli("export", model.path, "--pack", training_dataset, "--out", tmp_path / "q.gz") == 2
    )
    assert "points of mIoU" in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_export_rejects_a_suffix_of_another_form(training_dataset, tmp_path):
    command = "export", "multnet-rt", "--out"
    assert run_cli(*command, tmp_path / "p.onnx.gz") == 2
    assert run_cli(*command, tmp_path / "p.onnx", "--pack", training_dataset) == 2


def test_quantize_model_removes_the_margin_drift(model, tmp_path):
    images = load_validation_images(SIZES[0])
    (tmp_path / "q.onnx").write_bytes(quantize_model(model, images))
    assert np.abs(compute_margin_drift(model, load_model(tmp_path / "q.onnx"), images)).max() < 0.03
