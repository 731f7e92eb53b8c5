from dataclasses import asdict

import pytest
import yaml
from helpers.ros_arguments import create_reference_node, format_sections, get_parameter_values
from helpers.support import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st

from marine_seg_ros.commands.shared.parameter_file import read_parameters
from marine_seg_ros.errors import UserError
from marine_seg_ros.ros_parameters import select_setting_values
from marine_seg_ros.settings import Settings

PATTERNS = ["/**", "/*", "seg_node", "/seg_node", "/**/seg_node", "/*/seg_node", "/front/**"]
PATTERNS += ["/front/seg_node", "front/*", "/sonar/**", "/planner", "/front/**/seg_node"]
# The uncommented values of config/seg.yaml in version 0.1.0.
VERSION_0_1_0_FILE = """/**:
  ros__parameters: {model: multnet-rt, backend: auto, precision: auto, transport: auto,
    min_size: 0.0, max_size: 0.0, tracking: true, track_min_hits: 2, track_max_age: 2.0,
    rectified: false, port: none, port_distance: 0.01, port_thickness: 0.01,
    camera_x: 0.0, camera_y: 0.0, camera_z: 0.0}
"""


@pytest.fixture
def write_file(tmp_path):
    def write(text, **options):
        (tmp_path / "parameters.yaml").write_text(text, **options)
        return tmp_path / "parameters.yaml"

    return write


def test_read_parameters_shipped_file_gives_defaults():
    assert Settings().replace_values(read_parameters(ROOT / "config/seg.yaml")) == Settings()


def test_read_parameters_keeps_every_value_of_version_0_1_0(write_file):
    expected = yaml.safe_load(VERSION_0_1_0_FILE)["/**"]["ros__parameters"]
    values = asdict(Settings().replace_values(read_parameters(write_file(VERSION_0_1_0_FILE))))
    assert {name: values[name] for name in expected} == expected


def test_read_parameters_accepts_bom_crlf_and_nested_namespace(write_file):
    text = (
        "/**:\n  ros__parameters:\n    min_size: 1\n    use_sim_time: true\n    classes: [海参]\n"
        "/front:\n  seg_node:\n    ros__parameters:\n      min_size: 5e-2\n      port: Flat\n\n"
        "other:\n  ros__parameters:\n    gain: 2\n"
    )
    values = read_parameters(write_file(text, encoding="utf-8-sig", newline="\r\n"))
    assert Settings().replace_values(values) == Settings(
        min_size=0.05, port="flat", classes=("海参",)
    )


@settings(max_examples=25)
@given(
    st.lists(st.sampled_from(PATTERNS), max_size=5), st.sampled_from(["/", "/front", "/front/a"])
)
def test_read_parameters_agrees_with_rclpy_on_section_precedence(write_file, patterns, namespace):
    sections = [(pattern, f"threads: {index}") for index, pattern in enumerate(patterns)]
    path = write_file(format_sections(*sections, ("/**", "min_size: 0.1")))
    with create_reference_node([path], namespace) as node:
        expected = select_setting_values(get_parameter_values(node))
    assert read_parameters(path, namespace) == expected


def test_parameter_dump_gives_same_settings_offline_and_in_rclpy(write_file):
    expected = Settings(min_size=0.1)
    parameters = asdict(expected) | {"classes": "", "use_sim_time": False}
    parameters["qos_overrides"] = {"/parameter_events": {"publisher": {"depth": 1000}}}
    path = write_file(yaml.dump({"/front/seg_node": {"ros__parameters": parameters}}))
    assert "score_threshold: null" in path.read_text()
    assert Settings().replace_values(read_parameters(path)) == expected
    with create_reference_node([path], "/front") as node:
        assert (
            Settings().replace_values(select_setting_values(get_parameter_values(node))) == expected
        )


def test_read_parameters_ignores_parameters_of_other_nodes(write_file, caplog):
    text = format_sections(
        ("/**", "base_frame: base_link\n    camera_id: 2\n    max_speed: 1.0\n    min_size: 0.1"),
        ("/sonar/**", "min_size: 0.9"),
        ("thruster", "port: /dev/ttyUSB0\n    gains: !!python/object/apply:array.array [d, [1.0]]"),
    )
    assert read_parameters(write_file(text)) == {"min_size": 0.1}
    assert "/sonar/** does not apply" in caplog.text
    assert "base_frame, camera_id, max_speed" in caplog.text


def test_read_parameters_requires_namespace_for_several_nodes(write_file):
    sections = ("/front/seg_node", "threads: 1"), ("/down/seg_node", "threads: 2")
    path = write_file(format_sections(*sections))
    with pytest.raises(UserError, match=r"/down/seg_node, /front/seg_node.*--namespace"):
        read_parameters(path)
    assert read_parameters(path, "down") == {"threads": 2}


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        (format_sections(("/**", "min_sise: 0.1")), "did you mean min_size"),
        (format_sections(("/**", "Min-Size: 0.1")), "did you mean min_size"),
        (format_sections(("/**", "camera: {pitch: 30}")), "did you mean camera_pitch"),
        (format_sections(("/**", "port:")), "port on line 3 has no value"),
        (format_sections(("/**", "min_size: null")), "min_size must be"),
        (format_sections(("/front/**", "min_size: 0.1")), r"only for /front/\*\*"),
        ("/**:\n  ros__parameters:\n  min_size: 0.1\n", "min_size on line 3 is not indented"),
        ("/**:\n  ros_parameters:\n    min_size: 0.1\n", "two underscores"),
        ("&a {first: *a, second: *a}", "line 1 has an alias"),
        ("{a: " * 2000, "not valid YAML"),
        ("#" * (2**20 + 1), "exceeds 1 MiB"),
        ("", "no `ros__parameters:` section"),
    ],
    ids=lambda value: value[:30],
)
def test_read_parameters_rejects_invalid_file(write_file, text, expected_message):
    with pytest.raises(UserError, match=expected_message):
        Settings().replace_values(read_parameters(write_file(text)))


@given(st.lists(st.sampled_from(["\n", "  ", "min_size:", " 1", "[", "&a", "*a", "-", "\t", "? "])))
def test_read_parameters_raises_only_user_errors(write_file, fragments):
    path = write_file("/**:\n  ros__parameters:\n    " + "".join(fragments))
    try:
        assert read_parameters(path).keys() <= {"min_size"}
    except UserError as error:
        assert str(path) in str(error) or "did you mean" in str(error)
