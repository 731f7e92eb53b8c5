import pytest
from helpers.fake_gpu import FakeGpu
from helpers.tiny_model import write_tiny_model


@pytest.fixture
def tiny_model(tmp_path, monkeypatch):
    """The model, with an empty cache directory."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return write_tiny_model(tmp_path / "tiny.onnx")


@pytest.fixture
def fake_gpu(monkeypatch):
    return FakeGpu(monkeypatch)
