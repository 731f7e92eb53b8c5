"""A ROS domain that keeps recorded and synthetic data away from a live vehicle.

The launch file imports this module, so it uses only the standard library.
"""

import os
from collections.abc import Mapping

PRIVATE_DOMAIN_IDS = range(60, 100)
# Each of these can connect a process to remote peers, or override its domain id.
_DISCOVERY_VARIABLES = (
    "ROS_DISCOVERY_SERVER",
    "ROS_STATIC_PEERS",
    "ROS2_EASY_MODE",
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "CYCLONEDDS_URI",
)


def create_private_domain_environment(environment: Mapping[str, str]) -> dict[str, str]:
    """Return a copy of `environment` with another domain id and discovery limited to localhost."""
    live_domain_id = int(environment.get("ROS_DOMAIN_ID") or 0)
    domain_ids = [domain_id for domain_id in PRIVATE_DOMAIN_IDS if domain_id != live_domain_id]
    private = {name: text for name, text in environment.items() if name not in _DISCOVERY_VARIABLES}
    private["ROS_DOMAIN_ID"] = str(domain_ids[os.getpid() % len(domain_ids)])
    private["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if environment.get("ROS_DISTRO") == "humble":
        private["ROS_LOCALHOST_ONLY"] = "1"
    return private


def use_private_domain() -> None:
    """Move this process and its children to a private domain. Call before `rclpy.init`."""
    private = create_private_domain_environment(os.environ)
    for name in _DISCOVERY_VARIABLES:
        os.environ.pop(name, None)
    os.environ.update(private)
