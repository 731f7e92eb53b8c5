"""`marine-seg doctor`."""

import importlib
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import closing

from marine_seg_ros.commands.shared.settings_arguments import (
    add_settings_arguments,
    parse_positive_float,
    read_settings,
)
from marine_seg_ros.errors import Finding, UserError
from marine_seg_ros.settings import Settings

ROS_PACKAGES = (
    "rclpy",
    "sensor_msgs.msg",
    "vision_msgs.msg",
    "diagnostic_msgs.msg",
    "visualization_msgs.msg",
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--topic", help="a camera topic to subscribe to")
    parser.add_argument(
        "--seconds", type=parse_positive_float, default=4.0, help="how long to subscribe"
    )
    add_settings_arguments(parser, ("model", "backend", "precision", "input_size"))


def run(args: Namespace) -> int:
    settings, has_failure = read_settings(args), False
    checks = {"ROS": _check_ros(), "GPU": _check_gpu(settings), "model": _check_model(settings)}
    if args.topic:
        checks["camera"] = _check_camera(args.topic, args.seconds)
    for title, findings in checks.items():
        for level, text in _convert_errors_to_findings(findings):
            print(f"{level:4}  {title:6}  {text}", flush=True)
            has_failure |= level == "FAIL"
    return int(has_failure)


def _convert_errors_to_findings(findings: Iterator[Finding]) -> Iterator[Finding]:
    """Each check does its own imports, so that a broken installation is reported as a finding."""
    try:
        yield from findings
    except ImportError as error:
        yield "FAIL", f"{error}; source ROS 2, and see docs/install.md"
    except UserError as error:
        yield "FAIL", str(error)


def _check_ros() -> Iterator[Finding]:
    rclpy, *_ = map(importlib.import_module, ROS_PACKAGES)
    middleware = rclpy.get_rmw_implementation_identifier()
    domain_id = os.environ.get("ROS_DOMAIN_ID", 0)
    yield "ok", f"rclpy and the message packages are installed; {middleware}, domain {domain_id}"


def _check_gpu(settings: Settings) -> Iterator[Finding]:
    from marine_seg_ros.inference.tensorrt.engine_builder import describe_tensorrt
    from marine_seg_ros.inference.tensorrt.engine_loader import require_gpu, run_probe_engine

    try:
        trt, cuda = require_gpu()
        run_probe_engine(trt, cuda)
    except UserError as error:
        level = "FAIL" if settings.backend == "tensorrt" else "warn"
        yield level, f"{error}; only backend cpu can run"
    else:
        yield "ok", f"{describe_tensorrt(trt)} built and ran a test engine on {cuda.gpu_name}"


def _check_model(settings: Settings) -> Iterator[Finding]:
    from marine_seg_ros.perception.decoding import Frame
    from marine_seg_ros.pipeline import Pipeline
    from marine_seg_ros.synthetic.dive import Dive

    with closing(Pipeline(settings)) as pipeline:
        model, runner = pipeline.model, pipeline.runner
        classes, sizes = ", ".join(pipeline.classes[1:]), model.describe_sizes()
        yield "ok", f"{model.path} ({model.sha256[:12]}) finds {classes}; input sizes {sizes}"
        result = pipeline.process(Frame.of(Dive().render_view(0).pixels))
        level = "warn" if runner.fallback_reasons else "ok"
        yield level, f"{runner}: a frame took {sum(result.stage_durations_ms.values()):.1f} ms"


def _check_camera(topic: str, duration_s: float) -> Iterator[Finding]:
    from marine_seg_ros.ros.tools.camera_probe import probe_camera

    yield from probe_camera(topic, duration_s)
