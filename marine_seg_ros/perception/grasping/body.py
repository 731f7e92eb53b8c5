"""An animal's oriented box in metres, in the camera's optical frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from marine_seg_ros.class_names import normalize_class_name
from marine_seg_ros.perception.localization.camera_model import normalize_vectors
from marine_seg_ros.perception.localization.range_context import RangeContext
from marine_seg_ros.perception.localization.range_estimation import DepthImage, DisparityImage
from marine_seg_ros.perception.target import Target

# Height over the width at the grasp, where no depth image resolves it. These are assumed shapes.
HEIGHT_RATIOS = {normalize_class_name("sea_urchin"): 0.6, normalize_class_name("starfish"): 0.25}
DEFAULT_HEIGHT_RATIO = 0.8
MIN_MEASURED_HEIGHT_M = 0.004
SEABED_RING_RATIO = 0.7  # of the length and width: the radii at which the seabed is sampled
_RING_ANGLES = np.linspace(0, 2 * np.pi, 12, endpoint=False)
_RING = np.exp(1j * _RING_ANGLES)


@dataclass(frozen=True)
class Body:
    center: np.ndarray  # (3,), on the ray through the centroid, at the grasp's range
    axes: np.ndarray  # (3, 3), columns: along the body, across it, along the ray
    size: np.ndarray  # length, width, height


def measure_bodies(
    targets: Sequence[Target], context: RangeContext, classes: Sequence[str]
) -> list[Body]:
    """Every target must have a pose."""
    if not targets:
        return []
    assert context.camera is not None
    poses = [target.pose for target in targets if target.pose]
    x, y, angles, lengths, widths = np.array(
        [(*t.animal.centroid, t.animal.angle, t.animal.length, t.animal.width) for t in targets]
    ).T
    centers, long_axes = x + 1j * y, np.exp(1j * angles)
    offsets = np.array([0 * lengths, lengths / 2, 0.5j * widths, -0.5j * widths]) * long_axes
    rays = context.camera.compute_rays(_to_pixels(centers + offsets))
    origins, directions = (array.reshape(4, -1, 3) for array in rays)
    normals = directions[0]
    positions = np.array([pose.position for pose in poses])
    distances = ((positions - origins) * normals).sum(axis=2) / (directions * normals).sum(axis=2)
    points = origins + distances[..., None] * directions
    x_axes = normalize_vectors(points[1] - points[0])
    axes = np.stack([x_axes, np.cross(normals, x_axes), normals], axis=2)

    ratios = [
        HEIGHT_RATIOS.get(normalize_class_name(name), DEFAULT_HEIGHT_RATIO) for name in classes
    ]
    sizes = np.empty((len(targets), 3))
    sizes[:, 0] = [pose.length for pose in poses]
    sizes[:, 1] = np.sqrt(((points[3] - points[2]) ** 2).sum(axis=1))
    # A side of the body may be outside the domain of the lens's distortion model.
    sizes[:, 1] = np.where(np.isnan(sizes[:, 1]), sizes[:, 0] * widths / lengths, sizes[:, 1])
    sizes[:, 2] = [ratios[t.animal.class_id] * t.pose.opening for t in targets if t.pose]
    for source in context.ranges.values():
        if isinstance(source, DepthImage | DisparityImage):
            ring = SEABED_RING_RATIO * (
                lengths[:, None] * _RING.real + 1j * widths[:, None] * _RING.imag
            )
            heights = _measure_heights(
                targets, centers[:, None] + ring * long_axes[:, None], source
            )
            sizes[:, 2] = np.where(heights > MIN_MEASURED_HEIGHT_M, heights, sizes[:, 2])
            break
    return [Body(*fields) for fields in zip(points[0], axes, sizes, strict=True)]


def _measure_heights(
    targets: Sequence[Target], rings: np.ndarray, source: DepthImage | DisparityImage
) -> np.ndarray:
    """Return the seabed's depth around each animal minus the depth at its grasp, or NaN.

    `rings` has shape (target_count, 12), as complex pixels. Opposite samples cancel the slope.
    """
    grasps = [(complex(*t.animal.grasp.point), t.animal.grasp.opening) for t in targets]
    tops = np.array([point + 0.1 * opening * _RING for point, opening in grasps])
    image_size = targets[0].animal.mask.image_size
    depths = source.sample_depths(_to_pixels(np.array([rings, tops])), image_size)
    ring_depths, top_depths = depths.reshape(2, len(targets), 2, -1).mean(axis=2)
    return _compute_medians(ring_depths) - _compute_medians(top_depths)


def _compute_medians(rows: np.ndarray) -> np.ndarray:
    """As np.nanmedian along axis 1, without its warning for a row of NaN."""
    valid_counts = np.isfinite(rows).sum(axis=1)
    return np.sort(rows, axis=1)[np.arange(len(rows)), valid_counts // 2]


def _to_pixels(points: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(points).view(np.float64).reshape(-1, 2)
