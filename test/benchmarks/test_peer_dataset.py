import json

import cv2
import numpy as np
import yaml

from benchmarks.peer_dataset import convert_datasets


def write_coco_split(directory, class_name, image_count):
    """Write images of 40x20, each with one rectangle of `class_name` from (10, 5) to (30, 15)."""
    directory.mkdir(parents=True)
    images = [
        {"id": i, "file_name": f"{i}.png", "width": 40, "height": 20} for i in range(image_count)
    ]
    for image in images:
        cv2.imwrite(str(directory / image["file_name"]), np.zeros((20, 40, 3), np.uint8))
    polygon = [10, 5, 30, 5, 30, 15, 10, 15]
    annotations = [
        {"id": i, "image_id": i, "category_id": 1, "segmentation": [polygon]}
        for i in range(image_count)
    ]
    categories = [{"id": 1, "name": class_name}, {"id": 2, "name": "sea_cucumber"}]
    coco = {"images": images, "annotations": annotations, "categories": categories}
    (directory / "instances.json").write_text(json.dumps(coco))


def test_convert_datasets_merges_only_train_splits_with_shared_class_ids(tmp_path):
    write_coco_split(tmp_path / "first/train", "sea_urchin", 3)
    write_coco_split(tmp_path / "first/val", "starfish", 1)
    write_coco_split(tmp_path / "second/train", "starfish", 2)
    write_coco_split(tmp_path / "second/test", "starfish", 4)
    data_yaml = convert_datasets([tmp_path / "first", tmp_path / "second"], tmp_path / "cache", 2)
    root = data_yaml.parent
    assert yaml.safe_load(data_yaml.read_text())["names"][3] == "starfish"
    assert len(list(root.glob("images/val/*"))) == 1
    labels = [path.read_text().split() for path in sorted(root.glob("labels/train/*"))]
    masks = [cv2.imread(str(path), 0) for path in sorted(root.glob("masks/train/*"))]
    assert (
        [int(label[0]) for label in labels] == [mask[10, 20] for mask in masks] == [2, 2, 2, 3, 3]
    )
    polygon = np.array(labels[0][1:], float).reshape(-1, 2) * (40, 20)
    assert np.allclose([polygon.min(0), polygon.max(0)], [(10, 5), (30, 15)], atol=1)
