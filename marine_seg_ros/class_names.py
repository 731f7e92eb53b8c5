"""Normalization of class names, and assignment of class ids."""

import re
import unicodedata

from marine_seg_ros.errors import UserError

IGNORE = 255  # the class id of pixels that no loss or metric uses

BACKGROUND, IGNORED = "background", "ignore"
MARINE_CLASSES = (BACKGROUND, "sea_cucumber", "sea_urchin", "starfish")
_ALIASES = {
    BACKGROUND: ("background", "bg", "背景"),
    IGNORED: ("ignore", "ignored", "void"),
    "sea_cucumber": ("seacucumber", "holothurian", "holothuria", "海参", "海參"),
    "sea_urchin": ("seaurchin", "urchin", "echinus", "echinoid", "海胆", "海膽"),
    "starfish": ("starfish", "seastar", "海星"),
}
_CANONICAL_NAMES = {
    alias + plural_suffix: name
    for name, aliases in _ALIASES.items()
    for alias in aliases
    for plural_suffix in ("", "s")
}


def normalize_class_name(name: str) -> str:
    """Return a key that is equal for aliases, and for names that differ in case or separators."""
    key = re.sub(r"[\s_\-]+", "", unicodedata.normalize("NFKC", name).casefold())
    return _CANONICAL_NAMES.get(key, key)


def assign_class_ids(raw_names: list[str]) -> tuple[tuple[str, ...], dict[str, int]]:
    """Return the class names, with those of MARINE_CLASSES first, and each raw name's class id."""
    keys = {raw_name: normalize_class_name(raw_name) for raw_name in raw_names}
    classes = {name: name for name in MARINE_CLASSES if name in (BACKGROUND, *keys.values())}
    for raw_name, key in keys.items():
        if key != IGNORED:
            classes.setdefault(key, unicodedata.normalize("NFC", raw_name.strip()))
    if len(classes) > IGNORE:
        raise UserError(f"the labels name {len(classes)} classes; the limit is {IGNORE}")
    class_ids = {key: class_id for class_id, key in enumerate(classes)} | {IGNORED: IGNORE}
    return tuple(classes.values()), {raw_name: class_ids[key] for raw_name, key in keys.items()}
