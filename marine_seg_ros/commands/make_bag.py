"""`marine-seg make-bag`."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from marine_seg_ros.class_names import MARINE_CLASSES
from marine_seg_ros.commands.shared.settings_arguments import (
    parse_positive_float,
    parse_positive_int,
)
from marine_seg_ros.commands.shared.source_arguments import add_topic_arguments, open_source
from marine_seg_ros.datasets.dataset import open_dataset
from marine_seg_ros.sources.bag_export import export_bag
from marine_seg_ros.sources.dataset import open_dataset_source
from marine_seg_ros.sources.frame_source import FrameSource
from marine_seg_ros.sources.label_matching import attach_dataset_labels
from marine_seg_ros.sources.synthetic import open_dive_source
from marine_seg_ros.synthetic.dive import Dive
from marine_seg_ros.utils.files import require_empty_output_path
from marine_seg_ros.utils.interrupts import raise_on_sigterm
from marine_seg_ros.utils.progress import log_warnings, show_progress


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add_source = parser.add_mutually_exclusive_group(required=True).add_argument
    add_source("source", type=Path, nargs="?", help="a video, or a directory of consecutive images")
    add_source("--dataset", type=Path, help="a directory of independent images with their labels")
    add_source(
        "--rendered",
        type=parse_positive_int,
        metavar="FRAMES",
        help="the rendered dive, with its sensors and ground truth",
    )
    add("--out", type=Path, required=True, help="a new bag directory")
    add("--labels", type=Path, help="a directory of labels for SOURCE, named as its frames")
    add("--split", help="use only this split of the labels")
    add("--rate", type=parse_positive_float, default=30.0, help="frames per second, for images")
    add("--jpeg", action="store_true", help="store JPEG images, which are smaller but lossy")
    add_topic_arguments(parser)


def run(args: Namespace) -> None:
    require_empty_output_path(args.out)
    source, classes = _open_labelled_source(args)
    frames = show_progress(source.iter_frames(), source.frame_count)
    with raise_on_sigterm():
        frame_count = export_bag(args.out, source, frames, classes, args.rate, args.jpeg)
    log_warnings(
        source.warnings + [f"label {name} matches no frame" for name in source.unmatched_labels]
    )
    print(f"{frame_count} frames written to {args.out}")


def _open_labelled_source(args: Namespace) -> tuple[FrameSource, tuple[str, ...]]:
    """Return the source, and the class names of its labels."""
    if args.rendered:
        return open_dive_source(Dive(), args.rendered, args.rate), MARINE_CLASSES
    if args.dataset:
        dataset = open_dataset(args.dataset, MARINE_CLASSES)
        return open_dataset_source(dataset, args.split), dataset.classes
    source = open_source(args.source, args)
    if not source.topics:
        source = replace(source, has_independent_frames=False)  # --rate makes images a sequence
    if not args.labels:
        return source, ()
    dataset = open_dataset(args.labels, MARINE_CLASSES, allow_missing_images=True)
    return attach_dataset_labels(source, dataset, args.split), dataset.classes
