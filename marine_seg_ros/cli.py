"""The `marine-seg` command."""

import argparse
import gc
import importlib
import sys
from collections.abc import Sequence
from xml.etree import ElementTree

import marine_seg_ros
from marine_seg_ros.errors import UserError, describe_missing_package
from marine_seg_ros.utils.console_logging import configure_logging
from marine_seg_ros.utils.memory import keep_large_buffers
from marine_seg_ros.utils.share_directory import find_share_directory

# Command name -> package and summary. A command's module is imported only when it runs, so that
# the vehicle needs no training dependencies.
COMMANDS = {
    "predict": ("marine_seg_ros", "write masks and targets for an image, directory, video or bag"),
    "replay": ("marine_seg_ros", "evaluate a bag and write a report"),
    "eval": ("marine_seg_ros", "evaluate a labelled dataset and write a report"),
    "make-bag": ("marine_seg_ros", "convert a video, or images and their labels, to a bag"),
    "suggest": ("marine_seg_ros", "export the most uncertain frames as LabelMe files"),
    "build-engine": ("marine_seg_ros", "build and validate the TensorRT engine before a dive"),
    "bench": ("marine_seg_ros", "time each backend and precision on this machine"),
    "doctor": ("marine_seg_ros", "check ROS, the runtimes, the GPU, the model and the camera"),
    "demo": ("marine_seg_ros", "run the node on a rendered dive or a recording"),
    "soak": ("marine_seg_ros", "run the node for a long period while injecting faults"),
    "train": ("marine_seg_train", "train a model on labelled images"),
    "export": ("marine_seg_train", "export weights to a model file, or quantize one to INT8"),
    "label": ("marine_seg_train", "convert boxes to model-labelled outlines with SAM 2.1"),
}
EXIT_ERROR, EXIT_INTERRUPTED = 2, 130


def read_version() -> str:
    """Return the version in package.xml, which setup.py also reads."""
    return ElementTree.parse(find_share_directory() / "package.xml").findtext("version", "")


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog="marine-seg", description=marine_seg_ros.__doc__)
    parser.add_argument("--version", action="version", version=f"%(prog)s {read_version()}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    command_parsers = {
        name: subparsers.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        for name, (_, summary) in COMMANDS.items()
    }
    name = parser.parse_args(arguments[:1]).command
    configure_logging()
    keep_large_buffers(1024)
    try:
        command = importlib.import_module(f"{COMMANDS[name][0]}.commands.{name.replace('-', '_')}")
        # Scanning the imported modules at exit takes 0.1 s. Triton reports frozen objects as leaks.
        if argv is None and "torch" not in sys.modules:
            gc.freeze()
        command.add_arguments(command_parsers[name])
        return command.run(parser.parse_args(arguments)) or 0
    except (UserError, OSError) as error:
        message = str(error)
    except ModuleNotFoundError as error:
        message = describe_missing_package(error)
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    print(f"marine-seg {name}: error: {message}", file=sys.stderr)
    return EXIT_ERROR


if __name__ == "__main__":
    sys.exit(main())
