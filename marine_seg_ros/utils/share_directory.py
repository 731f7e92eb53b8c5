"""The location of the installed models, configuration and launch files."""

import sys
from pathlib import Path


def find_share_directory() -> Path:
    """Return the parent of models/, config/ and launch/, in a checkout or an installation."""
    package = Path(__file__).resolve().parents[1]
    prefixes = [*package.parents, Path(sys.prefix)]
    candidates = [package.parent, *(prefix / "share" / package.name for prefix in prefixes)]
    return next((path for path in candidates if (path / "package.xml").is_file()), package.parent)
