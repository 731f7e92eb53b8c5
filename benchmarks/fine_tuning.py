"""Add the class `scallop` from 100 contest frames, and score every class before and after.

contest/ is read from the directory that holds DATA. Only the scallops are labelled, with boxes.
"""

import csv
import tempfile
from collections import defaultdict
from pathlib import Path

import cv2

from benchmarks.accuracy import compute_metrics
from benchmarks.common import (
    create_data_parser,
    iter_labelled_frames,
    print_result,
    summarize_metrics,
)
from marine_seg_ros.cli import main as run_command
from marine_seg_ros.pipeline import Pipeline
from marine_seg_ros.settings import Settings

FRAME_COUNT = 100


def write_scallop_dataset(contest_directory: Path, output_directory: Path) -> None:
    """Write evenly spaced training frames that have scallops, with YOLO boxes."""
    boxes = defaultdict(list)
    with (contest_directory / "train_scallops.csv").open() as file:
        for row in csv.DictReader(file):
            boxes[row["file_name"]].append([float(row[k]) for k in ("x", "y", "width", "height")])
    output_directory.mkdir()
    (output_directory / "classes.txt").write_text("scallop\n")
    for name in sorted(boxes)[:: len(boxes) // FRAME_COUNT][:FRAME_COUNT]:
        image_path = contest_directory / "train" / name
        image = cv2.imread(str(image_path))
        assert image is not None
        height, width = image.shape[:2]
        lines = (
            f"0 {(x + w / 2) / width} {(y + h / 2) / height} {w / width} {h / height}\n"
            for x, y, w, h in boxes[name]
        )
        (output_directory / name).write_bytes(image_path.read_bytes())
        (output_directory / name).with_suffix(".txt").write_text("".join(lines))


def main() -> None:
    parser = create_data_parser(__doc__)
    parser.add_argument("--epochs", default="50")
    parser.add_argument("--split", default="test")
    args = parser.parse_args()
    contest_directory = args.data.resolve().parent / "contest"
    with tempfile.TemporaryDirectory() as temporary_directory:
        data, run = Path(temporary_directory, "scallops"), Path(temporary_directory, "run")
        write_scallop_dataset(contest_directory, data)
        arguments = ["train", str(data), "--out", str(run), "--epochs", args.epochs]
        if exit_code := run_command(arguments):
            raise SystemExit(exit_code)
        for stage, model in (("before", "multnet-rt"), ("after", str(run))):
            pipeline = Pipeline(Settings(model=model, precision="fp32"))
            for root in (args.data, contest_directory):
                frames = iter_labelled_frames(root, args.split, classes=pipeline.classes)
                metrics = compute_metrics(pipeline, frames)
                scores = {name: round(f1 or 0, 3) for name, f1 in metrics["f1"].items()}
                print_result(f"{root.name}, {stage}", summarize_metrics(metrics) | scores)


if __name__ == "__main__":
    main()
