"""Small datasets in each label format. All show the same two touching 10x10 sea urchins."""

import base64
import json

import cv2
import numpy as np

from marine_seg_ros.datasets.dataset import open_dataset

SIZE = (64, 32)
SQUARES = [[(x, 10), (x + 9, 10), (x + 9, 19), (x, 19)] for x in (10, 20)]
BOXES = [(10, 10, 10, 10), (20, 10, 10, 10)]
INSTANCES = np.zeros(SIZE[::-1], np.uint8)
INSTANCES[10:20, 10:20], INSTANCES[10:20, 20:30] = 1, 2
MASK = (INSTANCES > 0).astype(np.uint8)
PNG = cv2.imencode(".png", MASK * 200)[1].tobytes()
PNG_BASE64 = base64.b64encode(PNG).decode()
YOLO_POLYGONS = "\n\n".join("0 " + " ".join(f"{x / 64} {y / 32}" for x, y in s) for s in SQUARES)
YOLO_BOXES = "\n".join(f"0 {(x + 5) / 64} {15 / 32} {10 / 64} {10 / 32}" for x, *_ in BOXES)


def write_files(root, files, encoding="utf-8-sig"):
    """Write arrays as PNG, dicts as JSON, and text with CRLF line endings, as Windows does."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, np.ndarray):
            content = cv2.imencode(".png", content)[1].tobytes()
        if isinstance(content, dict):
            content = json.dumps(content, ensure_ascii=False)
        if isinstance(content, str):
            content = content.replace("\n", "\r\n").encode(encoding)
        path.write_bytes(content)
    return root


def open_files(root, files, **options):
    return open_dataset(write_files(root, files), **options)


def load_ground_truths(dataset):
    return [dataset.load_ground_truth(entry, SIZE) for entry in dataset.entries]


def get_splits(dataset):
    return {
        entry.image.relative_to(dataset.root).as_posix(): entry.split for entry in dataset.entries
    }


def make_labelme(**fields):
    return {"shapes": [{"label": "海胆", "points": square} for square in SQUARES], **fields}


def make_coco(outlines=([], []), file_name="a.png", **annotation_fields):
    annotations = [
        {"image_id": 3, "category_id": 7, "segmentation": outline, "bbox": box, **annotation_fields}
        for outline, box in zip(outlines, BOXES, strict=False)
    ]
    images = [{"id": 3, "file_name": file_name, "width": 64, "height": 32}]
    categories = [{"id": 7, "name": "Echinus"}]
    return {"images": images, "categories": categories, "annotations": annotations}


def make_rle(instance_id):
    edges = np.flatnonzero(np.diff((instance_id == INSTANCES).T.ravel())) + 1
    return {"size": [32, 64], "counts": np.diff([0, *edges, INSTANCES.size]).tolist()}


def make_voc(object_bodies):
    objects = "".join(f"<object><name>urchin</name>{body}</object>" for body in object_bodies)
    return f'<?xml version="1.0" encoding="GBK"?>\n<annotation>{objects}</annotation>'


def make_cvat(shapes):
    image = f'<image id="0" name="a.png" width="64" height="32">{"".join(shapes)}</image>'
    return f"<annotations><version>1.1</version>{image}</annotations>"


COCO_POLYGONS = [[np.ravel(square).tolist()] for square in SQUARES]
VOC_BOXES = [
    f"<bndbox><xmin>{x}</xmin><ymin>10</ymin><xmax>{x + 10}</xmax><ymax>20</ymax></bndbox>"
    for x, *_ in BOXES
]
VOC_POLYGONS = [
    "<polygon>{}</polygon>".format(
        "".join(f"<x{n}>{x}</x{n}><y{n}>{y}</y{n}>" for n, (x, y) in enumerate(square, 1))
    )
    for square in SQUARES
]
CVAT_OUTLINES = [
    '<polygon label="urchin" points="10,10;19,10;19,19;10,19" z_order="0"/>',
    '<mask label="urchin" rle="0, 100" left="20" top="10" width="10" height="10"/>',
]
CVAT_BOXES = [
    f'<box label="urchin" xtl="{x}" ytl="10" xbr="{x + 10}" ybr="20"/>' for x, *_ in BOXES
]
RGB_MASK = MASK[..., None] * np.uint8([3, 2, 1])

INSTANCE_DATASETS = {
    "labelme": {"photos/A.PNG": PNG, "labels/x.json": make_labelme(imagePath="..\\photos\\a.png")},
    "labelme_embedded": {"a.json": make_labelme(imagePath="gone.png", imageData=PNG_BASE64)},
    "coco_polygons": {"a.png": PNG, "all.json": make_coco(COCO_POLYGONS)},
    "coco_rle": {"a.png": PNG, "all.json": make_coco([make_rle(1), make_rle(2)])},
    "yolo": {
        "images/a.png": PNG,
        "labels/a.txt": YOLO_POLYGONS,
        "data.yaml": "names: [Sea Urchins]",
    },
    "cvat": {"images/a.png": PNG, "annotations.xml": make_cvat(CVAT_OUTLINES)},
    "voc_polygons": {"a.png": PNG, "a.xml": make_voc(VOC_POLYGONS)},
    "voc_masks": {
        "JPEGImages/a.png": PNG,
        "Annotations/a.xml": make_voc(VOC_BOXES),
        "SegmentationClass/a.png": MASK,
        "SegmentationObject/a.png": INSTANCES,
        "SegmentationClassVisualization/a.jpg": PNG,
        "labels.txt": "__ignore__\n_background_\n\nurchin\n",
    },
}
SEMANTIC_DATASETS = {
    "indexed": {"images/a.png": PNG, "masks/a.png": MASK, "classes.txt": "sea-urchin"},
    "isic": {
        "Training_Input/a.png": PNG,
        "Training_GroundTruth/a_segmentation.png": MASK * 255,
        "classes.txt": "urchin",
    },
    "rgb": {"a.png": PNG, "a_mask.png": RGB_MASK, "labelmap.txt": "# name:colour\nurchin:1,2,3::"},
    "camvid": {
        "default/a.png": PNG,
        "defaultannot/a.png": RGB_MASK,
        "label_colors.txt": "0 0 0 background\n1 2 3 sea urchin",
    },
    "roboflow": {
        "test/a_jpg.rf.0a1b.png": PNG,
        "test/a_jpg.rf.0a1b_mask.png": MASK * 2,
        "test/_classes.csv": "Pixel Value, Class\n0, background\n2, echinus",
    },
    "anylabeling": {
        "a.png": PNG,
        "mask/a.png": MASK * 9,
        "mask_grayscale_map.json": {"type": "grayscale", "colors": {"urchin": 9}},
    },
}
BOX_DATASETS = {
    "coco_boxes": {"a.png": PNG, "all.json": make_coco()},
    "voc_boxes": {"JPEGImages/a.png": PNG, "Annotations/a.xml": make_voc(VOC_BOXES)},
    "yolo_boxes": {"a.png": PNG, "a.txt": YOLO_BOXES, "classes.txt": "urchin"},
    "cvat_boxes": {"images/a.png": PNG, "annotations.xml": make_cvat(CVAT_BOXES)},
}
DATASETS = INSTANCE_DATASETS | SEMANTIC_DATASETS | BOX_DATASETS
