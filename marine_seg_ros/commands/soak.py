"""`marine-seg soak`."""

import json
from argparse import ArgumentParser, Namespace

from marine_seg_ros.commands.shared.settings_arguments import parse_positive_float
from marine_seg_ros.ros.private_domain import use_private_domain
from marine_seg_ros.ros.session import open_ros_session, spin_in_background
from marine_seg_ros.ros.tools.node_process import (
    start_node_process,
    use_large_image_profile,
)
from marine_seg_ros.ros.tools.soak.runner import SoakRunner
from marine_seg_ros.settings import Settings


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--minutes", type=parse_positive_float, default=60.0)
    parser.add_argument("--fault-every", type=parse_positive_float, default=5.0, metavar="SECONDS")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--model", default=Settings.model)


def run(args: Namespace) -> int:
    use_private_domain()
    use_large_image_profile()
    with open_ros_session(), start_node_process(model=args.model) as process:
        runner = SoakRunner(abs(args.seed))
        with spin_in_background(runner):
            report = runner.run_soak(process, 60 * args.minutes, args.fault_every)
    print(json.dumps(report, indent=1))
    return int(bool(report["failures"]))
