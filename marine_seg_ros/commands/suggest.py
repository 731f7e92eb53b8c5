"""`marine-seg suggest`."""

from argparse import ArgumentParser, Namespace
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from marine_seg_ros.commands.shared.settings_arguments import (
    add_settings_arguments,
    parse_positive_int,
    read_settings,
)
from marine_seg_ros.commands.shared.source_arguments import add_topic_arguments, open_source
from marine_seg_ros.errors import UserError
from marine_seg_ros.evaluation.runner import process_source
from marine_seg_ros.evaluation.uncertainty import select_uncertain_frames, write_suggestion
from marine_seg_ros.pipeline import Pipeline
from marine_seg_ros.utils.interrupts import raise_on_sigterm
from marine_seg_ros.utils.output_directory import lock_output_directory
from marine_seg_ros.utils.progress import log_warnings


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=Path, help="a bag, a video or a directory of images")
    add("--out", type=Path, required=True, help="a new directory for LabelMe to open")
    add("--count", type=parse_positive_int, default=50, help="frames to export, evenly spread")
    add_topic_arguments(parser)
    add_settings_arguments(
        parser, ("model", "backend", "precision", "input_size", "score_threshold", "ignore_mask")
    )


def run(args: Namespace) -> None:
    source = open_source(args.source, args)
    # Labels must hold every animal, so the target filters of a parameter file do not apply.
    settings = replace(read_settings(args), tracking=False, classes=(), min_size=0, max_size=0)
    written_count = 0
    with (
        lock_output_directory(args.out, "suggest", args.source),
        closing(Pipeline(settings)) as pipeline,
        raise_on_sigterm(),
    ):
        frame_count = source.frame_count or sum(1 for _ in source.iter_frames())
        frames = process_source(source, pipeline)
        for processed in select_uncertain_frames(frames, frame_count, args.count):
            write_suggestion(args.out, processed, pipeline)
            written_count += 1
        if not written_count:
            raise UserError(f"every frame of {source.name} is blind, so there is nothing to label")
    log_warnings(source.warnings)
    print(f"{written_count} model-labelled frames written; correct them with `labelme {args.out}`")
