import gzip
import json
import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
from helpers.tiny_model import CPU_SIZE, GPU_SIZE, create_tiny_info, write_tiny_model

from marine_seg_ros.errors import UserError
from marine_seg_ros.inference import model_file
from marine_seg_ros.inference.backend import BackendUnavailableError
from marine_seg_ros.inference.model_file import ModelInfo, find_model, get_int8_path, load_model


def rewrite_metadata(model, **fields):
    graph = onnx.load(model.path)
    graph.metadata_props[0].value = json.dumps(json.loads(model.info.to_json()) | fields)
    onnx.save(graph, model.path)


def test_model_info_json_round_trip():
    info = create_tiny_info(embedded_int8=True)
    assert ModelInfo.from_json(info.to_json()) == info


def test_model_info_reads_format_1():
    calibration = {"threshold": 0.68, "margins": [0, 0.5], "weights": [[-12, 3.9, 9, 0.3]] * 2}
    fields = {"format_version": 1, "network": "multnet-rt", "classes": ["background", "starfish"]}
    fields |= {"input_size": [416, 320], "calibration": calibration, "quantized_from": ""}
    info = ModelInfo.from_json(json.dumps(fields))
    assert (info.input_size, info.other_sizes, info.narrow_weights) == ((416, 320), (), False)
    assert (info.calibration.threshold, info.calibration.mask_threshold) == (0.68, 0)
    assert info.calibration.weights[1][:5] == [-12, 3.9, 9, 0.3, 0]


def test_model_file_is_valid_onnx_with_one_copy_of_the_weights(tiny_model):
    graph = onnx.load(tiny_model.path)
    onnx.checker.check_model(graph, full_check=True)
    assert sum(len(tensor.dims) == 4 for tensor in graph.graph.initializer) == 1
    for size in (CPU_SIZE, GPU_SIZE):
        graph = tiny_model.select_size(size).load_graph()
        onnx.checker.check_model(graph, full_check=True)
        assert len(graph.graph.initializer) == 3 and not graph.functions


@pytest.mark.parametrize(
    ("fields", "message"),
    [({"format_version": 99}, "upgrade"), ({"other_sizes": []}, "its metadata has")],
)
def test_load_model_rejects_invalid_metadata(tiny_model, fields, message):
    rewrite_metadata(tiny_model, **fields)
    with pytest.raises(UserError, match=message):
        load_model(tiny_model.path)


def test_load_model_rejects_a_file_without_metadata(tiny_model):
    graph = onnx.load(tiny_model.path)
    del graph.metadata_props[:]
    onnx.save(graph, tiny_model.path)
    with pytest.raises(UserError, match="no class names"):
        load_model(tiny_model.path)


def test_load_model_detects_a_flipped_bit_after_a_cached_load(tiny_model):
    content = bytearray(tiny_model.file_content)
    content[content.index(onnx.load(tiny_model.path).graph.initializer[0].raw_data) + 300] ^= 1
    tiny_model.path.write_bytes(content)
    with pytest.raises(UserError, match="checksum"):
        load_model(tiny_model.path)


@pytest.mark.parametrize(
    "corrupt",
    [lambda b: b[:-9], lambda b: b[:500] + bytes(40) + b[540:], lambda b: b"", gzip.decompress],
)
def test_load_model_rejects_a_corrupt_gzip_file(tiny_model, tmp_path, corrupt):
    (tmp_path / "m.onnx.gz").write_bytes(corrupt(gzip.compress(tiny_model.file_content)))
    with pytest.raises(UserError, match="corrupt"):
        load_model(tmp_path / "m.onnx.gz")


def test_load_model_limits_the_decompressed_size(tmp_path, monkeypatch):
    (tmp_path / "m.onnx.gz").write_bytes(gzip.compress(bytes(100_000)))
    monkeypatch.setattr(model_file, "MAX_BYTES", 10_000)
    with pytest.raises(UserError, match="over the limit"):
        load_model(tmp_path / "m.onnx.gz")


def test_load_int8_ignores_a_file_from_another_model(tiny_model):
    path = get_int8_path(tiny_model.path)
    write_tiny_model(path, quantized_from="0" * 64)
    assert tiny_model.load_int8() is None
    with pytest.raises(BackendUnavailableError, match="--int8"):
        tiny_model.select_precision("int8")
    write_tiny_model(path, quantized_from=tiny_model.sha256)
    assert tiny_model.select_size(GPU_SIZE).load_int8().info.input_size == GPU_SIZE


def test_find_model_prefers_the_float_file_to_its_packed_form(tmp_path, monkeypatch):
    (tmp_path / "models").mkdir()
    for name in ("a.onnx", "a.onnx.gz", "a.int8.onnx", "b.onnx.gz"):
        (tmp_path / "models" / name).touch()
    monkeypatch.setattr(model_file, "find_share_directory", lambda: tmp_path)
    assert (find_model("a").name, find_model("b").name) == ("a.onnx", "b.onnx.gz")


def test_find_model_resolves_a_run_directory(tmp_path):
    with pytest.raises(UserError, match=r"has no model\.onnx"):
        find_model(tmp_path)
    (tmp_path / "model.onnx").touch()
    assert find_model(tmp_path) == tmp_path / "model.onnx"


def test_cached_model_gives_the_same_output_without_importing_onnx(tiny_model):
    script = (
        "import sys, numpy\n"
        "from marine_seg_ros.inference.model_file import load_model\n"
        "from marine_seg_ros.inference.model_runner import ModelRunner\n"
        "maps = ModelRunner(load_model(sys.argv[1]), 'cpu')(numpy.ones((24, 32, 3), 'u1'))\n"
        "print(int('onnx' in sys.modules), maps.sum())"
    )
    command = [sys.executable, "-c", script, os.fspath(tiny_model.path)]
    first, second = (np.array(subprocess.check_output(command).split(), float) for _ in range(2))
    assert (first[0], second[0]) == (1, 0) and first[1] == second[1]


def test_model_info_reads_a_calibration_with_a_peak_threshold():
    info = load_model("multnet-rt").info
    stored = info.to_json().replace('"mask_threshold"', '"peak_threshold": 0.2, "mask_threshold"')
    assert "peak_threshold" in stored and ModelInfo.from_json(stored) == info
