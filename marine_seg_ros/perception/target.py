"""An animal as it is published."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from marine_seg_ros.perception.localization.pose_estimation import Pose
from marine_seg_ros.perception.segmentation.animal import Animal


@dataclass(frozen=True)
class Target:
    id: str
    animal: Animal
    pose: Pose | None  # None where the range is unknown
    is_partial: bool = False  # the image border or the ignore mask may hide part of the body

    def record(self, classes: Sequence[str]) -> dict[str, Any]:
        """Return the target's entry in targets.jsonl."""
        animal, grasp, pose = self.animal, self.animal.grasp, self.pose
        return {
            "id": self.id,
            "class": classes[animal.class_id],
            "score": round(animal.score, 4),
            "centroid": [round(value, 3) for value in animal.centroid],
            "angle": round(animal.angle, 4),
            "length": round(animal.length, 2),
            "width": round(animal.width, 2),
            "cut": animal.mask.is_truncated,
            "grasp": [round(value, 3) for value in grasp.point],
            "closing_angle": round(grasp.angle, 4),
            "opening": round(grasp.opening, 2),
            "position_m": pose.position.round(4).tolist() if pose else None,
            "length_m": round(pose.length, 4) if pose else None,
        }
