"""Log output of the command-line programs."""

import logging
import sys


class _ConsoleHandler(logging.Handler):
    """Writes `warning: MESSAGE` to the current `sys.stderr`. INFO records have no prefix."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        try:
            print(prefix + self.format(record), file=sys.stderr)
        except Exception:
            self.handleError(record)


_HANDLER = _ConsoleHandler()


def configure_logging() -> None:
    """Print all warnings, and this project's INFO records, on stderr. Idempotent."""
    logging.getLogger().addHandler(_HANDLER)
    for package in ("marine_seg_ros", "marine_seg_train"):
        logging.getLogger(package).setLevel(logging.INFO)
