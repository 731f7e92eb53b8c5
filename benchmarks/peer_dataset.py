"""Converts our datasets to the Ultralytics layout, with both class masks and polygons."""

import hashlib
import shutil
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import yaml

from marine_seg_ros.datasets.dataset import open_dataset
from marine_seg_ros.datasets.ground_truth import GroundTruth
from marine_seg_ros.utils.files import write_atomically


def format_polygon_labels(ground_truth: GroundTruth) -> str:
    """Return the YOLO-seg label text: the largest contour of each instance, normalised."""
    image_size, lines = ground_truth.mask.shape[::-1], []
    for instance_id, animal in enumerate(ground_truth.animals, 1):
        mask = (ground_truth.instances == instance_id).view(np.uint8)
        contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        if contours and len(contour := max(contours, key=cv2.contourArea)) > 2:
            coordinates = ((contour + 0.5) / image_size).round(5).ravel().tolist()
            lines.append(" ".join(map(str, [animal.class_id, *coordinates])))
    return "\n".join(lines)


def convert_shard(
    roots: list[Path], classes: tuple[str, ...], output_directory: Path, shard: slice
) -> None:
    """Convert `shard` of every dataset's train split, and of the first dataset's val split."""
    cv2.setNumThreads(1)
    for dataset_index, root in enumerate(roots):
        dataset = open_dataset(root).remap_classes(classes)
        has_splits = any(entry.split for entry in dataset.entries)
        splits = {"train": dataset.select_split("train" if has_splits else None)}
        if dataset_index == 0:
            splits["val"] = dataset.select_split("val")
        for split, entries in splits.items():
            for entry_index, entry in list(enumerate(entries))[shard]:
                ground_truth = dataset.load_ground_truth(entry, dataset.load_frame(entry).size)
                name = f"{split}/{dataset_index}_{entry_index}"
                image_path = output_directory / f"images/{name}{entry.image.suffix}"
                shutil.copyfile(entry.image, image_path)
                cv2.imwrite(str(output_directory / f"masks/{name}.png"), ground_truth.mask)
                labels = format_polygon_labels(ground_truth)
                (output_directory / f"labels/{name}.txt").write_text(labels)


def convert_datasets(roots: list[Path], cache_directory: Path, worker_count: int) -> Path:
    """Return the `data.yaml` of the merged datasets, converting them unless they are cached."""
    key = hashlib.sha256(repr([str(root.resolve()) for root in roots]).encode()).hexdigest()[:8]
    output_directory = cache_directory.resolve() / f"data-{key}"
    if not output_directory.exists():
        classes = open_dataset(roots[0]).classes
        with write_atomically(output_directory) as temporary_directory:
            for name in ("images", "masks", "labels"):
                for split in ("train", "val"):
                    (temporary_directory / name / split).mkdir(parents=True)
            shards = [slice(index, None, worker_count) for index in range(worker_count)]
            with ProcessPoolExecutor(worker_count) as pool:
                list(pool.map(partial(convert_shard, roots, classes, temporary_directory), shards))
            description = {
                "path": str(output_directory),
                "train": "images/train",
                "val": "images/val",
                "masks_dir": "masks",
                "names": dict(enumerate(classes)),
            }
            (temporary_directory / "data.yaml").write_text(yaml.safe_dump(description))
    return output_directory / "data.yaml"
