"""Argument parsing, data loading and result printing that the benchmarks share."""

import json
import os
from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from marine_seg_ros.class_names import MARINE_CLASSES
from marine_seg_ros.datasets.dataset import open_dataset
from marine_seg_ros.datasets.ground_truth import GroundTruth
from marine_seg_ros.perception.decoding import Frame
from marine_seg_ros.perception.resizing import Size

LabelledFrame = tuple[Frame, GroundTruth]
SUMMARY_METRICS = ("miou", "target_f1", "precision", "recall", "false_targets_per_frame")


def create_data_parser(description: str | None) -> ArgumentParser:
    parser = ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the seabed dataset")
    return parser


def iter_labelled_frames(
    root: Path,
    split: str | None,
    stride: int = 1,
    classes: tuple[str, ...] = MARINE_CLASSES,
    min_decode_size: Size | None = None,
) -> Iterator[LabelledFrame]:
    """Yield every `stride`-th frame of `split`, with its ground truth in the ids of `classes`."""
    dataset = open_dataset(root).remap_classes(classes)
    for entry in dataset.select_split(split)[::stride]:
        frame = dataset.load_frame(entry, min_decode_size)
        yield frame, dataset.load_ground_truth(entry, frame.size)


def describe_hardware() -> str:
    from marine_seg_ros.inference.openvino_backend import get_cpu_name

    return f"{get_cpu_name()}, {len(os.sched_getaffinity(0))} cores"


def summarize_metrics(metrics: dict[str, Any]) -> dict[str, Any]:
    """Return the `SUMMARY_METRICS` that are defined, rounded."""
    return {key: round(metrics[key], 3) for key in SUMMARY_METRICS if metrics.get(key) is not None}


def print_result(name: str, result: object) -> None:
    print(name, json.dumps(result), flush=True)
