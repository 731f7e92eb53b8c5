import itertools
import os
import sys
from contextlib import ExitStack

import pytest
from helpers.support import DATA, run_cli
from hypothesis import HealthCheck, settings

from marine_seg_ros.pipeline import Pipeline
from marine_seg_ros.ros.private_domain import use_private_domain
from marine_seg_ros.ros.tools.node_process import start_node_process
from marine_seg_ros.settings import Settings
from marine_seg_ros.synthetic.dive import Dive

settings.register_profile(
    "quick", max_examples=60, deadline=None, derandomize=True, database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)  # fmt: skip
settings.load_profile("quick")
use_private_domain()
collect_ignore = ["train"] if sys.version_info < (3, 12) else []  # Training needs Python 3.12.
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"  # Humble always checks message fields.
_namespace_indices = itertools.count()


@pytest.fixture(scope="session", autouse=True)
def isolate_user_directories(tmp_path_factory):
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    os.environ.setdefault("HF_HOME", f"{user_cache}/huggingface")  # Keep downloaded models visible.
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["ROS_HOME"] = str(tmp_path_factory.mktemp("ros"))


@pytest.fixture(scope="session")
def data_directory():
    if not DATA.is_dir():
        pytest.skip(f"the real footage is not in {DATA}; set MARINE_SEG_DATA to its directory")
    return DATA


@pytest.fixture(scope="session")
def dive():
    return Dive()


@pytest.fixture(scope="session")
def dive_image(dive):
    """The first rendered frame: 480x640 BGR, read-only."""
    pixels = dive.render_view(0).pixels
    pixels.flags.writeable = False
    return pixels


@pytest.fixture
def pipeline():
    return Pipeline(Settings())


@pytest.fixture(scope="session")
def dive_bag(tmp_path_factory):
    """12 rendered frames with ground truth, CameraInfo and altitude."""
    path = tmp_path_factory.mktemp("bags") / "dive"
    assert run_cli("make-bag", "--rendered", 12, "--out", path) == 0
    return path


@pytest.fixture
def start_node():
    """A function that starts a node in a new namespace and returns its NodeTestClient.

    With `node=False` it creates only the client. Each node must exit with status 0 on SIGINT.
    """
    pytest.importorskip("rclpy", reason="rclpy is not installed; run `make env`")
    from helpers.node_client import NodeTestClient

    from marine_seg_ros.ros.session import open_ros_session, spin_in_background

    processes = []

    def start_node(*ros_arguments, node=True, **parameters):
        client = NodeTestClient(f"/camera{next(_namespace_indices)}")
        stack.enter_context(spin_in_background(client))
        if node:
            namespace_rule = f"__ns:={client.get_namespace()}"
            client.process = stack.enter_context(
                start_node_process("-r", namespace_rule, *ros_arguments, **parameters)
            )
            processes.append(client.process)
        return client

    with open_ros_session(), ExitStack() as stack:
        yield start_node
    assert [process.returncode for process in processes] == [0] * len(processes)
