"""Real engine builds, which TensorRT-RTX does without a GPU."""

import pytest
from helpers.fake_gpu import FakeEngine
from helpers.support import run_cli
from helpers.tiny_model import GPU_SIZE

from marine_seg_ros.inference.backend import BackendUnavailableError
from marine_seg_ros.inference.tensorrt.engine_builder import build_engine, import_tensorrt


@pytest.fixture
def trt():
    try:
        return import_tensorrt()
    except BackendUnavailableError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_build_engine_accepts_the_default_model(trt, precision, tmp_path, capsys):
    assert run_cli("build-engine", "--precision", precision, "--out", tmp_path / "e.plan") == 0
    assert (tmp_path / "e.plan").stat().st_size > 1_000_000
    assert precision in capsys.readouterr().out


def test_build_engine_accepts_another_input_size(trt, tiny_model):
    assert len(build_engine(trt, tiny_model.select_size(GPU_SIZE), "fp16", has_gpu=False)) > 1000


def test_fake_engine_has_only_methods_of_the_real_bindings(trt):
    method_names = {name for name in vars(FakeEngine) if not name.startswith("_")}
    assert method_names <= {*dir(trt.ICudaEngine), *dir(trt.IExecutionContext)}
    assert hasattr(trt.Runtime, "deserialize_cuda_engine")
