"""The curves and sample images of a run."""

from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure

from marine_seg_ros.perception.decoding import Frame
from marine_seg_ros.perception.segmentation.segmenter import Segmenter
from marine_seg_ros.perception.visualization import overlay_mask
from marine_seg_ros.utils.files import write_atomically, write_image
from marine_seg_train.data.sample_cache import SampleCache

SAMPLE_COUNT = 4


def draw_curves(path: Path, history: list[dict[str, float]]) -> None:
    figure = Figure(figsize=(11, 3), layout="constrained")
    titles = {"loss": "training loss", "miou": "val mIoU", "target_f1": "val target F1"}
    for axes, (key, title) in zip(figure.subplots(1, 3), titles.items(), strict=True):
        axes.plot([row["epoch"] for row in history], [row[key] for row in history], marker=".")
        axes.set(title=title, xlabel="epoch")
    with write_atomically(path) as temporary_path:
        figure.savefig(temporary_path)


def draw_samples(path: Path, segmenter: Segmenter, val: SampleCache) -> None:
    """Draw labels in the top row and predictions in the bottom row."""
    columns = []
    for index in range(0, len(val), max(1, len(val) // SAMPLE_COUNT)):
        sample = val[index].rasterize_boxes()
        pixels = sample.pixels
        masks = sample.mask, segmenter(Frame.of(pixels)).mask
        columns.append(
            np.vstack([cv2.resize(overlay_mask(pixels, mask), (400, 300)) for mask in masks])
        )
    write_image(path, np.hstack(columns[:SAMPLE_COUNT]))
