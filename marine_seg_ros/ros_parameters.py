"""Selection of this node's settings from the parameters that ROS passes to it."""

import difflib
import logging
from collections.abc import Mapping
from typing import Any

from marine_seg_ros.errors import UserError
from marine_seg_ros.settings import SETTING_SPECS, Settings, is_ros_builtin_parameter

# `ros2 param dump` writes an unset parameter as `null`, and rcl parses that as a string.
UNSET_VALUES = (None, "null", "~")
# Reached by one wrong character in a name of eight, but not by `camera_id` or `max_speed`.
MIN_TYPO_SIMILARITY = 0.87
MAX_LISTED_NAMES = 10

logger = logging.getLogger(__name__)


def select_setting_values(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Return the entries of `parameters` that are settings, except optional ones that are unset.

    Other names are ignored, as in any ROS 2 node, because a wildcard section also holds the
    parameters of other nodes.

    Raises:
        UserError: A name is a misspelling of a setting. Ignoring `min_sise` would disable a limit.
    """
    unknown_names = [
        name
        for name in parameters
        if name not in SETTING_SPECS and not is_ros_builtin_parameter(name)
    ]
    for name in unknown_names:
        normalized_name = name.strip().lower().replace("-", "_")
        if matches := difflib.get_close_matches(
            normalized_name, SETTING_SPECS, 1, MIN_TYPO_SIMILARITY
        ):
            raise UserError(
                f"there is no setting {name!r}; did you mean {matches[0]}? "
                "If the parameter is for another node, move it to that node's section."
            )
    if unknown_names:
        logger.warning(
            "ignoring %d parameters that are not settings of this node: %s",
            len(unknown_names),
            ", ".join(unknown_names[:MAX_LISTED_NAMES]),
        )
    return {
        name: value
        for name, value in parameters.items()
        if name in SETTING_SPECS
        and not (value in UNSET_VALUES and getattr(Settings, name) in (None, ()))
    }
