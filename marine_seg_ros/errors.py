"""Errors whose message is for the user. Each message names the cause and the fix."""

Finding = tuple[str, str]  # The result of a check: level ("ok", "warn" or "FAIL") and message.

_TRAINING_MODULES = ("torch", "torchvision", "timm", "safetensors", "pydantic")
_ROS_MODULES = ("rclpy", "rcl_interfaces", "builtin_interfaces")


class UserError(Exception):
    """An error that the user can correct. Commands print it without a traceback."""


class FrameDecodeError(UserError):
    """An image that cannot be decoded."""


def describe_missing_package(error: ModuleNotFoundError) -> str:
    """Return a message that names the missing module and how to install it."""
    module = (error.name or "").partition(".")[0]
    if module == "cv2":
        fix = 'Run `pip install ".[opencv]"` in the repository'
    elif module in _TRAINING_MODULES:
        fix = 'Run `pip install ".[train]"` in the repository'
    elif module == "transformers":
        fix = 'Run `pip install ".[label]"` in the repository'
    elif module in _ROS_MODULES or module.endswith("_msgs"):
        fix = "Source ROS 2 and run `rosdep install`, or use the environment of `make demo`"
    else:
        fix = "Install it with pip"
    return f"the package {error.name!r} is not installed. {fix}; see docs/install.md."
