"""COCO JSON files, with polygons, run-length encodings or boxes."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from marine_seg_ros.class_names import IGNORE
from marine_seg_ros.datasets.file_index import FileIndex
from marine_seg_ros.datasets.formats.masks import read_mask_values
from marine_seg_ros.datasets.ground_truth import (
    DatasetEntry,
    GroundTruth,
    Region,
    compose_ground_truth,
    create_box,
)
from marine_seg_ros.datasets.label_files import parse_class_name, read_json
from marine_seg_ros.datasets.parse_result import ParseResult, summarize_has_masks
from marine_seg_ros.datasets.rasterization import (
    Shape,
    decode_run_lengths,
    rasterize_shapes,
    require_declared_size,
    require_size,
)
from marine_seg_ros.perception.resizing import Size

Record = dict[str, Any]

_MODEL_LABELLED = re.compile(r"model.labell?ed", re.IGNORECASE)
# `score` is a prediction's confidence; `outlined` says whether a model found an outline in a box.
_MODEL_KEYS = {"score", "outlined"}


def parse_coco(index: FileIndex) -> ParseResult:
    result = ParseResult()
    # A class mask in masks/ settles overlaps between annotations, and marks ignore regions.
    mask_paths = {
        path.stem: path for path in index.masks if index.get_directory_names(path) == ["masks"]
    }
    # Of several files for one image, such as instances_train and stuff_train, the first is used.
    json_paths = index.list_by_suffix(".json")
    for path in sorted(json_paths, key=lambda path: not path.name.startswith("instances")):
        with result.collect_errors(path):
            document = read_json(path)
            if _has_object_annotations(document):
                _parse_document(document, path, index, mask_paths, result)
    stem_counts = Counter(entry.image.stem for entry in result.entries)
    for stem in [stem for stem in mask_paths if stem_counts[stem] > 1]:
        del mask_paths[stem]
    return result


def _has_object_annotations(document: Any) -> bool:
    """False also for COCO's caption, image_info and panoptic files, and for CVAT's tag files."""
    if not isinstance(document, dict) or not {"images", "annotations"} <= document.keys():
        return False
    annotations = document["annotations"]
    if not annotations:
        return bool(document.get("categories"))
    return any("bbox" in item or "segmentation" in item for item in annotations)


def _parse_document(
    document: Record, path: Path, index: FileIndex, mask_paths: dict[str, Path], result: ParseResult
) -> None:
    annotations = document["annotations"] or []
    class_names = _get_class_names(document["categories"], annotations)
    result.class_names += class_names.values()
    _correct_crowd_flags(annotations, path, result)
    annotations_by_image = defaultdict(list)
    for annotation in annotations:
        annotations_by_image[str(annotation["image_id"])].append(annotation)
    is_model_labelled = bool(_MODEL_LABELLED.search(str(document.get("info")))) or any(
        annotation.get(key) is not None for annotation in annotations for key in _MODEL_KEYS
    )
    id_counts = Counter(str(image["id"]) for image in document["images"])
    for image in document["images"]:
        with result.collect_errors(f"{path}: {image['file_name']}"):
            if id_counts[str(image["id"])] > 1:
                raise ValueError(f"image id {image['id']} is used by several images")
            image_annotations = annotations_by_image[str(image["id"])]
            if "tag" in image and not image_annotations:  # it has objects, at unknown positions
                continue
            for annotation in image_annotations:
                if (category_id := str(annotation["category_id"])) not in class_names:
                    raise ValueError(f"category_id {category_id} is not among the categories")
                annotation["class_name"] = class_names[category_id]
            image_path = index.require_image(path, image["file_name"])
            load = partial(_load_ground_truth, image, image_annotations, image_path, mask_paths)
            has_masks = summarize_has_masks(
                bool(_get_outline(annotation))
                for annotation in image_annotations
                if not annotation["iscrowd"]
            )
            result.entries.append(
                DatasetEntry(
                    image_path, load, path, has_masks, is_model_labelled, path.stem.lower()
                )
            )


def _get_class_names(categories: list[Record], annotations: list[Record]) -> dict[str, str]:
    """Return names by category id. Roboflow adds the project as an unannotated supercategory."""
    used_ids = {str(annotation.get("category_id")) for annotation in annotations}
    parent_names = {
        category.get("supercategory")
        for category in categories
        if category.get("supercategory") != category["name"]
    }
    return {
        str(category["id"]): parse_class_name(category["name"])
        for category in sorted(categories, key=lambda category: str(category["id"]).zfill(20))
        if str(category["id"]) in used_ids or category["name"] not in parent_names
    }


def _correct_crowd_flags(annotations: list[Record], path: Path, result: ParseResult) -> None:
    """CVAT sets iscrowd on every mask, where it only means that the outline is an RLE."""
    for annotation in annotations:
        annotation["iscrowd"] = str(annotation.get("iscrowd")).lower() in ("1", "1.0", "true")
    rles = [item for item in annotations if isinstance(item.get("segmentation"), dict)]
    if not all(annotation["iscrowd"] for annotation in rles):
        return
    # Only CVAT writes `attributes`. A file of nothing but crowds would label no object at all.
    if len(rles) == len(annotations) or any("attributes" in item for item in annotations):
        for annotation in rles:
            annotation["iscrowd"] = False
    elif rles:
        result.warnings.append(
            f"{path}: {len(rles)} masks have iscrowd 1, so they are ignore regions; "
            "set it to 0 for those that are single animals"
        )


def _get_outline(annotation: Record) -> Record | list[Any]:
    """Return the RLE, or the polygons that have at least 3 points."""
    outline = annotation.get("segmentation") or []
    if isinstance(outline, dict):
        return outline
    polygons = outline if outline and isinstance(outline[0], list) else [outline]
    return [polygon for polygon in polygons if np.size(polygon[:6]) >= 6]


def _load_ground_truth(
    image: Record,
    annotations: list[Record],
    image_path: Path,
    mask_paths: dict[str, Path],
    size: Size,
    class_ids: Mapping[str, int],
) -> GroundTruth:
    require_declared_size(image.get("width"), image.get("height"), size)
    regions = (_create_region(annotation, size) for annotation in annotations)
    ground_truth = compose_ground_truth(regions, size, class_ids)
    if not ground_truth.has_masks or image_path.stem not in mask_paths:
        return ground_truth
    class_id_by_value = np.full(256, IGNORE, np.uint8)
    class_id_by_value[0] = 0
    for annotation in annotations:
        class_id_by_value[int(annotation["category_id"])] = class_ids[annotation["class_name"]]
    values = read_mask_values(mask_paths[image_path.stem], size, image_path)
    return replace(ground_truth, mask=class_id_by_value[np.minimum(values, IGNORE)])


def _create_region(annotation: Record, size: Size) -> Region:
    class_name, outline, box = annotation["class_name"], _get_outline(annotation), None
    if annotation.get("bbox"):
        left, top, width, height = map(float, annotation["bbox"])
        box = (*create_box(left, top, left + width, top + height)[:2], abs(width), abs(height))
    if isinstance(outline, dict):
        region = Region(class_name, _decode_rle(outline, size))
    elif outline:
        region = rasterize_shapes(class_name, (Shape("polygon", part) for part in outline), size)
    elif box:
        region = Region(class_name, None)
    else:
        raise ValueError(f"a {class_name} annotation has neither a segmentation nor a bbox")
    centroid = tuple(annotation.get("centroid") or ()) or None
    return replace(region, box=box, centroid=centroid, is_ignored=annotation["iscrowd"])


def _decode_rle(rle: Record, size: Size) -> np.ndarray:
    require_size((int(rle["size"][1]), int(rle["size"][0])), size)
    if isinstance(rle["counts"], list):
        return decode_run_lengths(list(map(int, rle["counts"])), size[0] * size[1]).reshape(size).T
    from pycocotools import mask as coco_mask  # optional: only compressed RLE needs it

    return coco_mask.decode({"size": list(size[::-1]), "counts": rle["counts"]})
