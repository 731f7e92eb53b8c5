from dataclasses import replace

import pytest
from helpers.tiny_model import write_tiny_model

from marine_seg_ros.inference import cpu_precision
from marine_seg_ros.inference.cpu_precision import measure_inference_durations, select_cpu_precision
from marine_seg_ros.inference.model_file import get_int8_path
from marine_seg_ros.inference.model_runner import ModelRunner


@pytest.fixture
def configure_cpu(tiny_model, monkeypatch):
    def configure(machine, native_precisions, narrow_weights=True, durations=None):
        path = get_int8_path(tiny_model.path)
        write_tiny_model(path, quantized_from=tiny_model.sha256, narrow_weights=narrow_weights)
        monkeypatch.setattr("platform.machine", lambda: machine)
        monkeypatch.setattr(cpu_precision, "get_native_precisions", lambda: native_precisions)
        monkeypatch.setattr(cpu_precision, "measure_inference_durations", lambda *_: durations)

    return configure


@pytest.mark.parametrize(
    ("machine", "native_precisions", "narrow_weights", "expected"),
    [
        ("x86_64", ["fp32"], True, "int8"),
        ("x86_64", ["fp32"], False, "fp32"),
        ("aarch64", ["fp16", "fp32"], True, "fp16"),
    ],
)
def test_select_cpu_precision_without_bf16(
    tiny_model, configure_cpu, machine, native_precisions, narrow_weights, expected
):
    configure_cpu(machine, native_precisions, narrow_weights)
    assert select_cpu_precision(tiny_model, 0) == expected


@pytest.mark.parametrize(("bf16_ms", "expected"), [(5.8, "bf16"), (6.6, "int8"), (9.0, "int8")])
def test_select_cpu_precision_measures_once(tiny_model, configure_cpu, bf16_ms, expected):
    configure_cpu("x86_64", ["bf16", "fp32"], durations={"int8": 6.7, "bf16": bf16_ms})
    assert select_cpu_precision(tiny_model, 0) == expected
    configure_cpu("x86_64", ["bf16", "fp32"], durations=None)
    assert select_cpu_precision(tiny_model, 0) == expected


def test_select_cpu_precision_keeps_int8_for_format_2(tiny_model, configure_cpu):
    configure_cpu("x86_64", ["bf16", "fp32"], durations={"int8": 2, "bf16": 1})
    assert select_cpu_precision(replace(tiny_model, format_version=2), 0) == "int8"


def test_select_cpu_precision_is_fixed_without_a_writable_cache(
    tiny_model, configure_cpu, monkeypatch
):
    configure_cpu("x86_64", ["bf16", "fp32"], durations={"int8": 2, "bf16": 1})
    monkeypatch.setenv("XDG_CACHE_HOME", str(tiny_model.path))  # a file
    assert ModelRunner(tiny_model, "cpu").precision == "int8"


def test_measure_inference_durations_times_each_precision(tiny_model):
    write_tiny_model(get_int8_path(tiny_model.path), quantized_from=tiny_model.sha256)
    durations = measure_inference_durations(tiny_model, ("int8", "fp32"), 1)
    assert durations.keys() == {"int8", "fp32"} and 0 < min(durations.values()) < float("inf")
