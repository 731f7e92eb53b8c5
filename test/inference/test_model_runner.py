from contextlib import closing

import numpy as np
import pytest
from helpers.tiny_model import CPU_SIZE, GPU_SIZE, create_image

from marine_seg_ros.errors import UserError
from marine_seg_ros.inference.agreement import MIN_AGREEMENT, compute_agreement
from marine_seg_ros.inference.backend import BackendError, BackendUnavailableError
from marine_seg_ros.inference.model_file import load_model
from marine_seg_ros.inference.model_runner import ModelRunner
from marine_seg_ros.inference.openvino_backend import get_native_precisions
from marine_seg_ros.inference.tensorrt import cuda_runtime, engine_cache
from marine_seg_ros.inference.tensorrt.engine_validation import load_validation_images
from marine_seg_ros.pipeline import Pipeline
from marine_seg_ros.settings import Settings


def fill_with_nan(maps):
    maps[...] = np.nan


@pytest.mark.parametrize("precision", [*get_native_precisions(), "int8"])
def test_runner_agrees_with_pytorch_on_the_cpu(precision):
    pytest.importorskip("torch", reason="PyTorch is not installed")
    from marine_seg_train.networks.inference_wrapper import run_network
    from marine_seg_train.networks.weights_file import load_weights

    runner = ModelRunner(load_model("multnet-rt"), "cpu", precision)
    network, images = load_weights("multnet-rt").network, load_validation_images(runner.input_size)
    outputs = [runner(image) for image in images]  # the first must outlive the later calls
    assert (runner.name, runner.precision) == ("cpu", precision)
    for maps, image in zip(outputs, images, strict=True):
        assert maps.dtype == np.float32
        assert compute_agreement(maps, run_network(network, image)) >= MIN_AGREEMENT


def test_runner_without_a_driver_uses_the_cpu_only_under_auto(tiny_model, monkeypatch):
    monkeypatch.setattr(cuda_runtime, "DRIVER_LIBRARY", "libmissing.so")
    runner = ModelRunner(tiny_model)
    assert (runner.name, runner.input_size, runner.fallback_reasons) == ("cpu", CPU_SIZE, ())
    assert "auto: no NVIDIA driver" in str(runner)
    with pytest.raises(BackendUnavailableError, match="no NVIDIA driver"):
        ModelRunner(tiny_model, "tensorrt")


def test_runner_rejects_a_precision_that_the_cpu_lacks(tiny_model, monkeypatch):
    target = "marine_seg_ros.inference.openvino_backend.get_native_precisions"
    monkeypatch.setattr(target, lambda: ["fp32"])
    with pytest.raises(BackendUnavailableError, match="no bf16"):
        ModelRunner(tiny_model, "cpu", "bf16")


def test_runner_takes_the_largest_size_and_its_calibration_on_tensorrt(tiny_model, fake_gpu):
    with closing(ModelRunner(tiny_model)) as runner:
        assert (runner.name, runner.precision, runner.input_size) == ("tensorrt", "fp16", GPU_SIZE)
        assert runner.calibration.threshold == 0.75 and runner.fallback_reasons == ()
        reference, image = (
            ModelRunner(tiny_model, "cpu", "fp32", 0, "64x48"),
            create_image(GPU_SIZE),
        )
        assert np.allclose(runner(image), reference(image), atol=1e-4)
    assert not fake_gpu.runtime.allocations


@pytest.mark.parametrize("text", ["64x48", " 64 X 48", "64\u00d748"])
def test_runner_parses_input_size(tiny_model, text):
    assert ModelRunner(tiny_model, "cpu", input_size=text).input_size == GPU_SIZE


@pytest.mark.parametrize("text", ["48x64", "large", "", "64"])
def test_runner_lists_the_sizes_for_an_invalid_input_size(tiny_model, text):
    with pytest.raises(UserError, match="32x24, 64x48"):
        ModelRunner(tiny_model, "cpu", input_size=text)


@pytest.mark.parametrize("fault", ["build_failures", "load_failures", "output_faults"])
def test_runner_falls_back_to_fp32_and_then_to_the_cpu(tiny_model, fake_gpu, fault, caplog):
    getattr(fake_gpu, fault).update({"fp16": fill_with_nan})
    with closing(ModelRunner(tiny_model)) as runner:
        assert (runner.name, runner.precision, runner.input_size) == ("tensorrt", "fp32", GPU_SIZE)
        assert runner.fallback_reasons[0].startswith("tensorrt fp16 failed: ")
    assert "tensorrt fp16 failed" in caplog.text and "tensorrt fp16 failed" in str(runner)

    engine_cache.get_engine_cache(
        fake_gpu.trt, tiny_model.select_size(GPU_SIZE), "fp32", "Fake GPU (sm_87)"
    ).plan.path.unlink()
    getattr(fake_gpu, fault).update({"fp32": fill_with_nan})
    runner = ModelRunner(tiny_model)
    assert (runner.name, runner.input_size, runner.calibration.threshold) == ("cpu", CPU_SIZE, 0.5)
    assert len(runner.fallback_reasons) == 2 and not fake_gpu.runtime.allocations
    with pytest.raises(BackendError):
        ModelRunner(tiny_model, "tensorrt")


def test_runner_keeps_a_requested_precision(tiny_model, fake_gpu):
    fake_gpu.build_failures.add("fp16")
    with pytest.raises(BackendError, match="nullptr"):
        ModelRunner(tiny_model, "tensorrt", "fp16")
    assert fake_gpu.builds == ["fp16"]


def test_runner_names_a_cuda_initialization_error(tiny_model, fake_gpu):
    fake_gpu.runtime.errors["cudaGetDeviceProperties"] = "cudaErrorInsufficientDriver"
    (reason,) = ModelRunner(tiny_model).fallback_reasons
    assert "cudaErrorInsufficientDriver" in reason and "CUDA 12.2" in reason
    with pytest.raises(BackendError, match="cudaErrorInsufficientDriver"):
        ModelRunner(tiny_model, "tensorrt")


def test_runner_reopens_in_a_safer_precision_after_non_finite_output(tiny_model, fake_gpu):
    runner, image = ModelRunner(tiny_model), create_image(GPU_SIZE)
    fake_gpu.output_faults["fp16"] = fill_with_nan
    with pytest.raises(BackendError, match="NaN"):
        runner(image)
    runner.reopen()
    assert runner.precision == "fp32" and "NaN" in runner.fallback_reasons[0]
    assert np.isfinite(runner(image)).all()


def test_runner_reopens_the_same_engine_after_a_transient_error(tiny_model, fake_gpu):
    runner = ModelRunner(tiny_model)
    fake_gpu.runtime.errors["cudaGraphLaunch"] = "cudaErrorLaunchTimeout"
    with pytest.raises(BackendError, match="cudaErrorLaunchTimeout"):
        runner(create_image(GPU_SIZE))
    fake_gpu.runtime.errors.clear()
    runner.reopen()
    assert runner.precision == "fp16" and fake_gpu.builds == ["fp16"]
    assert len(fake_gpu.runtime.allocations) == 4


def test_pipeline_takes_the_cpu_size_after_a_persistent_cuda_error(tiny_model, fake_gpu):
    pipeline = Pipeline(Settings(model=str(tiny_model.path)))
    assert (pipeline.input_size, pipeline.threshold) == (GPU_SIZE, 0.75)
    fake_gpu.runtime.errors["cudaStreamCreateWithFlags"] = "cudaErrorIllegalAddress"
    pipeline.reopen_backend()
    assert (pipeline.input_size, pipeline.threshold) == (CPU_SIZE, 0.5)
    assert "cudaErrorIllegalAddress" in str(pipeline.runner)
    assert fake_gpu.builds == ["fp16"]  # a rebuild would leave the node blind for minutes
