from helpers.support import read_json, run_cli


def test_bench_reports_stages_and_memory(tmp_path):
    options = "--backend", "cpu", "--precision", "fp32", "--frames", 3
    assert run_cli("bench", *options, "--out", tmp_path / "bench.json") == 0
    [metrics] = read_json(tmp_path / "bench.json")["runs"]
    assert metrics["precision"] == "fp32" and metrics["memory_mb"] > 50
    assert {"network", "animals", "track", "mask", "total"} <= metrics["milliseconds"].keys()
