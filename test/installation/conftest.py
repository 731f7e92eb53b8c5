import shutil
import subprocess
import sys

import pytest
from helpers.support import ROOT


@pytest.fixture(scope="session")
def workspace(tmp_path_factory):
    """A colcon workspace with a copy of the repository in src/marine_seg_ros."""
    directory = tmp_path_factory.mktemp("workspace")
    ignore = shutil.ignore_patterns(
        ".*", "__pycache__", "*.egg-info", "build", "dist", "install", "log", "out", "runs"
    )
    shutil.copytree(ROOT, directory / "src/marine_seg_ros", ignore=ignore)
    return directory


@pytest.fixture(scope="session")
def sourced_environment(workspace):
    """The environment variables after `colcon build` and `. install/setup.bash`."""
    pytest.importorskip("colcon_ros", reason="colcon-ros is not installed; run `make env`")
    subprocess.run([sys.executable, "-m", "colcon", "build"], cwd=workspace, check=True)
    listing = subprocess.check_output(
        ["bash", "-c", ". install/setup.bash && env -0"], cwd=workspace, text=True
    )
    return dict(entry.split("=", 1) for entry in listing.split("\0") if entry)
