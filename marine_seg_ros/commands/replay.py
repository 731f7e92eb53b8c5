"""`marine-seg replay`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from marine_seg_ros.commands.shared.report_arguments import add_report_arguments, run_report
from marine_seg_ros.commands.shared.settings_arguments import add_settings_arguments, read_settings
from marine_seg_ros.commands.shared.source_arguments import add_topic_arguments, open_source
from marine_seg_ros.datasets.dataset import open_dataset
from marine_seg_ros.evaluation.held_out import TrainingRecord, select_held_out_entries
from marine_seg_ros.sources.frame_source import FrameSource
from marine_seg_ros.sources.label_matching import attach_dataset_labels


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("bag", type=Path, help="an MCAP, sqlite3 or ROS 1 bag, or a video")
    add_report_arguments(parser)
    group = parser.add_argument_group("ground truth")
    add_labels = group.add_mutually_exclusive_group().add_argument
    add_labels("--labels", type=Path, help="a directory of labels, named by frame number or stamp")
    add_labels(
        "--truth-topic", help="a mask topic; default: one with truth, gt or label in its name"
    )
    group.add_argument("--split", help="use only this split of the labels")
    add_topic_arguments(parser)
    add_settings_arguments(parser)


def run(args: Namespace) -> int:
    def open_labelled_source(
        classes: tuple[str, ...], records: list[TrainingRecord]
    ) -> FrameSource:
        if not args.labels:
            return open_source(args.bag, args, classes, args.truth_topic)
        dataset = open_dataset(args.labels, classes, allow_missing_images=True).remap_classes(
            classes
        )
        dataset = select_held_out_entries(dataset, args.split, records)
        return attach_dataset_labels(open_source(args.bag, args), dataset, args.split)

    return run_report(args, read_settings(args), args.bag, open_labelled_source)
