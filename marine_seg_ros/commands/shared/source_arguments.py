"""The options that select a bag's topics."""

import logging
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from marine_seg_ros.settings import Settings
from marine_seg_ros.sources.factory import open_frame_source
from marine_seg_ros.sources.frame_source import FrameSource
from marine_seg_ros.sources.topic_selection import DISABLED_TOPIC, TOPIC_OPTIONS

_logger = logging.getLogger(__name__)


def add_topic_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group(
        f"topics of a bag, to override the automatic choice; `{DISABLED_TOPIC}` disables a sensor"
    )
    for role, option in TOPIC_OPTIONS.items():
        group.add_argument(option, dest=role, metavar="TOPIC", help=f"the node's {role}")


def open_source(
    path: Path, args: Namespace, label_classes: tuple[str, ...] = (), label_topic: str | None = None
) -> FrameSource:
    """Call `open_frame_source` with the topic options in `args`, and log the selected topics."""
    requested_topics = {role: getattr(args, role, None) for role in TOPIC_OPTIONS}
    source = open_frame_source(path, requested_topics, label_classes, label_topic)
    if source.topics:
        choices = (f"{role.rpartition('/')[2]}={topic}" for role, topic in source.topics.items())
        _logger.info("topics: %s", ", ".join(choices))
    return source


def apply_source_defaults(settings: Settings, source: FrameSource, args: Namespace) -> Settings:
    """Turn tracking off for independent images, unless an option turns it on."""
    if getattr(args, "track", False):
        return replace(settings, tracking=True)
    # --tracking has no effect on image files, which have no stamps.
    is_forced = source.topics and getattr(args, "tracking", None)
    if source.has_independent_frames and not is_forced:
        return replace(settings, tracking=False)
    return settings
