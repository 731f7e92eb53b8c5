"""The files that `predict` and `replay` write frame by frame."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from marine_seg_ros.class_names import IGNORE
from marine_seg_ros.evaluation.runner import ProcessedFrame
from marine_seg_ros.perception.resizing import Size, get_size, limit_area
from marine_seg_ros.perception.visualization import draw_overlay
from marine_seg_ros.utils.files import write_atomically, write_image
from marine_seg_ros.utils.output_directory import append_text

FrameWriter = Callable[[ProcessedFrame], None]
WRITER_QUEUE_SIZE = 4
TARGETS_CSV_COLUMNS = (
    "frame", "stamp", "id", "class", "score", "x", "y", "angle", "length", "width",
    "grasp_x", "grasp_y", "closing_angle", "opening", "x_m", "y_m", "z_m", "length_m",
)  # fmt: skip
DEFAULT_FRAME_RATE = 30.0  # for frames without stamps
MAX_VIDEO_AREA = 1280 * 720


def write_prediction(
    output_directory: Path, classes: Sequence[str], with_overlay: bool, processed: ProcessedFrame
) -> None:
    """Write one frame's images, then its line of targets.jsonl, so that each line has its mask."""
    source_frame, frame, result = processed.source_frame, processed.frame, processed.result
    if frame:
        if result.segmentation:
            mask = result.segmentation.mask
        else:
            mask = np.full(frame.size[::-1], IGNORE, np.uint8)
        write_image(output_directory / "masks" / f"{source_frame.name}.png", mask)
    if frame and with_overlay:
        if get_size(frame.pixels) != frame.size:  # decoded at a reduced size for the network
            frame = source_frame.decode(None)
        overlay = draw_overlay(frame, result, classes, frame.size)
        write_image(output_directory / "overlays" / f"{source_frame.name}.jpg", overlay)
    record = {
        "frame": source_frame.name,
        "stamp": source_frame.seconds,
        "targets": [target.record(classes) for target in result.targets],
        **({"blind": result.blind} if result.blind else {}),
    }
    append_text(output_directory / "targets.jsonl", json.dumps(record) + "\n")


def format_csv_rows(
    columns: Sequence[str], rows: Iterable[Mapping[str, Any]], with_header: bool
) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    if with_header:
        writer.writerow(columns)
    writer.writerows([_escape_formula(row[column]) for column in columns] for row in rows)
    return text.getvalue()


def _escape_formula(cell: object) -> object:
    """Prefix text that a spreadsheet would evaluate as a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell


def append_target_rows(path: Path, classes: Sequence[str], processed: ProcessedFrame) -> None:
    """Append one frame's rows to targets.csv."""
    source_frame = processed.source_frame
    rows = [target.record(classes) for target in processed.result.targets]
    for row in rows:
        row["frame"], row["stamp"] = source_frame.name, source_frame.seconds
        row["x"], row["y"] = row["centroid"]
        row["grasp_x"], row["grasp_y"] = row["grasp"]
        row["x_m"], row["y_m"], row["z_m"] = row["position_m"] or (None, None, None)
    if processed.frame and not path.exists():
        append_text(path, format_csv_rows(TARGETS_CSV_COLUMNS, (), with_header=True))
    if rows:
        append_text(path, format_csv_rows(TARGETS_CSV_COLUMNS, rows, with_header=False))


@contextmanager
def open_overlay_video(path: Path, classes: Sequence[str]) -> Iterator[FrameWriter]:
    """Write each decoded frame at its own time, and at the size of the first."""
    from marine_seg_ros.perception.codecs.video_writer import open_video_writer  # imports PyAV

    video_size: Size | None = None

    def write_overlay(processed: ProcessedFrame) -> None:
        nonlocal video_size
        source_frame, frame = processed.source_frame, processed.frame
        if frame is None:
            return
        if video_size is None:
            width, height = limit_area(frame.size, MAX_VIDEO_AREA)
            video_size = max(16, width // 2 * 2), max(16, height // 2 * 2)
        if frame.pixels.shape[1] < 0.75 * min(video_size[0], frame.size[0]):
            frame = source_frame.decode(video_size)
        seconds = source_frame.seconds
        write_frame(
            draw_overlay(frame, processed.result, classes, video_size),
            processed.index / DEFAULT_FRAME_RATE if seconds is None else seconds,
        )

    with write_atomically(path) as temporary_path, open_video_writer(temporary_path) as write_frame:
        yield write_overlay
