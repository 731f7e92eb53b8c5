"""`marine-seg demo`."""

import itertools
import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from marine_seg_ros.commands.shared.source_arguments import add_topic_arguments, open_source
from marine_seg_ros.ros.tools.demo import run_demo
from marine_seg_ros.settings import Settings
from marine_seg_ros.sources.synthetic import open_dive_source
from marine_seg_ros.synthetic.dive import Dive
from marine_seg_ros.utils.files import write_image

FRAME_COUNT, RATE_HZ = 120, 15.0

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=Path, nargs="?", help="a bag, video or directory; default: a rendered dive")
    add("--out", type=Path, default=Path("out"), help="the directory for the overlay image")
    add("--model", default=Settings.model)
    add("--params-file", help="the node's parameter file")
    add_topic_arguments(parser)


def run(args: Namespace) -> None:
    parameters: dict[str, object] = {"model": args.model}
    if args.source:
        source = open_source(args.source, args)
        if source.has_independent_frames:
            parameters["tracking"] = False
    else:
        print("This dive is rendered, not real footage.", flush=True)
        source = open_dive_source(Dive(), FRAME_COUNT, RATE_HZ)
    overlay = run_demo(
        source, ["--params-file", args.params_file] if args.params_file else [], parameters
    )
    names = itertools.chain(
        ["overlay.png"], (f"overlay-{index}.png" for index in itertools.count(2))
    )
    path = next(args.out / name for name in names if not (args.out / name).exists())
    write_image(path, overlay)
    for warning in source.warnings:
        logger.warning("%s", warning)
    print(f"overlay: {path}")
