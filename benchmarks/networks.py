"""Trains every recipe in recipes/seabed and recipes/leaves, and prints their test scores."""

import json
import sys
from argparse import ArgumentParser
from contextlib import redirect_stdout
from pathlib import Path

from marine_seg_ros.cli import main as run_cli
from marine_seg_train.networks.weights_file import load_weights
from marine_seg_train.recipe import RECIPES

COLUMNS = ("Recipe", "Parameters", "Samples", "mIoU", "MPA", "Accuracy", "Foreground IoU")
METRIC_KEYS = ("miou", "mpa", "accuracy", "foreground_iou")


def train_and_evaluate(recipe_name: str, data: Path, run_directory: Path) -> str:
    """Return the recipe's table row. Steps whose output exists in `run_directory` are skipped."""
    model_path, test_directory = run_directory / "model.onnx", run_directory / "test"
    with redirect_stdout(sys.stderr):
        if not model_path.exists():
            run_cli(["train", str(data), "--config", recipe_name, "--out", str(run_directory)])
        if not test_directory.exists():
            run_cli(["eval", str(data), "--model", str(model_path), "--out", str(test_directory)])
    metrics = json.loads((test_directory / "metrics.json").read_bytes())
    sample_count = json.loads((run_directory / "training.json").read_bytes())["samples"]
    parameters = load_weights(run_directory).network.parameters()
    parameter_count = sum(parameter.numel() for parameter in parameters)
    scores = " | ".join(f"{metrics[key]:.1f}" for key in METRIC_KEYS)
    return f"| `{recipe_name}` | {parameter_count / 1e6:.1f} M | {sample_count:,} | {scores} |"


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that holds seabed/ and leaves/")
    parser.add_argument("runs", type=Path, help="the output directory; finished runs are reused")
    args = parser.parse_args()
    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    for recipe in sorted(RECIPES.glob("*/*.yaml")):
        name = f"{recipe.parent.name}/{recipe.stem}"
        print(
            train_and_evaluate(name, args.data / recipe.parent.name, args.runs / name), flush=True
        )


if __name__ == "__main__":
    main()
