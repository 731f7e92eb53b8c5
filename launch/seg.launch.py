"""Start the segmentation node in the active state, and optionally a bag player and RViz."""

from typing import Any

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction, Shutdown
from launch_ros.actions import Node

from marine_seg_ros.commands.launch_arguments import LAUNCH_ARGUMENTS, PACKAGE, plan_nodes


def _create_actions(context: LaunchContext) -> list[Action]:
    arguments = {name: context.launch_configurations[name] for name in LAUNCH_ARGUMENTS}
    nodes = plan_nodes(arguments, context.environment)
    actions = [
        Node(**options, on_exit=_handle_exit if options["package"] == PACKAGE else None)
        for options in nodes
    ]
    if private_environment := nodes[0].get("env"):
        notice = (
            f"playing the bag on the private ROS_DOMAIN_ID={private_environment['ROS_DOMAIN_ID']}. "
            "Set that variable to see its topics, or pass isolate_bag:=false."
        )
        actions.insert(0, LogInfo(msg=notice))
    return actions


def _handle_exit(event: Any, context: LaunchContext) -> Shutdown | None:
    if context.is_shutdown:
        return None
    if event.returncode:  # Only an exception makes `ros2 launch` exit with a non-zero status.
        raise RuntimeError(f"{event.process_name} failed; its error message is above")
    return Shutdown()


def generate_launch_description() -> LaunchDescription:
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in LAUNCH_ARGUMENTS.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=_create_actions)])
