from argparse import ArgumentParser, ArgumentTypeError

import pytest
from helpers.ros_arguments import format_sections

from marine_seg_ros.commands.shared.settings_arguments import (
    add_settings_arguments,
    parse_positive_float,
    parse_positive_int,
    read_settings,
)
from marine_seg_ros.settings import Settings


def test_read_settings_prefers_options_to_parameter_file(tmp_path):
    path = tmp_path / "parameters.yaml"
    path.write_text(format_sections(("/front/**", "min_size: 0.1\n    threads: 4")))
    parser = ArgumentParser()
    add_settings_arguments(parser)
    args = parser.parse_args(["--params-file", str(path), "--namespace", "front", "--threads", "0"])
    assert read_settings(args) == Settings(min_size=0.1, threads=0)
    assert "--no-tracking" in parser.format_help()


@pytest.mark.parametrize("text", ["0", "-1", "nan", "inf", "ten", ""])
@pytest.mark.parametrize("parse", [parse_positive_float, parse_positive_int])
def test_parse_positive_number_rejects_invalid_text(parse, text):
    with pytest.raises(ArgumentTypeError, match="above zero"):
        parse(text)
