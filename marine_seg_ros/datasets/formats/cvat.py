"""CVAT's own XML formats, "CVAT for images 1.1" and "CVAT for video 1.1"."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
from PIL import Image

from marine_seg_ros.datasets.file_index import FileIndex
from marine_seg_ros.datasets.ground_truth import (
    DatasetEntry,
    GroundTruth,
    Region,
    compose_ground_truth,
    create_box,
)
from marine_seg_ros.datasets.label_files import read_xml
from marine_seg_ros.datasets.parse_result import ParseResult, summarize_has_masks
from marine_seg_ros.datasets.rasterization import (
    Shape,
    decode_run_lengths,
    rasterize_shapes,
    require_declared_size,
)
from marine_seg_ros.perception.resizing import Size

_AREA_TAGS = ("polygon", "mask", "ellipse", "box")
_ELLIPSE_ANGLES = np.linspace(0, 2 * np.pi, 72, endpoint=False)


def parse_cvat(index: FileIndex) -> ParseResult:
    result = ParseResult()
    for path in index.list_by_suffix(".xml"):
        with result.collect_errors(path):
            document = read_xml(path)
            if document.tag == "annotations":
                _parse_document(document, path, index, result)
    return result


def _parse_document(document: Element, path: Path, index: FileIndex, result: ParseResult) -> None:
    used_names, skipped_count = [], 0
    for image in [*document.findall("image"), *_convert_tracks_to_images(document)]:
        with result.collect_errors(f"{path}: {image.get('name')}"):
            shapes = [shape for shape in image if shape.tag in _AREA_TAGS]
            skipped_count += sum(shape.tag not in (*_AREA_TAGS, "tag") for shape in image)
            shapes.sort(key=lambda shape: int(shape.get("z_order", 0)))
            used_names += [shape.attrib["label"] for shape in shapes]
            name, subset = image.attrib["name"], image.get("subset", "")
            entry = DatasetEntry(
                index.require_image(path, f"{subset}/{name}", name),
                partial(_load_ground_truth, image, shapes),
                path,
                summarize_has_masks(shape.tag != "box" for shape in shapes),
                any("auto" in shape.get("source", "") for shape in shapes),
                (subset or path.stem).lower(),
            )
            result.entries.append(entry)
    # The label list also has tags, skeletons and their points, so only its order is used.
    declared_names = [name.text for name in document.iterfind("meta//label/name")]
    order = {name: position for position, name in enumerate(declared_names)}
    result.class_names += sorted(set(used_names), key=lambda name: (order.get(name, -1), name))
    if skipped_count:
        result.warnings.append(f"{path}: skipped {skipped_count} shapes that have no area")


def _convert_tracks_to_images(document: Element) -> Iterator[Element]:
    """Yield an <image> for each frame from the first with a tracked shape to the last."""
    shapes_by_frame = defaultdict(list)
    for track in document.findall("track"):
        track_attributes = {key: track.get(key, "") for key in ("label", "source")}
        for shape in track.iterfind("*[@frame]"):
            shape.attrib |= track_attributes | {"track_id": track.attrib["id"]}
            if shape.get("outside") != "1":
                shapes_by_frame[int(shape.attrib["frame"])].append(shape)
    if not shapes_by_frame:
        return
    size = {key: document.findtext(f"meta//original_size/{key}", "") for key in ("width", "height")}
    step = int((document.findtext("meta//frame_filter") or "1").rpartition("=")[2])
    frames = range(min(shapes_by_frame), max(shapes_by_frame) + 1, step)
    if len(frames) > 10**6:
        raise ValueError(f"its tracks span {len(frames):,} frames; the limit is 1,000,000")
    for frame in sorted({*frames, *shapes_by_frame}):
        image = Element("image", size, name=f"frame_{frame:06d}")
        image.extend(shapes_by_frame[frame])
        yield image


def _load_ground_truth(
    image: Element, shapes: list[Element], size: Size, class_ids: Mapping[str, int]
) -> GroundTruth:
    require_declared_size(image.get("width"), image.get("height"), size)
    groups = defaultdict(list)
    for shape in shapes:
        groups[shape.attrib["label"], int(shape.get("group_id", 0)) or shape].append(shape)
    regions = (_create_region(name, parts, size) for (name, _), parts in groups.items())
    return compose_ground_truth(regions, size, class_ids)


def _create_region(class_name: str, shapes: list[Element], size: Size) -> Region:
    identity = shapes[0].get("track_id", "")
    if outlines := [_convert_shape(shape, size) for shape in shapes if shape.tag != "box"]:
        return replace(rasterize_shapes(class_name, outlines, size), identity=identity)
    points = np.vstack([np.asarray(_convert_shape(shape, size).points) for shape in shapes])
    box = create_box(*points.min(axis=0).tolist(), *points.max(axis=0).tolist())
    return Region(class_name, None, box=box, identity=identity)


def _convert_shape(shape: Element, size: Size) -> Shape:
    def get_numbers(*keys: str) -> np.ndarray:
        return np.array([float(shape.attrib[key]) for key in keys])

    if shape.tag == "polygon":
        return Shape(
            "polygon", list(map(float, shape.attrib["points"].replace(";", ",").split(",")))
        )
    if shape.tag == "mask":
        width, height = get_numbers("width", "height").astype(int).tolist()
        if width > size[0] + 1 or height > size[1] + 1:
            raise ValueError(f"a mask of {width}x{height} is larger than the image")
        run_lengths = [int(length) for length in shape.attrib["rle"].split(",")]
        bitmap = decode_run_lengths(run_lengths, width * height).reshape(height, width)
        return Shape("mask", get_numbers("left", "top"), Image.fromarray(bitmap))
    if shape.tag == "ellipse":
        center = get_numbers("cx", "cy")
        offsets = np.c_[np.cos(_ELLIPSE_ANGLES), np.sin(_ELLIPSE_ANGLES)] * get_numbers("rx", "ry")
    else:
        center = (get_numbers("xtl", "ytl") + get_numbers("xbr", "ybr")) / 2
        offsets = (get_numbers("xbr", "ybr") - center) * [(-1, -1), (1, -1), (1, 1), (-1, 1)]
    angle = np.radians(float(shape.get("rotation", 0)))  # clockwise on the screen
    rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return Shape("polygon", center + offsets @ rotation)
