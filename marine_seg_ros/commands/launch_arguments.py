"""The arguments of seg.launch.py, and the processes that they select.

`ros2 launch` runs on the system interpreter, so this module may import only PyYAML and the
standard library. It does not import `launch`, so that it is testable where that is not installed.
"""

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from marine_seg_ros import topics
from marine_seg_ros.commands.shared.parameter_file import PARAMETERS_KEY, read_sections
from marine_seg_ros.errors import UserError
from marine_seg_ros.ros.private_domain import create_private_domain_environment
from marine_seg_ros.utils.share_directory import find_share_directory

PACKAGE = "marine_seg_ros"
CONFIG_DIRECTORY = find_share_directory() / "config"

# Launch argument -> the topic that it remaps, and a description.
SENSOR_TOPIC_ARGUMENTS = {
    "depth_topic": (topics.DEPTH, "Depth images, registered to the camera."),
    "disparity_topic": (topics.DISPARITY, "Disparity images, as from stereo_image_proc."),
    "altitude_topic": (topics.ALTITUDE, "The altimeter's range."),
    "imu_topic": (topics.IMU, "The IMU's orientation."),
    "odometry_topic": (topics.ODOMETRY, "The vehicle's pose, where TF does not give it."),
}
# Launch arguments that override the string parameter of the same name.
PARAMETER_ARGUMENTS = {
    "model": "A model file, or the name of a shipped model.",
    "backend": "auto, tensorrt or cpu.",
    "precision": "auto, fp32, fp16, bf16 or int8.",
    "input_size": "The network's input size, as WIDTHxHEIGHT.",
    "fixed_frame": "The TF frame of targets/map.",
}
# Launch argument -> default and description.
LAUNCH_ARGUMENTS = {
    "image_topic": (topics.IMAGE, "The camera's images, raw or compressed."),
    "camera_info_topic": ("", "Default: camera_info in the namespace of image_topic."),
    **SENSOR_TOPIC_ARGUMENTS,
    **{
        name: ("", f"{description} Default: as in params_file.")
        for name, description in PARAMETER_ARGUMENTS.items()
    },
    "params_file": (str(CONFIG_DIRECTORY / "seg.yaml"), "Launch arguments override its values."),
    "namespace": ("", "The node's namespace. Use one for each camera."),
    "use_sim_time": ("", "Follow /clock. Default: true with bag, otherwise as in params_file."),
    "bag": ("", "Play this bag, video or directory through the node, then stop."),
    "isolate_bag": (
        "true",
        "Play bag on a private ROS domain. If false, its targets, sensors and /clock are "
        "published on the current domain, where a live planner receives them.",
    ),
    "rviz": ("false", "Open RViz with the overlay and the markers."),
}


def plan_nodes(
    arguments: Mapping[str, str], environment: Mapping[str, str]
) -> list[dict[str, Any]]:
    """Return the keyword arguments of a `launch_ros.actions.Node` for each process.

    Args:
        arguments: The value of every name in `LAUNCH_ARGUMENTS`.
        environment: The environment variables of the launch process.
    """
    parameter_file = Path(arguments["params_file"]).expanduser()
    if not parameter_file.is_file():  # launch_ros would log a warning and use the defaults.
        raise UserError(f"params_file {parameter_file} does not exist")
    overrides: dict[str, Any] = {
        name: arguments[name] for name in PARAMETER_ARGUMENTS if arguments[name]
    }
    if arguments["bag"] or arguments["use_sim_time"]:
        overrides["use_sim_time"] = bool(arguments["bag"]) or _parse_bool(arguments, "use_sim_time")
    parameter_files = [str(parameter_file)]
    if overrides:
        parameter_files.append(_write_override_file(overrides, parameter_file))

    nodes: list[dict[str, Any]] = [{"executable": "seg_node", "parameters": parameter_files}]
    common: dict[str, Any] = {
        "package": PACKAGE,
        "namespace": arguments["namespace"],
        "remappings": _build_remappings(arguments),
        "output": "screen",
    }
    if arguments["bag"]:
        bag_path = Path(arguments["bag"]).expanduser()
        nodes.append({"executable": "bag_player", "arguments": [str(bag_path)]})
        if _parse_bool(arguments, "isolate_bag"):
            # A namespace would not isolate /clock, /tf, /diagnostics or absolute topic names.
            common["env"] = create_private_domain_environment(environment)
    if _parse_bool(arguments, "rviz"):
        nodes.append(
            {
                "package": "rviz2",
                "executable": "rviz2",
                "arguments": ["-d", str(CONFIG_DIRECTORY / "seg.rviz")],
                "parameters": [{"use_sim_time": overrides.get("use_sim_time", False)}],
            }
        )
    return [common | node for node in nodes]


def _parse_bool(arguments: Mapping[str, str], name: str) -> bool:
    text = arguments[name].strip().lower()
    if text not in ("true", "1", "false", "0"):
        raise UserError(f"{name} must be true or false, not {arguments[name]!r}")
    return text in ("true", "1")


def _build_remappings(arguments: Mapping[str, str]) -> list[tuple[str, str]]:
    base_topic = arguments["image_topic"].removesuffix("/compressed").removesuffix("/ffmpeg")
    camera_namespace = "".join(base_topic.rpartition("/")[:2])
    remappings = {
        topics.IMAGE: arguments["image_topic"],
        topics.CAMERA_INFO: arguments["camera_info_topic"] or f"{camera_namespace}camera_info",
        **{topic: arguments[name] for name, (topic, _) in SENSOR_TOPIC_ARGUMENTS.items()},
    }
    return [(topic, target) for topic, target in remappings.items() if target not in ("", topic)]


def _write_override_file(overrides: Mapping[str, Any], parameter_file: Path) -> str:
    """Write a parameter file whose `overrides` take precedence over `parameter_file`.

    ROS merges files section by section and then applies the sections in order, so a value under
    `/**` alone loses to a later `seg_node` section. The overrides are repeated in every section.
    """
    patterns = ["/**", *read_sections(parameter_file)]
    sections = {pattern: {PARAMETERS_KEY: overrides} for pattern in patterns}
    with tempfile.NamedTemporaryFile(
        "w", encoding="utf-8", prefix="launch_params_", suffix=".yaml", delete=False
    ) as file:
        # JSON is YAML with every string quoted, so ROS does not parse `model:=2024` as a number.
        json.dump(sections, file, ensure_ascii=False)
    return file.name
