"""Pascal VOC XML files: boxes, and the polygons that Roboflow, X-AnyLabeling and CVAT add."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from marine_seg_ros.datasets.file_index import FileIndex
from marine_seg_ros.datasets.ground_truth import (
    DatasetEntry,
    GroundTruth,
    Region,
    compose_ground_truth,
    create_box,
)
from marine_seg_ros.datasets.label_files import parse_class_name, read_xml
from marine_seg_ros.datasets.parse_result import ParseResult, summarize_has_masks
from marine_seg_ros.datasets.rasterization import Shape, rasterize_shapes, require_declared_size
from marine_seg_ros.perception.resizing import Size


def parse_voc(index: FileIndex) -> ParseResult:
    result = ParseResult()
    for path in index.list_by_suffix(".xml"):
        with result.collect_errors(path):
            document = read_xml(path)
            is_voc = document.tag == "annotation" or document.find("object") is not None
            if not is_voc:
                continue
            # Its own name comes first: a renamed pair keeps a stale <filename>.
            image_path = index.require_image(
                path, path.stem, _get_text(document, "filename") or path.stem
            )
            objects = _list_objects(document)
            has_masks = summarize_has_masks(bool(_get_polygon(item)) for item in objects)
            if not has_masks:
                for item in objects:
                    _create_region(item, (1, 1))  # validates the box
            result.class_names += [parse_class_name(item.findtext("name")) for item in objects]
            load = partial(_load_ground_truth, path)
            result.entries.append(DatasetEntry(image_path, load, path, has_masks))
    result.class_names.sort()
    return result


def _get_text(element: Element, path: str) -> str:
    return element.findtext(path, "").strip()


def _list_objects(document: Element) -> list[Element]:
    return [item for item in document.findall("object") if _get_text(item, "deleted") != "1"]


def _get_polygon(item: Element) -> list[float]:
    """Return x, y, x, y and so on, from <x1>, <y1> or from LabelMe 3.0's <pt><x>, <y>."""
    coordinates = [
        float(element.text or "")
        for element in item.iterfind("polygon//*")
        if element.tag.rstrip("0123456789") in ("x", "y")
    ]
    return coordinates if len(coordinates) >= 6 else []


def _load_ground_truth(path: Path, size: Size, class_ids: Mapping[str, int]) -> GroundTruth:
    document = read_xml(path)
    require_declared_size(
        _get_text(document, "size/width"), _get_text(document, "size/height"), size
    )
    regions = (_create_region(item, size) for item in _list_objects(document))
    return compose_ground_truth(regions, size, class_ids)


def _create_region(item: Element, size: Size) -> Region:
    class_name = parse_class_name(item.findtext("name"))
    if polygon := _get_polygon(item):
        region = rasterize_shapes(class_name, [Shape("polygon", polygon)], size)
    else:
        texts = [_get_text(item, f"bndbox/{tag}") for tag in ("xmin", "ymin", "xmax", "ymax")]
        if not all(texts):
            raise ValueError(f"a {class_name} <object> lacks <xmin>, <ymin>, <xmax> or <ymax>")
        region = Region(class_name, None, box=create_box(*map(float, texts)))
    return replace(region, is_ignored=_get_text(item, "difficult").lower() in ("1", "true"))
