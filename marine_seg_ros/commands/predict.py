"""`marine-seg predict`."""

from argparse import ArgumentParser, Namespace
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from marine_seg_ros.commands.shared.settings_arguments import (
    add_settings_arguments,
    parse_positive_float,
    read_settings,
)
from marine_seg_ros.commands.shared.source_arguments import (
    add_topic_arguments,
    apply_source_defaults,
    open_source,
)
from marine_seg_ros.evaluation.run_diagnostics import RunDiagnostics
from marine_seg_ros.evaluation.runner import NoFramesError, process_source
from marine_seg_ros.evaluation.writers import WRITER_QUEUE_SIZE, FrameWriter, write_prediction
from marine_seg_ros.pipeline import Pipeline
from marine_seg_ros.utils.background import consume_in_background
from marine_seg_ros.utils.files import remove_path
from marine_seg_ros.utils.interrupts import defer_interrupts
from marine_seg_ros.utils.output_directory import lock_output_directory
from marine_seg_ros.utils.progress import log_warnings

OUTPUT_NAMES = ("targets.jsonl", "masks", "overlays")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=Path, help="an image, a directory of images, a video or a bag")
    add("--out", type=Path, required=True, help="a new directory for masks/ and targets.jsonl")
    add("--track", action="store_true", help="treat the images as consecutive frames")
    add("--rate", type=parse_positive_float, default=30.0, help="frames per second, with --track")
    add("--overlays", action="store_true", help="also write overlays/")
    add_topic_arguments(parser)
    add_settings_arguments(parser)


def run(args: Namespace) -> None:
    settings, source = read_settings(args), open_source(args.source, args)
    diagnostics = RunDiagnostics(source)
    with ExitStack() as stack:
        pipeline = stack.enter_context(
            closing(Pipeline(apply_source_defaults(settings, source, args)))
        )
        stack.enter_context(lock_output_directory(args.out, "predict", args.source, OUTPUT_NAMES))
        print(pipeline.runner)
        interrupted = stack.enter_context(defer_interrupts())
        consumers: list[FrameWriter] = [
            partial(write_prediction, args.out, pipeline.classes, args.overlays),
            diagnostics.add_frame,
        ]
        image_rate = args.rate if args.track else None
        try:
            with consume_in_background(consumers, WRITER_QUEUE_SIZE) as submit_frame:
                for processed in process_source(source, pipeline, image_rate):
                    submit_frame(processed)
                    if interrupted.is_set():
                        break
        except NoFramesError:
            remove_path(args.out / "targets.jsonl")
            raise
        log_warnings(diagnostics.collect_warnings())
        if interrupted.is_set():
            log_warnings([f"interrupted: only the first {diagnostics.frame_count} frames were run"])
        print(diagnostics.format_positions())
        print(f"{diagnostics.format_counts()}, written to {args.out}")
