"""An animal's centroid, axis and size, in source pixels.

Angles increase from +x towards +y, which is clockwise on screen, and lie in (-pi/2, pi/2].
"""

import math
from dataclasses import dataclass
from functools import cached_property

from marine_seg_ros.perception.segmentation.grasp import Grasp, compute_grasp, wrap_axis_angle
from marine_seg_ros.perception.segmentation.instance_mask import InstanceMask, Point
from marine_seg_ros.perception.segmentation.instance_shapes import InstanceShape, measure_shapes


@dataclass(frozen=True)
class Animal:
    class_id: int
    score: float
    centroid: Point
    angle: float  # of the long axis
    length: float
    width: float
    area: float
    mask: InstanceMask

    @cached_property
    def grasp(self) -> Grasp:
        """Computed on first access: only targets with a range or a subscriber need it."""
        return compute_grasp(self.mask, self.centroid)

    def with_classification(self, class_id: int, score: float) -> "Animal":
        """Return a copy with another class and score, faster than `dataclasses.replace`."""
        return Animal(
            class_id,
            score,
            self.centroid,
            self.angle,
            self.length,
            self.width,
            self.area,
            self.mask,
        )


def create_animal(shape: InstanceShape, mask: InstanceMask, class_id: int, score: float) -> Animal:
    """Convert `shape`, which is the shape of `mask` in working pixels, to source pixels."""
    length, width, angle = shape.axial_extent, shape.transverse_extent, shape.angle
    if width > length:
        length, width, angle = width, length, angle + math.pi / 2
    scale = mask.scale
    return Animal(
        class_id,
        score,
        mask.to_image_coordinates(shape.center_x, shape.center_y),
        wrap_axis_angle(angle),
        length * scale,
        width * scale,
        shape.area * scale**2,
        mask,
    )


def measure_animal(mask: InstanceMask, class_id: int, score: float) -> Animal:
    """Measure a single, non-empty `mask`."""
    return create_animal(measure_shapes(mask.pixels)[1], mask, class_id, score)
