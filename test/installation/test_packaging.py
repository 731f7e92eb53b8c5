"""The package as pip and colcon install it, run outside the checkout."""

import os
import shutil
import signal
import subprocess
import sys
import zipfile

import cv2
import pytest
from helpers.support import ROOT, read_targets_jsonl
from packaging.requirements import Requirement

from marine_seg_ros.cli import read_version


@pytest.fixture(scope="module")
def wheel_path(workspace, tmp_path_factory):
    """A wheel built from the source distribution, so that MANIFEST.in is also tested."""
    directory = tmp_path_factory.mktemp("distribution")

    def run_build_hook(hook, source_directory):
        script = f"from setuptools import build_meta; build_meta.{hook}({str(directory)!r})"
        subprocess.run([sys.executable, "-c", script], cwd=source_directory, check=True)

    run_build_hook("build_sdist", workspace / "src/marine_seg_ros")
    shutil.unpack_archive(next(directory.glob("*.tar.gz")), directory / "source")
    run_build_hook("build_wheel", next((directory / "source").iterdir()))
    return next(directory.glob("*.whl"))


def test_wheel_contains_every_package_file(wheel_path):
    expected = {
        str(path.relative_to(ROOT))
        for package in ("marine_seg_ros", "marine_seg_train")
        for path in (ROOT / package).rglob("[!.]*.*")
        if "__pycache__" not in path.parts
    }
    assert "marine_seg_ros/py.typed" in expected
    assert expected - set(zipfile.ZipFile(wheel_path).namelist()) == set()
    assert wheel_path.name.startswith(f"marine_seg_ros-{read_version()}-")


def test_wheel_runs_predict_with_its_own_model(wheel_path, dive_image, tmp_path):
    site_packages = tmp_path / "lib/site-packages"
    shutil.unpack_archive(wheel_path, site_packages, "zip")
    next(site_packages.glob("*.data/data/share")).rename(tmp_path / "share")
    cv2.imwrite(str(tmp_path / "frame.png"), dive_image)
    search_path = os.pathsep.join([str(site_packages), os.environ.get("PYTHONPATH", "")])
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": search_path}, "text": True}
    command = [sys.executable, "-m", "marine_seg_ros.cli"]
    subprocess.run([*command, "predict", "frame.png", "--out", "out"], check=True, **options)
    assert read_targets_jsonl(tmp_path / "out")[0]["targets"]
    report = subprocess.run([*command, "doctor"], capture_output=True, **options).stdout
    assert str(tmp_path / "share/marine_seg_ros/models") in report


def test_colcon_installs_node_and_model(
    workspace, sourced_environment, start_node, dive_image, tmp_path
):
    from helpers.node_client import make_image

    prefix, client = workspace / "install/marine_seg_ros", start_node(node=False)
    options = {"env": sourced_environment, "cwd": tmp_path}
    report = subprocess.check_output([prefix / "bin/marine-seg", "doctor"], text=True, **options)
    assert str(prefix / "share/marine_seg_ros/models") in report
    ros_arguments = ["--ros-args", "-r", f"__ns:={client.get_namespace()}", "-p", "tracking:=false"]
    command = [prefix / "lib/marine_seg_ros/seg_node", *ros_arguments]
    with subprocess.Popen(command, **options) as process:
        try:
            assert client.wait_for_result(
                client.create_matched_publisher(), make_image(dive_image)
            ).detections
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0


@pytest.mark.parametrize("path", sorted(ROOT.glob("requirements/*.lock")), ids=lambda p: p.name)
def test_lock_file_pins_every_vehicle_requirement(path):
    lines = [line for line in path.read_text().splitlines() if not line.startswith("#")]
    versions = {pin.name: next(iter(pin.specifier)).version for pin in map(Requirement, lines)}
    for line in (ROOT / "requirements/vehicle.txt").read_text().splitlines():
        if not line.startswith("#"):
            requirement = Requirement(line)
            assert versions[requirement.name] in requirement.specifier, "run `make lock`"
    assert ("torch" in versions) == (path.name == "dev.lock")
