"""`marine-seg bench`."""

import itertools
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter

import psutil

from marine_seg_ros.commands.shared.settings_arguments import (
    add_settings_arguments,
    parse_positive_int,
    read_settings,
)
from marine_seg_ros.commands.shared.source_arguments import open_source
from marine_seg_ros.errors import UserError
from marine_seg_ros.evaluation.pixel_metrics import Metrics
from marine_seg_ros.inference.backend import BackendError, BackendUnavailableError
from marine_seg_ros.inference.model_file import format_size
from marine_seg_ros.perception.decoding import Frame
from marine_seg_ros.perception.resizing import Size, resize_image
from marine_seg_ros.pipeline import Pipeline
from marine_seg_ros.settings import BACKENDS, PRECISIONS, Settings
from marine_seg_ros.sources.synthetic import open_dive_source
from marine_seg_ros.synthetic.dive import Dive
from marine_seg_ros.utils.files import require_empty_output_path, write_json
from marine_seg_ros.utils.memory import keep_large_buffers
from marine_seg_ros.utils.timing import StageTimings

DISTINCT_FRAME_COUNT, WARM_UP_FRAME_COUNT = 16, 16
FRAME_RATE_HZ = 30


def parse_frame_size(text: str) -> Size:
    if not (sides := re.fullmatch(r"([1-9]\d{0,3})[xX]([1-9]\d{0,3})", text)):
        raise ArgumentTypeError(f"expected WxH with sides from 1 to 9999, not {text}")
    return int(sides[1]), int(sides[2])


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=Path, nargs="?", help="a video, bag or directory; default: a rendered dive")
    add("--size", type=parse_frame_size, default=(640, 480), metavar="WxH", help="default: 640x480")
    add("--frames", type=parse_positive_int, default=300)
    add("--out", type=Path, help="a new JSON file for the results")
    add_settings_arguments(
        parser, ("model", "backend", "precision", "input_size", "threads", "tracking")
    )


def run(args: Namespace) -> None:
    settings = read_settings(args)
    if args.out:
        require_empty_output_path(args.out)
    backends = BACKENDS[1:] if settings.backend == "auto" else [settings.backend]
    precisions = PRECISIONS[1:] if settings.precision == "auto" else [settings.precision]
    runs, backends_by_skip_reason = [], {}
    for backend, precision in itertools.product(backends, precisions):
        run_settings = replace(settings, backend=backend, precision=precision)
        # A process for each run, so that its memory use is measured alone.
        with ProcessPoolExecutor(1, get_context("spawn")) as executor:
            try:
                runs.append(executor.submit(measure_pipeline, run_settings, args).result())
            except (BackendUnavailableError, BackendError) as error:
                backends_by_skip_reason[str(error)] = backend
                continue
        _print_run(runs[-1])
    if not runs:
        raise UserError("; ".join(backends_by_skip_reason))
    for reason, backend in backends_by_skip_reason.items():
        print(f"skipped on {backend}: {reason}")
    if args.out:
        write_json(args.out, {"size": args.size, "runs": runs})


def measure_pipeline(settings: Settings, args: Namespace) -> Metrics:
    keep_large_buffers()
    start = perf_counter()
    pipeline = Pipeline(settings)
    start_duration_s = perf_counter() - start
    if args.source:
        source = open_source(args.source, args)
    else:
        source = open_dive_source(Dive(), DISTINCT_FRAME_COUNT)
    frames = [
        Frame.of(resize_image(source_frame.decode(None).pixels, args.size))
        for source_frame in itertools.islice(source.iter_frames(), DISTINCT_FRAME_COUNT)
    ]
    timings = StageTimings()
    # Forwards and then backwards, so that the tracker sees continuous motion.
    frame_cycle = itertools.cycle(frames + frames[-2:0:-1])
    for index, frame in zip(range(-WARM_UP_FRAME_COUNT, args.frames), frame_cycle, strict=False):
        result = pipeline.process(frame, index / FRAME_RATE_HZ)
        start = perf_counter()
        if result.segmentation and result.segmentation.mask.size and index >= 0:
            timings.add_frame(result.stage_durations_ms | {"mask": 1000 * (perf_counter() - start)})
    runner = pipeline.runner
    memory_bytes = psutil.Process().memory_info().rss - sum(frame.pixels.nbytes for frame in frames)
    return {
        "backend": runner.name,
        "precision": runner.precision,
        "device": runner.device,
        "input_size": runner.input_size,
        "start_s": start_duration_s,
        "memory_mb": memory_bytes / 1e6,
        "milliseconds": timings.compute_summary(),
    }


def _print_run(metrics: Metrics) -> None:
    print(
        f"{metrics['backend']} {metrics['precision']} on {metrics['device']} at "
        f"{format_size(metrics['input_size'])}: {metrics['memory_mb']:.0f} MB, "
        f"ready in {metrics['start_s']:.1f} s"
    )
    for stage, percentiles in metrics["milliseconds"].items():
        columns = "".join(f"  {name} {value:6.2f}" for name, value in percentiles.items())
        print(f"  {stage:8}{columns} ms")
