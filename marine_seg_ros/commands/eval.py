"""`marine-seg eval`."""

import logging
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from marine_seg_ros.commands.shared.report_arguments import add_report_arguments, run_report
from marine_seg_ros.commands.shared.settings_arguments import add_settings_arguments, read_settings
from marine_seg_ros.datasets.dataset import open_dataset
from marine_seg_ros.errors import UserError
from marine_seg_ros.evaluation.held_out import (
    TRAINING_SPLIT_WARNING,
    TrainingRecord,
    read_training_record,
    select_held_out_entries,
)
from marine_seg_ros.sources.dataset import open_dataset_source
from marine_seg_ros.sources.frame_source import FrameSource

_logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data",
        type=Path,
        help="a directory of labelled images, or a run directory to score on its held-out images",
    )
    parser.add_argument("--split", help="default: test if there is one, else val, else all images")
    add_report_arguments(parser)
    add_settings_arguments(
        parser, ("model", "backend", "precision", "input_size", "threads", "score_threshold")
    )


def run(args: Namespace) -> int:
    settings, data_directory = read_settings(args), args.data
    if (args.data / "run.json").is_file():
        data_directory = _find_run_dataset(args.data)
        settings = replace(settings, model=args.model or str(args.data))

    def open_labelled_source(
        classes: tuple[str, ...], records: list[TrainingRecord]
    ) -> FrameSource:
        dataset = open_dataset(data_directory, classes).remap_classes(classes)
        splits = {entry.split for entry in dataset.entries}
        split = args.split or next((name for name in ("test", "val") if name in splits), None)
        if splits == {"train"} and not records:
            split = split or "train"
        source = open_dataset_source(select_held_out_entries(dataset, split, records), split)
        if not split and not records and Path(settings.model).exists():
            source.warnings.append(
                f"{data_directory} has no test or val split, and {settings.model} has no "
                "images.json beside it. If it was trained on these images, the scores are too high."
            )
        elif not split and not records and data_directory.resolve().name.lower() == "train":
            source.warnings.append(TRAINING_SPLIT_WARNING)
        return source

    return run_report(args, settings, args.data, open_labelled_source)


def _find_run_dataset(run_directory: Path) -> Path:
    record = read_training_record(run_directory)
    if record is None or not record.dataset_directories:
        raise UserError(
            f"{run_directory} does not record its data. "
            f"Run `marine-seg eval DATA --model {run_directory}`."
        )
    first_directory, *other_directories = record.dataset_directories
    for directory in other_directories:
        _logger.info("to score %s too, pass it with --model %s", directory, run_directory)
    return first_directory
