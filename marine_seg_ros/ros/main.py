"""The `seg_node` executable."""

import sys
import threading

from marine_seg_ros.errors import describe_missing_package
from marine_seg_ros.utils.memory import keep_large_buffers, use_single_arena


def _run_node(stop_event: threading.Event) -> int:
    try:  # takes a quarter of the CPU time per message of a wait set
        from rclpy.experimental import EventsExecutor as Executor
    except ImportError:  # Humble
        from rclpy.executors import SingleThreadedExecutor as Executor  # type: ignore[assignment]

    from marine_seg_ros.ros.node import SUCCESS, SegNode

    keep_large_buffers()
    node, executor = SegNode(), Executor()
    try:
        autostart = node.settings.autostart
        if autostart and (
            node.trigger_configure() != SUCCESS or node.trigger_activate() != SUCCESS
        ):
            return 1
        executor.add_node(node)
        while not stop_event.is_set():
            try:
                executor.spin_once(timeout_sec=0.25)
            except (RuntimeError, UnicodeDecodeError) as error:  # rclpy can't convert a message
                node.get_logger().error(repr(error), throttle_duration_sec=1.0)
        return 0
    finally:
        node.on_shutdown(None)
        node.destroy_node()


def main() -> int:
    use_single_arena()  # before any thread starts
    try:
        from marine_seg_ros.ros.session import run_executable

        return run_executable("seg_node", _run_node)
    except ModuleNotFoundError as error:
        print(f"seg_node: error: {describe_missing_package(error)}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
