"""rclpy's own interpretation of command-line arguments, as a reference."""

from contextlib import contextmanager

import pytest


@contextmanager
def create_reference_node(parameter_files, namespace="", remappings=()):
    """Yield a plain rclpy node named seg_node that has declared every parameter passed to it."""
    rclpy = pytest.importorskip("rclpy", reason="rclpy is not installed; run `make env`")
    arguments = ["--ros-args"]
    for path in parameter_files:
        arguments += ["--params-file", str(path)]
    for topic, target in remappings:
        arguments += ["-r", f"{topic}:={target}"]
    context = rclpy.Context()
    context.init(arguments)
    node = rclpy.create_node(
        "seg_node",
        namespace=namespace,
        context=context,
        start_parameter_services=False,
        automatically_declare_parameters_from_overrides=True,
    )
    try:
        yield node
    finally:
        node.destroy_node()
        context.shutdown()


def get_parameter_values(node):
    return {name: parameter.value for name, parameter in node.get_parameters_by_prefix("").items()}


def format_sections(*sections):
    """Return a parameter file with one section for each (pattern, parameter line) pair."""
    return "".join(f'"{pattern}":\n  ros__parameters:\n    {line}\n' for pattern, line in sections)
