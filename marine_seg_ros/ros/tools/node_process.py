"""The real node in a subprocess, for the demo, the soak and the benchmarks."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from marine_seg_ros.errors import UserError
from marine_seg_ros.utils.share_directory import find_share_directory


def use_large_image_profile() -> None:
    """Enlarge this process's shared memory, unless the user has set a Fast DDS profile.

    In the default segment, an image overwrites the sensor messages that were sent just before it.
    """
    names = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
    if not any(name in os.environ for name in names):
        profile = find_share_directory() / "config" / "fastdds_large_images.xml"
        os.environ.update(dict.fromkeys(names, str(profile)))


def build_node_command(*ros_arguments: str, **parameters: object) -> list[str]:
    parameter_arguments = []
    for name, value in parameters.items():
        parameter_arguments += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
    return [
        sys.executable,
        "-m",
        "marine_seg_ros.ros.main",
        "--ros-args",
        *ros_arguments,
        *parameter_arguments,
    ]


@contextmanager
def start_node_process(
    *ros_arguments: str, **parameters: object
) -> Iterator[subprocess.Popen[bytes]]:
    process = subprocess.Popen(build_node_command(*ros_arguments, **parameters))
    try:
        yield process
    finally:
        process.send_signal(signal.SIGINT)
        try:
            process.wait(10)
        finally:
            process.kill()


def wait_until(condition: Callable[[], object], description: str, timeout: float = 30.0) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise UserError(f"timed out after {timeout:g} s waiting for {description}")
        time.sleep(0.005)


def wait_for_node(process: subprocess.Popen[bytes], is_subscribed: Callable[[], object]) -> None:
    """Wait until `is_subscribed()`, long enough for a first TensorRT engine build."""
    wait_until(lambda: is_subscribed() or process.poll() is not None, "the node", 1200)
    if process.poll() is not None:
        raise UserError("the node did not start; its message is above")
