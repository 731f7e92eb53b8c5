"""The locked grasp's stability from 1 m to 15 cm over real frames, with the jaws in view."""

import math
from collections.abc import Iterator

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.common import create_data_parser, iter_labelled_frames, print_result
from benchmarks.planar_scene import (
    IMAGE_SIZE,
    VehicleState,
    convert_to_world,
    process_view,
    render_image,
)
from marine_seg_ros import topics
from marine_seg_ros.perception.localization.pose_estimation import Pose
from marine_seg_ros.perception.segmentation.grasp import wrap_axis_angle
from marine_seg_ros.pipeline import Pipeline
from marine_seg_ros.settings import Settings

START_ALTITUDE_M, END_ALTITUDE_M = 1.0, 0.15
FRAME_COUNT, FRAME_RATE_HZ = 60, 10
FINAL_ALTITUDE_M = 0.3  # the results are also given for the frames below this
ALTITUDE_NOISE_SIGMA_M = 0.002
SELECTION_RADIUS_M = 0.04
JAW_COLOR = (25, 30, 25)
_JAW_OUTLINE = np.array([(60, 480), (140, 480), (150, 370), (70, 240), (35, 255), (85, 385)])

GraspError = tuple[float, float, float]  # altitude, position error in metres, angle in degrees


def draw_jaws(progress: float) -> np.ndarray:
    """Return the mask of two jaws that reach the image's centre, and close with `progress`."""
    mask = np.zeros(IMAGE_SIZE[::-1], np.uint8)
    for side in (-1, 1):
        outline = (_JAW_OUTLINE + np.array([60 * (1 - progress), 0])) * (side, 1) + (320, 0)
        cv2.fillPoly(mask, [outline.astype(np.int32)], (255,))
    return mask


def iter_states(
    goal: np.ndarray, has_attitude: bool, rng: np.random.Generator
) -> Iterator[VehicleState]:
    """Descend with sway and 40 degrees of yaw. The sway takes the body across the image border."""
    phases, start_offset = rng.uniform(0, 2 * math.pi, 5), rng.uniform(-0.15, 0.15, 2)
    for index in range(FRAME_COUNT):
        time, progress = index / FRAME_RATE_HZ, index / (FRAME_COUNT - 1)
        x, y, roll, pitch = np.sin(phases[:4] + np.array([1.3, 1.7, 2.1, 1.9]) * time)
        offset = (1 - progress) ** 2 * start_offset + 0.035 * np.array([x, y])
        altitude = START_ALTITUDE_M * (END_ALTITUDE_M / START_ALTITUDE_M) ** progress
        tilts = np.radians([3 * pitch, 3 * roll]) * has_attitude
        attitude = Rotation.from_euler("ZYX", [phases[4] + math.radians(40) * progress, *tilts])
        yield VehicleState(time, goal + np.append(offset, altitude), attitude, 90.0)


def convert_grasp(pose: Pose, state: VehicleState) -> tuple[np.ndarray, float]:
    """Return the grasp's position in the world, and the heading of its closing direction."""
    x, y, _ = state.camera_pose.rotation @ Rotation.from_quat(pose.orientation).apply((0, 1, 0))
    return state.camera_pose.apply(pose.position), math.atan2(y, x)


def run_approach(
    pipeline: Pipeline, scene: np.ndarray, goal: np.ndarray, has_pose: bool, seed: int
) -> dict[str, list[GraspError]]:
    """Select the target at `goal`, and return the errors of its locked and its per-frame grasp.

    Each error is relative to that grasp in the first frame after the selection. It is NaN in a
    frame without the grasp. The lists are empty if the animal is not detected before half way.
    """
    rng, selected_id = np.random.default_rng(seed), ""
    errors: dict[str, list[GraspError]] = {"locked": [], "per frame": []}
    references: dict[str, tuple[np.ndarray, float]] = {}
    for index, state in enumerate(iter_states(goal, has_pose, rng)):
        pixels, jaws = render_image(scene, state, rng), draw_jaws(index / FRAME_COUNT)
        pixels[jaws > 0] = JAW_COLOR
        altitude_error = rng.normal(0, ALTITUDE_NOISE_SIGMA_M)
        pose_topic = topics.TF if has_pose else None
        result = process_view(pipeline, pixels, state, altitude_error, pose_topic, jaws)
        poses = {target.id: target.pose for target in result.targets if target.pose}
        if not selected_id:
            if index > FRAME_COUNT // 2:
                break
            for target_id, pose in poses.items():
                if math.dist(convert_grasp(pose, state)[0], goal) < SELECTION_RADIUS_M:
                    pipeline.harvester.select_animal(selected_id := target_id)
            continue
        selected = result.harvest.selected if result.harvest else []
        grasps = {
            "locked": selected[0].pose if selected else None,
            "per frame": poses.get(selected_id),
        }
        for name, grasp in grasps.items():
            error = math.nan, math.nan
            if grasp:
                position, heading = convert_grasp(grasp, state)
                first_position, first_heading = references.setdefault(name, (position, heading))
                angle = math.degrees(abs(wrap_axis_angle(heading - first_heading)))
                error = math.dist(position, first_position), angle
            errors[name].append((state.position[2], *error))
    return errors


def summarize_errors(errors: np.ndarray) -> dict[str, float]:
    position, angle = np.nanpercentile(errors[:, 1:], 95, axis=0)
    return {
        "frames_with_grasp": round(float(np.isfinite(errors[:, 1]).mean()), 3),
        "position_p95_mm": round(1000 * position, 1),
        "angle_p95_degrees": round(angle, 1),
        "position_max_mm": round(1000 * float(np.nanmax(errors[:, 1])), 1),
    }


def main() -> None:
    parser = create_data_parser(__doc__)
    parser.add_argument("--split", default="test")
    parser.add_argument("--model", default=Settings.model)
    parser.add_argument("--count", type=int, default=24, help="number of animals to approach")
    args = parser.parse_args()
    goals = [
        (animal.class_id, frame.pixels, convert_to_world(animal.centroid))
        for frame, ground_truth in iter_labelled_frames(args.data, args.split)
        for animal in ground_truth.animals
        if np.abs(np.divide(animal.centroid, frame.size) - 0.5).max() < 0.35
    ]
    class_ids = sorted({goal[0] for goal in goals})
    count_per_class = max(1, args.count // len(class_ids))
    by_class = [[goal for goal in goals if goal[0] == class_id] for class_id in class_ids]
    goals = [
        goal
        for items in by_class
        for goal in items[:: max(1, len(items) // count_per_class)][:count_per_class]
    ]
    for has_pose, variant in ((True, "TF and altimeter"), (False, "altimeter only")):
        settings = Settings(model=args.model, camera_pitch=None if has_pose else 90)
        runs = [
            run_approach(Pipeline(settings), scene, goal, has_pose, seed)
            for seed, (_, scene, goal) in enumerate(goals)
        ]
        print_result(variant, {"approach_count": sum(bool(run["locked"]) for run in runs)})
        for name in ("locked", "per frame"):
            errors = np.array([error for run in runs for error in run[name]])
            print_result(f"{variant}, {name}", summarize_errors(errors))
            final_errors = errors[errors[:, 0] < FINAL_ALTITUDE_M]
            print_result(f"{variant}, {name}, last 30 cm", summarize_errors(final_errors))


if __name__ == "__main__":
    main()
