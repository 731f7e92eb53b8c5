"""The options and the control flow that `replay` and `eval` share."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from marine_seg_ros.commands.shared.source_arguments import apply_source_defaults
from marine_seg_ros.errors import UserError
from marine_seg_ros.evaluation.evaluator import OUTPUT_NAMES, evaluate_source
from marine_seg_ros.evaluation.gates import GATES, check_gates, check_label_coverage
from marine_seg_ros.evaluation.held_out import TrainingRecord, read_training_record
from marine_seg_ros.evaluation.report import REPORT_NAMES, write_report
from marine_seg_ros.pipeline import Pipeline
from marine_seg_ros.settings import PRECISIONS, Settings
from marine_seg_ros.sources.frame_source import FrameSource
from marine_seg_ros.utils.interrupts import defer_interrupts
from marine_seg_ros.utils.output_directory import lock_output_directory
from marine_seg_ros.utils.progress import log_warnings

EXIT_GATE_FAILED = 1
COMPARED_DIRECTORY = "compared"
# Takes a model's class names, and the training records of all the models in the comparison.
SourceOpener = Callable[[tuple[str, ...], list[TrainingRecord]], FrameSource]


def add_report_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, required=True, help="a new directory for report.html and metrics.json")
    add("--video", action="store_true", help="also write overlay.mp4")
    add("--output-bag", action="store_true", help="also write bag/, with the node's outputs")
    add("--compare-model", metavar="MODEL", help="also run this model, side by side")
    add("--compare-precision", choices=PRECISIONS, help="also run this precision, side by side")
    gates = parser.add_argument_group("gates: exit with 1 if the run of --model fails one")
    for gate, metric_path in GATES.items():
        gates.add_argument(f"--{gate}", dest=gate, type=float, metavar="LIMIT", help=metric_path)


def run_report(
    args: Namespace, settings: Settings, source_path: Path, open_labelled_source: SourceOpener
) -> int:
    """Evaluate one or two models, write the report, and return the exit code."""
    all_settings = [settings]
    if args.compare_model or args.compare_precision:
        model, precision = args.compare_model, args.compare_precision
        all_settings.append(
            replace(
                settings, model=model or settings.model, precision=precision or settings.precision
            )
        )
    output_names = (*OUTPUT_NAMES, *REPORT_NAMES, COMPARED_DIRECTORY)
    with ExitStack() as stack:
        stack.enter_context(
            lock_output_directory(args.out, args.command, source_path, output_names)
        )
        pipelines = [stack.enter_context(closing(Pipeline(entry))) for entry in all_settings]
        records = [read_training_record(pipeline.model.path.parent) for pipeline in pipelines]
        evaluations = []
        interrupted = stack.enter_context(defer_interrupts())
        for pipeline, directory in zip(pipelines, ("", COMPARED_DIRECTORY), strict=False):
            source = open_labelled_source(pipeline.classes, list(filter(None, records)))
            pipeline.configure(apply_source_defaults(pipeline.settings, source, args))
            evaluations.append(
                evaluate_source(
                    source, pipeline, args.out / directory, args.video, args.output_bag, interrupted
                )
            )
            if interrupted.is_set():
                break
        metrics = evaluations[0].metrics
        metrics["failed_gates"] = check_gates(metrics, vars(args))
        metrics["label_error"] = check_label_coverage(metrics)
        write_report(args.out, evaluations)
        log_warnings(metrics["notes"] + metrics["unusable_labels"])
        if names := metrics["unmatched_labels"]:
            log_warnings([f"{len(names)} labels match no frame: {', '.join(names[:5])}"])
        if not metrics["label_error"]:
            print(*(evaluation.format_summary() for evaluation in evaluations), sep="\n")
        print(f"report: {args.out / 'report.html'}")
    if metrics["label_error"]:
        raise UserError(metrics["label_error"])
    for failure in metrics["failed_gates"]:
        print(failure, file=sys.stderr)
    return EXIT_GATE_FAILED if metrics["failed_gates"] else 0
