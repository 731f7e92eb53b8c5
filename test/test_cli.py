import logging
import subprocess
import sys

import pytest
from helpers.support import ROOT

from marine_seg_ros.cli import main
from marine_seg_ros.errors import describe_missing_package
from marine_seg_ros.utils.console_logging import configure_logging


def test_version_option_prints_version_of_package_xml(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    program, version = capsys.readouterr().out.split()
    assert program == "marine-seg"
    assert f"<version>{version}</version>" in (ROOT / "package.xml").read_text()


@pytest.mark.parametrize("module", ["cli", "commands.launch_arguments"])
def test_import_loads_no_numerical_library(module):
    script = f"import sys, marine_seg_ros.{module}; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()
    assert f"marine_seg_ros.{module}" in modules
    assert not {"numpy", "cv2", "openvino", "torch", "charset_normalizer"} & set(modules)


def test_package_exports_library_classes():
    import marine_seg_ros
    from marine_seg_ros import Frame, Pipeline, Settings

    assert Pipeline is marine_seg_ros.pipeline.Pipeline
    assert Settings is marine_seg_ros.settings.Settings
    assert Frame is marine_seg_ros.perception.decoding.Frame
    assert "Pipeline" in dir(marine_seg_ros) and not hasattr(marine_seg_ros, "Tracker")


def test_configure_logging_prints_each_warning_once(capsys):
    configure_logging()
    configure_logging()
    logging.warning("%d frames were skipped", 2)
    logging.getLogger("marine_seg_ros.sources").info("image topic: /camera")
    logging.getLogger("third_party").info("not printed")
    assert capsys.readouterr().err == "warning: 2 frames were skipped\nimage topic: /camera\n"


@pytest.mark.parametrize(
    ("module", "expected_fix"),
    [("cv2", ".[opencv]"), ("torch.nn", ".[train]"), ("tf2_msgs", "rosdep"), ("av", "with pip")],
)
def test_describe_missing_package_names_fix(module, expected_fix):
    message = describe_missing_package(ModuleNotFoundError(name=module))
    assert module in message and expected_fix in message
