import re
from contextlib import closing

import numpy as np
import pytest
from helpers.fake_gpu import FakeGpu
from helpers.support import run_cli
from helpers.tiny_model import CPU_SIZE, GPU_SIZE, create_image

from marine_seg_ros.inference.tensorrt import engine_cache
from marine_seg_ros.inference.tensorrt.engine_loader import open_engine, require_gpu
from marine_seg_ros.inference.tensorrt.engine_validation import EngineValidationError


def scale_channel(channel, factor):
    def corrupt_maps(maps):
        maps[channel] *= factor

    return corrupt_maps


@pytest.mark.parametrize(
    ("channel", "factor", "message"),
    [
        (0, 2, "classes agree"),
        (1, 1.2, "margin map"),
        (2, 0, "centre map"),
        (3, -1, "x offset map"),
        (4, 0.8, "y offset map"),
        (4, np.nan, "NaN or infinity"),
    ],
)
def test_open_engine_rejects_an_error_in_any_map(tiny_model, fake_gpu, channel, factor, message):
    fake_gpu.output_faults["fp16"] = scale_channel(channel, factor)
    for _ in range(2):
        with pytest.raises(EngineValidationError, match=message):
            open_engine(*require_gpu(), tiny_model, "fp16")
    assert fake_gpu.builds == ["fp16"] and not fake_gpu.runtime.allocations
    assert not list(tiny_model.path.parent.rglob("*.plan"))


def test_open_engine_rebuilds_for_another_size_precision_or_recipe(
    tiny_model, fake_gpu, monkeypatch
):
    def count_builds(size, precision):
        open_engine(*require_gpu(), tiny_model.select_size(size), precision).close()
        return len(fake_gpu.builds)

    assert count_builds(CPU_SIZE, "fp16") == count_builds(CPU_SIZE, "fp16") == 1
    assert count_builds(GPU_SIZE, "fp16") == 2 and count_builds(GPU_SIZE, "fp32") == 3
    monkeypatch.setattr(engine_cache, "BUILD_RECIPE_VERSION", -1)
    assert count_builds(GPU_SIZE, "fp32") == 4


def test_open_engine_runs_without_a_cuda_graph(tiny_model, fake_gpu):
    fake_gpu.runtime.errors["cudaGraphInstantiate"] = "cudaErrorNotSupported"
    with closing(open_engine(*require_gpu(), tiny_model, "fp16")) as backend:
        assert not backend.uses_cuda_graph
        assert backend(create_image(CPU_SIZE)).shape == (5, 6, 8)


def test_cuda_calls_match_the_real_signatures(tiny_model, monkeypatch):
    runtime = pytest.importorskip("cuda.bindings.runtime", reason="cuda-python is not installed")
    fake_gpu = FakeGpu(monkeypatch)
    open_engine(*require_gpu(), tiny_model, "fp16").close()
    assert len(fake_gpu.runtime.argument_counts) >= 14
    for name, argument_count in fake_gpu.runtime.argument_counts.items():
        parameters = re.search(r"\((.*)\)", getattr(runtime, name).__doc__.splitlines()[0])[1]
        assert argument_count == len(parameters.split(",")), name
    for enum_name in ("cudaError_t", "cudaMemcpyKind", "cudaStreamCaptureMode"):
        members = vars(getattr(fake_gpu.runtime, enum_name))
        assert members.keys() <= getattr(runtime, enum_name).__members__.keys()


def test_build_engine_command_retries_a_rejected_engine(tiny_model, fake_gpu, capsys):
    command = "build-engine", "--model", tiny_model.path
    fake_gpu.output_faults["fp16"] = scale_channel(2, 0)
    assert run_cli(*command, "--precision", "fp16") == 2
    assert run_cli(*command) == 0 and "fp32, 64x48" in capsys.readouterr().out
    fake_gpu.output_faults.clear()
    assert run_cli(*command) == 0 and "fp16, 64x48" in capsys.readouterr().out
    fake_gpu.builds.clear()
    open_engine(*require_gpu(), tiny_model.select_size(GPU_SIZE), "fp16").close()
    assert not fake_gpu.builds


@pytest.mark.parametrize(("load_failures", "level"), [((), "ok"), (("fp16", "fp32"), "warn")])
def test_doctor_says_ok_only_for_a_gpu_that_runs_an_engine(
    tiny_model, fake_gpu, capsys, load_failures, level
):
    fake_gpu.load_failures.update(load_failures)
    run_cli("doctor", "--model", tiny_model.path)
    findings = [line.split()[:2] for line in capsys.readouterr().out.splitlines()]
    assert [first for first, title in findings if title == "GPU"] == [level]
    assert findings[-1] == [level, "model"]
