"""Command-line options for the settings, and argument types that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from marine_seg_ros.commands.shared.parameter_file import read_parameters
from marine_seg_ros.settings import SETTING_SPECS, Settings

MAX_NUMERIC_ARGUMENT = 10**9


def add_settings_arguments(parser: ArgumentParser, names: Iterable[str] = ()) -> None:
    """Add an option for each setting in `names`, or for each that is not node-only if empty."""
    group = parser.add_argument_group("settings (the node's parameters)")
    group.add_argument(
        "--params-file", type=Path, help="The node's parameter file. Options override its values."
    )
    group.add_argument(
        "--namespace",
        help="The node's namespace, which selects the sections of --params-file. "
        "Default: that of the file's only seg_node section, or /.",
    )
    for name in names or [name for name, spec in SETTING_SPECS.items() if not spec.node_only]:
        spec, default = SETTING_SPECS[name], getattr(Settings, name)
        options: dict[str, Any] = {
            "type": spec.value_type,
            "metavar": "|".join(spec.choices) or "VALUE",
        }
        if spec.value_type is bool:
            options = {"action": BooleanOptionalAction}
        elif spec.value_type is tuple:
            options = {"metavar": "NAME,NAME"}
        help_text = spec.help + ("" if default in (None, "", ()) else f" Default: {default}.")
        # argparse treats % in a help text as a format specifier.
        options["help"] = help_text.replace("%", "%%")
        group.add_argument(f"--{name.replace('_', '-')}", **options)


def read_settings(args: Namespace) -> Settings:
    """Return the defaults, overridden by `--params-file` and then by the other options."""
    file_values = read_parameters(args.params_file, args.namespace) if args.params_file else {}
    overrides = {
        name: value for name in SETTING_SPECS if (value := getattr(args, name, None)) is not None
    }
    return Settings().replace_values(file_values | overrides)


def parse_positive_float(text: str) -> float:
    return _parse_positive_number(text, float, "a number")


def parse_positive_int(text: str) -> int:
    return _parse_positive_number(text, int, "an integer")


def _parse_positive_number(text: str, number_type: type, description: str) -> Any:
    with suppress(ValueError):
        if 0 < (number := number_type(text)) < MAX_NUMERIC_ARGUMENT:
            return number
    raise ArgumentTypeError(f"must be {description} above zero and below 1e9, not {text}")
