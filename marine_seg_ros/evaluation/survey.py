"""A survey: the mapped animals, the camera's path, the area seen and a thumbnail of each animal."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from marine_seg_ros.evaluation.pixel_metrics import Metrics, compute_ratio
from marine_seg_ros.evaluation.runner import ProcessedFrame
from marine_seg_ros.evaluation.writers import format_csv_rows
from marine_seg_ros.perception.decoding import Frame
from marine_seg_ros.perception.mapping.coverage import (
    CameraView,
    compute_covered_area,
    compute_footprints,
)
from marine_seg_ros.perception.mapping.map_entry import MapEntry
from marine_seg_ros.perception.resizing import get_size
from marine_seg_ros.perception.segmentation.animal import Animal
from marine_seg_ros.utils.files import get_natural_sort_key, write_bytes

ANIMALS_CSV_COLUMNS = (
    "id", "class", "x_m", "y_m", "z_m", "length_m", "score", "observation_count",
    "width_m", "height_m", "sigma_x_m", "sigma_y_m", "sigma_z_m", "best_frame",
)  # fmt: skip
THUMBNAIL_SIDE_PX = 112
_THUMBNAIL_MARGIN_RATIO = 1.5  # side of the crop over the animal's length
_MIN_THUMBNAIL_GAIN = 1.25  # of quality, to replace a thumbnail: each one may cost a full decode
# A view is kept once the camera has moved or turned this much, so hovering uses no memory.
_MIN_VIEW_DISTANCE_M, _MIN_VIEW_ANGLE_RAD = 0.03, math.radians(3)


@dataclass(frozen=True)
class Thumbnail:
    quality: float
    frame_name: str
    jpeg: bytes


@dataclass(frozen=True)
class Survey:
    fixed_frame: str
    classes: Sequence[str]
    entries: list[MapEntry]
    path: np.ndarray  # (view_count, 3) camera positions in metres
    footprints: list[np.ndarray]  # each (vertex_count, 2)
    thumbnails: dict[str, Thumbnail]  # by id

    def compute_metrics(self) -> Metrics:
        area_m2 = compute_covered_area(self.footprints)
        counts = Counter(entry.class_id for entry in self.entries)
        lengths = {
            class_id: [entry.size[0] for entry in self.entries if entry.class_id == class_id]
            for class_id in counts
        }
        return {
            "fixed_frame": self.fixed_frame,
            "animal_count": len(self.entries),
            "area_m2": area_m2,
            "path_length_m": float(np.linalg.norm(np.diff(self.path, axis=0), axis=1).sum()),
            "classes": {
                name: {
                    "count": counts[class_id],
                    "density_per_m2": compute_ratio(counts[class_id], area_m2),
                    "median_length_m": float(np.median(lengths[class_id]))
                    if counts[class_id]
                    else None,
                }
                for class_id, name in enumerate(self.classes[1:], 1)
            },
        }

    def write_animals_csv(self, path: Path) -> None:
        text = format_csv_rows(ANIMALS_CSV_COLUMNS, map(self._create_row, self.entries), True)
        write_bytes(path, text.encode(errors="backslashreplace"))

    def _create_row(self, entry: MapEntry) -> dict[str, object]:
        names = "x", "y", "z", "length", "width", "height", "sigma_x", "sigma_y", "sigma_z"
        columns = [f"{name}_m" for name in names]
        values = np.concatenate([entry.position, entry.size, np.sqrt(entry.covariance.diagonal())])
        thumbnail = self.thumbnails.get(entry.id)
        return {
            "id": entry.id,
            "class": self.classes[entry.class_id],
            "score": round(entry.score, 4),
            "observation_count": entry.observation_count,
            "best_frame": thumbnail.frame_name if thumbnail else None,
            **dict(zip(columns, values.round(4).tolist(), strict=True)),
        }


class SurveyRecorder:
    def __init__(self) -> None:
        self._views: list[CameraView] = []
        self._thumbnails: dict[str, Thumbnail] = {}

    def add_frame(self, processed: ProcessedFrame) -> None:
        result, frame = processed.result, processed.frame
        if not (frame and result.harvest and (view := result.harvest.view)):
            return
        if not self._views or _has_moved(self._views[-1], view):
            self._views.append(view)
        is_full_size = get_size(frame.pixels) == frame.size
        for target in result.targets:
            animal, previous = target.animal, self._thumbnails.get(target.id)
            quality = animal.score * math.sqrt(animal.area) * (0.2 if target.is_partial else 1)
            if previous and quality < _MIN_THUMBNAIL_GAIN * previous.quality:
                continue
            if not is_full_size:
                frame, is_full_size = processed.source_frame.decode(None), True
            jpeg = _encode_thumbnail(frame, animal)
            self._thumbnails[target.id] = Thumbnail(quality, processed.source_frame.name, jpeg)

    def create_survey(
        self, entries: Sequence[MapEntry], classes: Sequence[str], fixed_frame: str
    ) -> Survey:
        return Survey(
            fixed_frame,
            classes,
            sorted(entries, key=lambda entry: get_natural_sort_key(entry.id)),
            np.reshape([view.position for view in self._views], (-1, 3)),
            compute_footprints(self._views, entries),
            self._thumbnails,
        )


def _has_moved(previous: CameraView, view: CameraView) -> bool:
    cos_angle = ((previous.pose.rotation * view.pose.rotation).sum() - 1) / 2
    distance = math.dist(previous.position, view.position)
    return bool(distance > _MIN_VIEW_DISTANCE_M or cos_angle < math.cos(_MIN_VIEW_ANGLE_RAD))


def _encode_thumbnail(frame: Frame, animal: Animal) -> bytes:
    side = min(*frame.size, max(24, round(_THUMBNAIL_MARGIN_RATIO * animal.length)))
    origin = np.clip(np.subtract(animal.centroid, side / 2), 0, np.subtract(frame.size, side))
    left, top = origin.round().astype(int)
    interpolation = cv2.INTER_AREA if side > THUMBNAIL_SIDE_PX else cv2.INTER_CUBIC
    crop = frame.pixels[top : top + side, left : left + side]
    thumbnail = cv2.resize(crop, (THUMBNAIL_SIDE_PX,) * 2, interpolation=interpolation)
    return cv2.imencode(".jpg", thumbnail, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
