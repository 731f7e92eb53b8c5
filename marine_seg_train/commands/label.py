"""`marine-seg label`: converts box labels to model-labelled LabelMe outlines."""

import json
import logging
import os
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from tqdm import tqdm

from marine_seg_ros.class_names import IGNORE
from marine_seg_ros.datasets.dataset import Dataset, open_box_dataset
from marine_seg_ros.datasets.formats.labelme import write_labelme_file
from marine_seg_ros.datasets.ground_truth import DatasetEntry, Region
from marine_seg_ros.errors import UserError
from marine_seg_ros.utils.files import require_empty_output_path, write_bytes

if TYPE_CHECKING:
    from marine_seg_train.sam_segmenter import SamSegmenter

RUN_RECORD = ".label_run.json"  # identifies the input, so that only the same run resumes
_IGNORE_LABEL = "__ignore__"
_MIN_MASK_FRACTION = 0.02  # of its box; a smaller mask means that SAM found no object
_logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help="a directory of images with box labels")
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        help="a new directory for images and LabelMe files, or an unfinished one to resume",
    )
    parser.add_argument(
        "--model",
        default="facebook/sam2.1-hiera-tiny",
        help="a SAM 2.1 model on Hugging Face, or its directory",
    )
    parser.add_argument(
        "--input-size",
        type=int,
        choices=(512, 1024),
        help="the side of SAM's input in pixels (default: 512 on a CPU, 1024 on a GPU)",
    )


def run(args: Namespace) -> None:
    dataset = open_box_dataset(args.data, excluded_directory=args.out)
    for warning in dataset.warnings:
        _logger.warning("%s", warning)
    output_paths = _plan_output_paths(dataset, args.out)
    run_record = _validate_output_directory(dataset, args.out)
    # The LabelMe file is written last and atomically, and a person may since have corrected it.
    pending_entries = [
        entry
        for entry in dataset.entries
        if not output_paths[entry.image].with_suffix(".json").exists()
    ]
    finished_count = len(dataset.entries) - len(pending_entries)
    if finished_count:
        print(f"resuming: {finished_count} of {len(dataset.entries)} images are finished")
    if pending_entries:
        from marine_seg_train.sam_segmenter import SamSegmenter  # imports PyTorch

        segmenter = SamSegmenter(args.model, args.input_size)
        write_bytes(args.out / RUN_RECORD, run_record)
        _write_split_lists(dataset, output_paths, args.out)
        description = f"model-labelled by {Path(args.model).name}"
        for entry in tqdm(pending_entries, unit="image", disable=None):
            try:
                _label_image(dataset, entry, segmenter, output_paths[entry.image], description)
                finished_count += 1
            except UserError as error:
                _logger.warning("%s", error)
    if not finished_count:
        raise UserError(f"none of the {len(dataset.entries)} images in {args.data} is usable")
    print(f"{finished_count} images with model-labelled outlines written to {args.out}")


def _plan_output_paths(dataset: Dataset, output_directory: Path) -> dict[Path, Path]:
    """Mirror the input's layout, below a directory for each split if it has none."""
    output_paths = {}
    images_by_label_path: dict[Path, Path] = {}
    for entry in dataset.entries:
        relative_path = entry.image.relative_to(dataset.root)
        if entry.embedded:
            relative_path = relative_path.with_suffix(".png")
        split_directory = "" if entry.split in (None, *relative_path.parts) else str(entry.split)
        path = output_paths[entry.image] = output_directory / split_directory / relative_path
        other_image = images_by_label_path.setdefault(path.with_suffix(".json"), entry.image)
        if other_image != entry.image:
            raise UserError(f"{other_image} and {entry.image} would share a label file; rename one")
    return output_paths


def _validate_output_directory(dataset: Dataset, output_directory: Path) -> bytes:
    """Return the run record. Raise UserError if the directory holds anything but this run."""
    record = json.dumps({"data": str(dataset.root.resolve())}).encode()
    record_path = output_directory / RUN_RECORD
    if not record_path.is_file():
        require_empty_output_path(output_directory)
    elif record_path.read_bytes() != record:
        raise UserError(
            f"{output_directory} holds labels for another dataset than {dataset.root}. "
            "Choose another --out."
        )
    return record


def _write_split_lists(dataset: Dataset, output_paths: dict[Path, Path], directory: Path) -> None:
    """Directory names cannot express a split such as "crowded", so the splits are also listed."""
    lines_by_split = defaultdict(list)
    for entry in dataset.entries:
        if entry.split:
            relative_path = output_paths[entry.image].relative_to(directory)
            lines_by_split[entry.split].append(os.fsencode(relative_path) + b"\n")
    for split, lines in lines_by_split.items():
        write_bytes(directory / "splits" / f"{split}.txt", b"".join(lines))


def _label_image(
    dataset: Dataset,
    entry: DatasetEntry,
    segmenter: "SamSegmenter",
    output_path: Path,
    description: str,
) -> None:
    frame = dataset.load_frame(entry)
    ground_truth = dataset.load_ground_truth(entry, frame.size)
    ignore_regions, animal_regions = [Region(_IGNORE_LABEL, ground_truth.mask == IGNORE)], []
    masks = segmenter.segment_boxes(frame.pixels, [animal.box for animal in ground_truth.animals])
    for animal, (mask, origin) in zip(ground_truth.animals, masks, strict=True):
        if np.count_nonzero(mask) > _MIN_MASK_FRACTION * mask.size:
            animal_regions.append(Region(dataset.classes[animal.class_id], mask, origin))
        elif mask.size:  # the box holds an animal, which must not become background
            ignore_regions.append(Region(_IGNORE_LABEL, np.ones_like(mask), origin))
    write_bytes(output_path, entry.read_image_bytes())
    write_labelme_file(output_path, frame.size, ignore_regions + animal_regions, description)
