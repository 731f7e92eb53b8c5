"""The animals that the gripper can take, best first."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from marine_seg_ros.class_names import normalize_class_name
from marine_seg_ros.perception.grasping.body import Body, measure_bodies
from marine_seg_ros.perception.grasping.clearance import find_clear_grasps
from marine_seg_ros.perception.grasping.obstacles import Obstacles
from marine_seg_ros.perception.localization.pose_estimation import Pose, estimate_poses
from marine_seg_ros.perception.localization.range_context import RangeContext
from marine_seg_ros.perception.segmentation.grasp import Grasp
from marine_seg_ros.perception.target import Target
from marine_seg_ros.settings import Settings

SHIFTED_GRASP_QUALITY = 0.8  # a grasp that avoids a neighbour has less margin than the default one
# Length over width, beyond which a detection of a round class is probably two touching animals.
MAX_ASPECT_RATIOS = {normalize_class_name("sea_urchin"): 1.5}


@dataclass(frozen=True)
class GraspTarget:
    id: str
    class_id: int
    score: float
    grasp: Grasp  # in source pixels
    pose: Pose  # of `grasp`
    body: Body


def find_graspable(
    targets: Sequence[Target],
    obstacles: Obstacles,
    ignore_mask: np.ndarray | None,
    context: RangeContext,
    settings: Settings,
    classes: Sequence[str],
) -> list[GraspTarget]:
    """Rank by the score, and by the position's error relative to the jaws' opening."""
    limits = [MAX_ASPECT_RATIOS.get(normalize_class_name(name), math.inf) for name in classes]
    targets = [t for t in targets if t.animal.length <= limits[t.animal.class_id] * t.animal.width]
    grasps = find_clear_grasps(targets, obstacles.labels, ignore_mask, settings)
    clear = [(target, grasp) for target, grasp in zip(targets, grasps, strict=True) if grasp]
    shifted = [(target, grasp) for target, grasp in clear if grasp is not target.animal.grasp]
    poses = estimate_poses(
        [target.animal for target, _ in shifted], context, [grasp for _, grasp in shifted]
    )
    shifted_poses = {target.id: pose for (target, _), pose in zip(shifted, poses, strict=True)}
    bodies = measure_bodies([target for target, _ in clear], context, classes)
    ranked = []
    for (target, grasp), body in zip(clear, bodies, strict=True):
        pose, animal = shifted_poses.get(target.id, target.pose), target.animal
        if pose and pose.opening < settings.max_jaw_opening:
            sigma = float(pose.covariance[:3, :3].trace()) ** 0.5
            quality = animal.score / (1 + sigma / settings.max_jaw_opening)
            quality *= SHIFTED_GRASP_QUALITY if target.id in shifted_poses else 1
            ranked.append(
                (quality, GraspTarget(target.id, animal.class_id, animal.score, grasp, pose, body))
            )
    return [grasp_target for _, grasp_target in sorted(ranked, key=lambda item: -item[0])]
