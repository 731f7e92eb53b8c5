"""The class name of each value in a dataset's masks."""

import csv
import re
from collections.abc import Callable
from pathlib import Path

from marine_seg_ros.class_names import BACKGROUND, IGNORE, IGNORED, normalize_class_name
from marine_seg_ros.datasets.file_index import FileIndex
from marine_seg_ros.datasets.label_files import PARSE_ERRORS, describe_error, read_json, read_lines
from marine_seg_ros.errors import UserError

# The names in index order, and the names of the values that the file gives explicitly.
ClassTable = tuple[list[str], dict[int, str]]

COLOR_FLAG = 1 << 24  # marks a value as packed RGB, not an index
_VOC_VOID = COLOR_FLAG | 0xE0E0C0


def name_mask_values(
    index: FileIndex, values: list[int], default_names: tuple[str, ...]
) -> dict[int, str]:
    """Return a class name for each of `values`, which are sorted, and for each declared class."""
    listed_names, explicit_names = _read_class_table(index)
    indexed_names = listed_names or ([] if explicit_names else list(default_names))
    if values == [0, IGNORE] and len(indexed_names) <= 2 and IGNORE not in explicit_names:
        foreground_names = [name for value, name in explicit_names.items() if value]
        if len(foreground_names) <= 1:
            name = [*indexed_names[1:], *foreground_names, "foreground"][0]
            return {0: BACKGROUND, IGNORE: name}
    colors = [value for value in values if value >= COLOR_FLAG and value != _VOC_VOID]
    if indexed_names and not explicit_names:
        palette = {_get_voc_color(class_id): name for class_id, name in enumerate(indexed_names)}
        if set(colors) <= palette.keys():
            explicit_names = palette
        elif listed_names:
            raise UserError(
                "the masks are RGB, and a list of names does not give each class's colour; "
                "write labelmap.txt with lines such as `sea_urchin:255,0,0`"
            )
    names = {0: BACKGROUND, **dict(enumerate(indexed_names)), IGNORE: IGNORED, _VOC_VOID: IGNORED}
    if colors and IGNORE in values:
        names[IGNORE] = "colour_ffffff"
    names.update(explicit_names)
    for value in values:
        is_color = value >= COLOR_FLAG
        names.setdefault(
            value, f"colour_{value - COLOR_FLAG:06x}" if is_color else f"class_{value}"
        )
    return names


def _read_class_table(index: FileIndex) -> ClassTable:
    readers: list[tuple[tuple[str, ...], Callable[[Path], ClassTable]]] = [
        (("labelmap.txt", "label_colors.txt"), _read_color_lines),
        (("_classes.csv",), _read_roboflow_csv),
        (("mask_color_map.json", "mask_grayscale_map.json"), _read_anylabeling_json),
        (("class_names.txt", "classes.txt", "labels.txt", "label_names.txt"), _read_name_lines),
    ]
    for file_names, read_table in readers:
        if path := index.find_by_name(*file_names):
            try:
                return read_table(path)
            except (*PARSE_ERRORS, csv.Error) as error:
                raise UserError(f"{path}: {describe_error(error)}") from error
    return [], {}


def _read_color_lines(path: Path) -> ClassTable:
    """CVAT writes "name:R,G,B:parts:actions" for VOC and masks, and "R G B name" for CamVid."""
    color_pattern = r"(?P<color>\d+[\s,]+\d+[\s,]+\d+)"
    names: dict[int, str] = {}
    for line in read_lines(path):
        match = re.match(rf"(?P<name>[^:]+?)\s*:\s*{color_pattern}\s*(:|$)", line) or re.match(
            rf"{color_pattern}\s+(?P<name>.+)", line
        )
        if not match:
            raise ValueError(f"write {line!r} as `name:red,green,blue`")
        value = _pack_color(*map(int, re.findall(r"\d+", match["color"])))
        if names.setdefault(value, match["name"]) != match["name"]:
            raise ValueError(f"{names[value]} and {match['name']} have the same colour")
    return _prepend_background(list(names.values())), names


def _read_roboflow_csv(path: Path) -> ClassTable:
    """Rows are "pixel value, class". Rows that do not start with a number are headers."""
    lines = [re.sub(r"[;\t|]", ",", line, count=1) for line in read_lines(path)]
    rows = [
        [cell.strip(" \t;'\"") for cell in row if cell.strip(" \t;")]
        for row in csv.reader(lines, skipinitialspace=True)
    ]
    if any([cell.lower() for cell in row[:2]] == ["class", "pixel value"] for row in rows):
        rows = [row[1::-1] for row in rows]
    names: dict[int, str] = {}
    for row in rows:
        if len(row) >= 2 and re.fullmatch(r"\d+(\.\d*)?([eE]\+?\d+)?", row[0]):
            value = int(float(row[0]))
            if names.setdefault(value, row[1]) != row[1]:
                raise ValueError(f"pixel value {value} is both {names[value]} and {row[1]}")
    if not names:
        raise ValueError("expected rows of a pixel value and a class name, such as `1, starfish`")
    names[0] = BACKGROUND  # Roboflow's unannotated pixels, whatever the file calls them
    return [], dict(sorted(names.items()))


def _read_anylabeling_json(path: Path) -> ClassTable:
    colors = read_json(path)["colors"]
    return [], {
        _pack_color(*color) if isinstance(color, list) else int(color): name
        for name, color in colors.items()
    }


def _read_name_lines(path: Path) -> ClassTable:
    names = [name for name in read_lines(path) if normalize_class_name(name) != IGNORED]
    return _prepend_background(names), {}


def _prepend_background(names: list[str]) -> list[str]:
    has_background = BACKGROUND in map(normalize_class_name, names)
    return names if has_background or not names else [BACKGROUND, *names]


def _pack_color(red: int, green: int, blue: int) -> int:
    """A gray colour is an index, as in `read_mask_values`."""
    return red if red == green == blue else COLOR_FLAG | red << 16 | green << 8 | blue


def _get_voc_color(class_id: int) -> int:
    bits = (
        (class_id >> (3 * bit + channel) & 1) << (23 - 8 * channel - bit)
        for bit in range(3)
        for channel in range(3)
    )
    return COLOR_FLAG | sum(bits)
