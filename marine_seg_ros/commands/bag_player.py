"""The `bag_player` executable."""

import sys
import threading
from argparse import ArgumentParser
from pathlib import Path

from rclpy.node import Node
from rclpy.utilities import remove_ros_args

from marine_seg_ros.commands.shared.source_arguments import add_topic_arguments, open_source
from marine_seg_ros.ros.session import run_executable
from marine_seg_ros.ros.tools.node_process import use_large_image_profile
from marine_seg_ros.ros.tools.source_player import SourcePlayer


def _play_source(stop_event: threading.Event) -> int:
    parser = ArgumentParser(prog="bag_player", description=__doc__)
    parser.add_argument("source", type=Path)
    add_topic_arguments(parser)
    args = parser.parse_args(remove_ros_args(sys.argv)[1:])
    source, node = open_source(args.source, args), Node("bag_player")
    node.get_logger().info(f"playing {source.name} once the node subscribes")
    frame_count = sum(1 for _ in SourcePlayer(node, stop_event).play_source(source))
    for warning in source.warnings:
        node.get_logger().warning(warning)
    node.get_logger().info(f"played {frame_count} frames")
    return 0


def main() -> int:
    use_large_image_profile()
    return run_executable("bag_player", _play_source)
