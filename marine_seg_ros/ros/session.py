"""Starting and stopping ROS in a process."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

import rclpy
from rclpy.exceptions import InvalidHandle
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from marine_seg_ros.errors import UserError
from marine_seg_ros.utils.console_logging import configure_logging


@contextmanager
def open_ros_session(arguments: Sequence[str] = ()) -> Iterator[None]:
    try:
        rclpy.init(args=list(arguments), signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise UserError(f"bad ROS arguments: {str(error).partition(', at ')[0]}") from error
    try:
        yield
    finally:
        rclpy.try_shutdown()


@contextmanager
def spin_in_background(node: Node) -> Iterator[None]:
    """Run the node's callbacks on another thread, and destroy the node on exit."""
    executor, stop_event = SingleThreadedExecutor(context=node.context), threading.Event()
    executor.add_node(node)

    def spin_until_stopped() -> None:
        while not stop_event.is_set():
            # rclpy raises this if another thread destroys a publisher while the wait set is built.
            with suppress(InvalidHandle):
                executor.spin_once(timeout_sec=0.05)

    thread = threading.Thread(target=spin_until_stopped, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        thread.join()
        executor.shutdown()
        node.destroy_node()


def run_executable(name: str, run: Callable[[threading.Event], int]) -> int:
    """Return the exit code of `run`, which takes an event that SIGINT and SIGTERM set."""
    configure_logging()
    stop_event = threading.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: stop_event.set())
    try:
        with open_ros_session(sys.argv):
            return run(stop_event)
    except (UserError, OSError) as error:
        print(f"{name}: error: {error}", file=sys.stderr)
        return 1
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # launch repeats it while Python exits
