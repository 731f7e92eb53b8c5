"""metrics.json and one self-contained HTML page, for a run or for two side by side."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import jinja2
import numpy as np

from marine_seg_ros.evaluation import charts
from marine_seg_ros.evaluation.evaluator import Evaluation
from marine_seg_ros.evaluation.run_statistics import WorstFrame
from marine_seg_ros.evaluation.survey import Survey
from marine_seg_ros.perception.resizing import limit_area, resize_image
from marine_seg_ros.perception.visualization import draw_ground_truth, draw_overlay
from marine_seg_ros.utils.files import write_bytes, write_json

REPORT_NAMES = ("metrics.json", "report.html")
FRAME_IMAGE_AREA = 560 * 420
MAX_THUMBNAILS = 1000  # about 5 MB of the page


def write_report(output_directory: Path, evaluations: Sequence[Evaluation]) -> None:
    metrics = evaluations[0].metrics
    if len(evaluations) > 1:
        metrics = metrics | {"compared": evaluations[1].metrics}
    write_json(output_directory / "metrics.json", metrics)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True
    )
    environment.filters["number"] = _format_number
    page = environment.get_template("report.html").render(runs=[*map(_create_section, evaluations)])
    write_bytes(output_directory / "report.html", page.encode(errors="backslashreplace"))


def _create_section(evaluation: Evaluation) -> dict[str, Any]:
    statistics, metrics = evaluation.statistics, evaluation.metrics
    classes = statistics.classes
    section = {
        **metrics,
        "classes": classes,
        "timeline": _make_svg_uri(charts.draw_timeline(statistics.target_counts, classes)),
        "worst_frames": [
            {
                "name": worst_frame.processed.source_frame.name,
                "caption": worst_frame.caption,
                "uri": _make_data_uri("jpeg", _draw_worst_frame(worst_frame, classes)),
            }
            for worst_frame in sorted(statistics.worst_frames, reverse=True)
        ],
    }
    if metrics.get("labelled_animals"):
        section["curves"] = _make_svg_uri(charts.draw_precision_recall_curves(metrics))
    if evaluation.survey:
        section["survey"] = metrics["survey"] | _create_survey_section(evaluation.survey)
    return section


def _create_survey_section(survey: Survey) -> dict[str, Any]:
    by_score = sorted(survey.entries, key=lambda entry: -entry.score)
    shown_ids = {entry.id for entry in by_score[:MAX_THUMBNAILS]} & survey.thumbnails.keys()
    return {
        "plan_view": _make_svg_uri(charts.draw_plan_view(survey)),
        "size_histogram": survey.entries and _make_svg_uri(charts.draw_size_histogram(survey)),
        "animals": [
            {
                "entry": entry,
                "class_name": survey.classes[entry.class_id],
                "frame_name": survey.thumbnails[entry.id].frame_name,
                "uri": _make_data_uri("jpeg", survey.thumbnails[entry.id].jpeg),
            }
            for entry in survey.entries
            if entry.id in shown_ids
        ],
    }


def _draw_worst_frame(worst_frame: WorstFrame, classes: Sequence[str]) -> bytes:
    processed = worst_frame.processed
    frame = processed.source_frame.decode(None)
    width, height = frame.size
    size = limit_area((4 * width, 4 * height), FRAME_IMAGE_AREA)  # small frames need room for text
    images = [draw_overlay(frame, processed.result, classes, size)]
    if ground_truth := worst_frame.ground_truth:
        boxes = [(animal.class_id, animal.box) for animal in ground_truth.animals]
        pixels = resize_image(frame.pixels, size)
        images.append(
            draw_ground_truth(pixels, ground_truth.mask, () if ground_truth.has_masks else boxes)
        )
    return cv2.imencode(".jpg", np.hstack(images), [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


def _make_svg_uri(data: bytes) -> str:
    return _make_data_uri("svg+xml", data)


def _make_data_uri(image_type: str, data: bytes) -> str:
    return f"data:image/{image_type};base64,{base64.b64encode(data).decode()}"


def _format_number(value: object, digits: int = 0) -> str:
    return f"{value:,.{digits}f}" if isinstance(value, int | float) else "\N{EN DASH}"
