"""A reader for ROS 2 parameter files that follows rclpy's rules and needs no ROS installation."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from marine_seg_ros.errors import UserError
from marine_seg_ros.ros_parameters import select_setting_values
from marine_seg_ros.settings import SETTING_SPECS
from marine_seg_ros.topics import NODE_NAME

MAX_FILE_BYTES = 1 << 20
MAX_NAME_LENGTH = 1000
PARAMETERS_KEY = "ros__parameters"

# Node name pattern, as written in the file -> parameter name -> value.
Sections = dict[str, dict[str, Any]]

logger = logging.getLogger(__name__)


def read_parameters(path: Path, namespace: str | None = None) -> dict[str, Any]:
    """Return the settings that the node in `namespace` takes from the file at `path`.

    As in rclpy, a later section overrides an earlier one. With `namespace` None, the namespace is
    inferred from the sections that name the node.
    """
    sections = read_sections(path)
    node_name = _resolve_node_name(path, sections, namespace)
    patterns = [pattern for pattern in sections if _matches_node(pattern, node_name)]
    if not patterns:
        raise UserError(
            f"{path} has no `{PARAMETERS_KEY}:` section for {node_name}"
            + (f", only for {', '.join(sections)}" if sections else "")
            + f". Put the settings under `/**:` or `{NODE_NAME}:`, or pass --namespace."
        )
    if namespace is None:
        _warn_of_other_namespaces(path, sections, node_name)
    parameters = {name: value for pattern in patterns for name, value in sections[pattern].items()}
    return select_setting_values(parameters)


def read_sections(path: Path) -> Sections:
    """Return all sections in order of first appearance. Only settings have their value parsed."""
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise UserError(f"{path} exceeds 1 MiB, the size limit of a parameter file")
    sections: Sections = {}
    try:
        # ROS merges repeated keys, as in concatenated files. `yaml.safe_load` keeps only the last.
        for document in yaml.compose_all(content, _AliasRejectingLoader):
            _collect_sections(document, (), sections)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        reason = " ".join(str(error).replace('in "<byte string>",', "at").split())
        raise UserError(f"{path} is not valid YAML for ROS 2: {reason}") from error
    return sections


class _AliasRejectingLoader(yaml.SafeLoader):
    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            line_number = self.peek_event().start_mark.line + 1
            raise ValueError(f"line {line_number} has an alias; write the value in its place")
        return super().compose_node(parent, index)


def _collect_sections(node: yaml.Node, keys: tuple[str, ...], sections: Sections) -> None:
    for key, child in _list_entries(node):
        if key == PARAMETERS_KEY:
            parameters = sections.setdefault("/".join(keys).replace("//", "/"), {})
            parameters |= _flatten_parameters(child)
        elif key in SETTING_SPECS and not isinstance(child, yaml.MappingNode):
            raise ValueError(
                f"{key} on line {child.start_mark.line + 1} is not indented under "
                f"`{PARAMETERS_KEY}:` (two underscores)"
            )
        else:
            _collect_sections(child, (*keys, key), sections)


def _flatten_parameters(node: yaml.Node, prefix: str = "") -> dict[str, Any]:
    """Return the parameters of a section. ROS joins the keys of nested mappings with dots."""
    parameters: dict[str, Any] = {}
    for key, child in _list_entries(node):
        name = prefix + key
        if len(name) > MAX_NAME_LENGTH:
            raise ValueError(f"a parameter name exceeds {MAX_NAME_LENGTH} characters: {name[:40]}")
        if isinstance(child, yaml.MappingNode) and name not in SETTING_SPECS:
            parameters |= _flatten_parameters(child, f"{name}.")
        else:
            parameters[name] = _parse_value(name, child)
    return parameters


def _list_entries(node: yaml.Node) -> list[tuple[str, yaml.Node]]:
    if isinstance(node, yaml.MappingNode):
        return [(key.value, value) for key, value in node.value if isinstance(key, yaml.ScalarNode)]
    return []


def _parse_value(name: str, node: yaml.Node) -> Any:
    if name not in SETTING_SPECS:
        return None
    if node.value == "" and node.tag.endswith(":null"):
        raise ValueError(f"{name} on line {node.start_mark.line + 1} has no value")
    value = yaml.constructor.SafeConstructor().construct_document(node)
    if SETTING_SPECS[name].limits and isinstance(value, str):
        with suppress(ValueError):
            return float(value)  # ROS parses 1e-2 as a number, and PyYAML as a string.
    return value


def _split_name(name: str) -> list[str]:
    return [token for token in name.split("/") if token]


def _matches_node(pattern: str, node_name: str) -> bool:
    """Return whether `pattern` selects `node_name`. `*` matches one token, and `**` any number."""
    tokens = _split_name(node_name)
    matched_counts = {0}
    for pattern_token in _split_name(pattern):
        if pattern_token == "**" and matched_counts:
            matched_counts = set(range(min(matched_counts), len(tokens) + 1))
        else:
            matched_counts = {
                count + 1
                for count in matched_counts
                if count < len(tokens) and pattern_token in ("*", tokens[count])
            }
    return len(tokens) in matched_counts


def _resolve_node_name(path: Path, sections: Sections, namespace: str | None) -> str:
    if namespace is not None:
        return "/" + "/".join([*_split_name(namespace), NODE_NAME])
    node_names = {
        "/" + "/".join(token for token in tokens if token != "**")
        for tokens in map(_split_name, sections)
        if tokens[-1:] == [NODE_NAME]
    }
    if len(node_names) > 1:  # `/**/seg_node` and `/*/seg_node` do not name an additional node.
        node_names &= {"/" + "/".join(_split_name(name)) for name in sections if "*" not in name}
    if len(node_names) > 1:
        raise UserError(
            f"{path} has settings for several nodes: {', '.join(sorted(node_names))}. "
            "Select one with --namespace."
        )
    return node_names.pop() if node_names else f"/{NODE_NAME}"


def _warn_of_other_namespaces(path: Path, sections: Sections, node_name: str) -> None:
    for pattern, parameters in sections.items():
        has_settings = not SETTING_SPECS.keys().isdisjoint(parameters)
        if pattern.endswith("*") and has_settings and not _matches_node(pattern, node_name):
            logger.warning(
                "%s: the section %s does not apply to %s. To use it, pass --namespace.",
                path,
                pattern,
                node_name,
            )
