"""The map's accuracy on a simulated three-leg survey over a flat mosaic of labelled frames."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.transform import Rotation
from scipy.stats import chi2

from benchmarks.common import LabelledFrame, create_data_parser, iter_labelled_frames, print_result
from benchmarks.planar_scene import (
    ALTITUDE_NOISE_SIGMA_M,
    VehicleState,
    convert_to_world,
    process_view,
    render_image,
)
from marine_seg_ros import topics
from marine_seg_ros.perception.harvester import Harvester
from marine_seg_ros.perception.mapping.map_entry import MapEntry
from marine_seg_ros.pipeline import Pipeline
from marine_seg_ros.settings import Settings

TILE_SIZE, COLUMN_COUNT, ROW_COUNT = (400, 300), 4, 3
WATER_COLOR = (100, 150, 65)
FRAME_RATE_HZ, SPEED_M_PER_S, ALTITUDE_M = 10, 0.33, 0.8
LEG_Y_M, LEG_X_LIMITS_M = (-0.45, -1.125, -1.8), (-0.3, 4.3)
FIXED_CAMERA_PITCH = 75.0
MATCH_RADIUS_M = 0.05
ELLIPSOID_95 = chi2.ppf(0.95, 3)

LabelledAnimal = tuple[int, np.ndarray]  # class id, position


@dataclass(frozen=True)
class Variant:
    has_altimeter: bool = True
    pose_topic: str = topics.TF
    drift: float = 0.0  # metres of odometry error at the end
    jump: float = 0.0  # metres added to the odometry half way, with 20 degrees of yaw


VARIANTS = {
    "default": Variant(),
    "drift": Variant(drift=0.1),
    "jump": Variant(jump=1.0),
    "no-altimeter": Variant(has_altimeter=False),
    "no-tf": Variant(pose_topic=topics.ODOMETRY),
}


def create_mosaic(tiles: Sequence[LabelledFrame]) -> tuple[np.ndarray, list[LabelledAnimal]]:
    """Tile the frames, with their low frequencies replaced by one water colour."""
    images, animals = [], []
    for index, (frame, ground_truth) in enumerate(tiles):
        background = cv2.GaussianBlur(frame.pixels.astype(np.float32), (0, 0), 60)
        images.append(np.clip(frame.pixels - background + WATER_COLOR, 0, 255).astype(np.uint8))
        origin = np.multiply(divmod(index, COLUMN_COUNT)[::-1], TILE_SIZE)
        animals += [
            (a.class_id, convert_to_world(origin + a.centroid)) for a in ground_truth.animals
        ]
    rows = [images[start : start + COLUMN_COUNT] for start in range(0, len(images), COLUMN_COUNT)]
    return np.vstack([np.hstack(row) for row in rows]), animals


def iter_path() -> Iterator[tuple[float, float, float]]:
    """Yield x, y and yaw for each frame: straight legs that are joined by half circles."""
    step = SPEED_M_PER_S / FRAME_RATE_HZ
    for leg, y in enumerate(LEG_Y_M):
        sign, yaw = (-1) ** leg, -math.pi * (leg % 2)
        start, end = LEG_X_LIMITS_M[::sign]
        yield from ((x, y, yaw) for x in np.arange(start, end, sign * step))
        if leg + 1 < len(LEG_Y_M):
            radius = (y - LEG_Y_M[leg + 1]) / 2
            for angle in np.arange(0, math.pi, step / radius):
                x = end + sign * radius * math.sin(angle)
                yield x, y - radius * (1 - math.cos(angle)), yaw - sign * angle


def create_states(has_tilt_unit: bool) -> list[VehicleState]:
    states = []
    for index, (x, y, yaw) in enumerate(iter_path()):
        time = index / FRAME_RATE_HZ
        pitch, roll, heave, tilt = np.sin(np.array([0.9, 1.4, 0.45, 0.33]) * time)
        attitude = Rotation.from_euler(
            "ZYX", [yaw, math.radians(4 * pitch), math.radians(5 * roll)]
        )
        camera_pitch = 72.5 + 12.5 * tilt if has_tilt_unit else FIXED_CAMERA_PITCH
        position = np.array([x, y, ALTITUDE_M + 0.08 * heave])
        states.append(VehicleState(time, position, attitude, camera_pitch))
    return states


def run_survey(mosaic: np.ndarray, variant: Variant, settings: Settings) -> Harvester:
    has_tf = variant.pose_topic == topics.TF
    pipeline = Pipeline(settings if has_tf else replace(settings, camera_pitch=FIXED_CAMERA_PITCH))
    states, rng = create_states(has_tf), np.random.default_rng(0)
    for index, state in enumerate(states):
        pixels, progress = render_image(mosaic, state, rng), index / len(states)
        position = state.position + variant.drift * progress * np.array([0.8, 0.6, 0])
        reported = replace(state, position=position)
        if variant.jump and progress > 0.5:
            rotation = Rotation.from_euler("z", 20, degrees=True)
            position = rotation.apply(position) + np.array([0, variant.jump, 0])
            reported = replace(state, position=position, attitude=rotation * state.attitude)
        error = rng.normal(0, ALTITUDE_NOISE_SIGMA_M)
        altitude_error = error if variant.has_altimeter else None
        process_view(pipeline, pixels, reported, altitude_error, variant.pose_topic)
    return pipeline.harvester


def score_map(entries: Sequence[MapEntry], animals: Sequence[LabelledAnimal]) -> dict[str, Any]:
    """A duplicate is an unmatched entry within the match radius of an animal of its class."""
    class_ids, positions = (np.array(column) for column in zip(*animals, strict=True))
    errors = np.reshape([entry.position for entry in entries], (-1, 1, 3)) - positions
    distances = np.linalg.norm(errors, axis=2)
    is_near = np.reshape([entry.class_id for entry in entries], (-1, 1)) == class_ids
    is_near &= distances < MATCH_RADIUS_M
    pairs = zip(*linear_sum_assignment(np.where(is_near, distances, 1e6)), strict=True)
    matches = [pair for pair in pairs if is_near[pair]]
    is_inside = [
        errors[pair] @ np.linalg.solve(entries[pair[0]].covariance, errors[pair]) < ELLIPSOID_95
        for pair in matches
    ]
    return {
        "animal_count": len(animals),
        "entry_count": len(entries),
        "precision": round(len(matches) / max(len(entries), 1), 3),
        "recall": round(len(matches) / len(animals), 3),
        "duplicate_count": int(is_near.any(axis=1).sum()) - len(matches),
        "median_error_mm": round(1000 * float(np.median([distances[p] for p in matches])), 1),
        "inside_95_percent_ellipsoid": round(float(np.mean(is_inside)), 3),
    }


def main() -> None:
    parser = create_data_parser(__doc__)
    parser.add_argument("--split", default="test")
    parser.add_argument("--model", default=Settings.model)
    parser.add_argument("--offset", type=int, default=0, help="index of the mosaic's first frame")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    args = parser.parse_args()
    frames = [p for p in iter_labelled_frames(args.data, args.split) if p[0].size == TILE_SIZE]
    tile_count = COLUMN_COUNT * ROW_COUNT
    mosaic, animals = create_mosaic(frames[args.offset :: len(frames) // tile_count][:tile_count])
    for name in args.variants:
        variant = VARIANTS[name]
        harvester = run_survey(mosaic, variant, Settings(model=args.model))
        print_result(name, score_map(harvester.get_map_entries(drift_corrected=True), animals))
        if not (variant.drift or variant.jump):  # the odometry's coordinates are the true ones
            print_result(f"{name}, {topics.MAP}", score_map(harvester.get_map_entries(), animals))


if __name__ == "__main__":
    main()
