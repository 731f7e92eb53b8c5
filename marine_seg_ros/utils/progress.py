"""Terminal feedback of long commands: a progress bar, and a bounded list of warnings."""

import logging
import sys
from collections.abc import Iterable
from typing import TypeVar

Item = TypeVar("Item")
MAX_LOGGED_WARNINGS = 30
_logger = logging.getLogger(__name__)


def show_progress(frames: Iterable[Item], frame_count: int | None) -> Iterable[Item]:
    if frame_count == 1 or not sys.stderr.isatty():
        return frames
    from tqdm import tqdm  # not imported where no bar is shown, to keep start-up short

    return tqdm(frames, total=frame_count, unit="frame")


def log_warnings(warnings: Iterable[str]) -> None:
    distinct_warnings = list(dict.fromkeys(warnings))
    for warning in distinct_warnings[:MAX_LOGGED_WARNINGS]:
        _logger.warning("%s", warning)
    if (omitted_count := len(distinct_warnings) - MAX_LOGGED_WARNINGS) > 0:
        _logger.warning("%d more warnings are not shown", omitted_count)
