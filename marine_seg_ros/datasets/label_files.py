"""Reading of label files as text, and the errors that a malformed one raises."""

import json
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import charset_normalizer
import yaml

from marine_seg_ros.errors import UserError

MAX_LABEL_FILE_BYTES = 1 << 30
PARSE_ERRORS = (
    UserError, OSError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError,
    RecursionError, ElementTree.ParseError,
)  # fmt: skip
# In order of preference. A label file has too few non-ASCII bytes to rank them statistically.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "gb2312", "cp1252", "gb18030"]


def read_text(path: Path) -> str:
    if (byte_count := path.stat().st_size) > MAX_LABEL_FILE_BYTES:
        raise ValueError(f"has {byte_count:,} bytes; the limit is {MAX_LABEL_FILE_BYTES:,}")
    matches = charset_normalizer.from_bytes(
        path.read_bytes(), cp_isolation=_ENCODINGS, threshold=100.0, preemptive_behaviour=False
    )
    if not matches:
        raise ValueError("has an unknown text encoding; save it as UTF-8")
    return str(
        min(matches, key=lambda match: min(map(_ENCODINGS.index, match.could_be_from_charset)))
    )


def read_lines(path: Path) -> list[str]:
    """Return the stripped lines, without empty ones and # comments."""
    lines = (line.strip() for line in read_text(path).splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def read_json(path: Path) -> Any:
    return json.loads(read_text(path))


def read_xml(path: Path) -> ElementTree.Element:
    return ElementTree.fromstring(read_text(path).strip())


def read_yaml(path: Path) -> Any:
    try:
        # BaseLoader keeps every scalar a string, so that a class named "no" or "007" is preserved.
        return yaml.load(read_text(path), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise ValueError(f"invalid YAML: {error}") from error


def parse_class_name(value: object) -> str:
    if value is None or not str(value).strip():
        raise ValueError("a class name is empty")
    return str(value).strip()


def describe_error(error: Exception) -> str:
    return f"missing key {error}" if isinstance(error, KeyError) else str(error)
