"""The area of seabed that the camera has seen."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from marine_seg_ros.perception.localization.camera_model import CameraModel
from marine_seg_ros.perception.localization.transform_buffer import Transform
from marine_seg_ros.perception.mapping.map_entry import MapEntry
from marine_seg_ros.utils import lazy_scipy

MAX_FOOTPRINT_RATIO = (
    3.0  # horizontal extent over the camera's height: animals are too small beyond
)
CELLS_PER_FOOTPRINT = 100  # along the side of a typical footprint
TILE_SIZE = 512  # cells
_SUBPIXEL_BITS = 4
_BORDER = np.array([(0, 0), (1, 0), (2, 0), (2, 1), (2, 2), (1, 2), (0, 2), (0, 1)]) / 2


@dataclass(frozen=True)
class CameraView:
    pose: Transform  # optical frame to the drift-corrected fixed frame
    camera: CameraModel
    seabed_z: float | None = None  # from the altimeter

    @property
    def position(self) -> np.ndarray:
        return self.pose.translation


def compute_footprints(
    views: Sequence[CameraView], entries: Sequence[MapEntry]
) -> list[np.ndarray]:
    """Return each view's outline on a level seabed, as x and y of shape (vertex_count, 2).

    The seabed's z is the altimeter's, or else that of the nearest entry. A view with neither, or
    that does not face the seabed, is omitted.
    """
    positions = np.reshape([entry.position for entry in entries], (-1, 3))
    tree = lazy_scipy.KDTree(positions[:, :2]) if entries else None
    footprints = []
    for view in views:
        seabed_z = view.seabed_z
        if seabed_z is None and tree is not None:
            seabed_z = positions[tree.query(view.position[:2])[1], 2]
        if seabed_z is None:
            continue
        directions = view.camera.compute_rays(_BORDER * view.camera.image_size - 0.5)[1]
        directions = directions[np.isfinite(directions[:, 0])] @ view.pose.rotation.T
        height = seabed_z - view.position[2]
        descents = directions[:, 2] * np.sign(height)
        min_descents = np.hypot(directions[:, 0], directions[:, 1]) / MAX_FOOTPRINT_RATIO
        if len(directions) >= 3 and (descents > min_descents).any():
            distances = abs(height) / np.maximum(descents, min_descents)
            footprints.append(view.position[:2] + distances[:, None] * directions[:, :2])
    return footprints


def compute_covered_area(footprints: Sequence[np.ndarray]) -> float:
    """Return the area of the polygons' union, in square metres."""
    if not footprints:
        return 0.0
    extent = np.median([np.ptp(footprint, axis=0).max() for footprint in footprints])
    cell_size = max(float(extent), 0.01) / CELLS_PER_FOOTPRINT
    # Tiles keep the memory proportional to the area seen, and not to its bounding box.
    tiles: dict[tuple[int, int], np.ndarray] = {}
    for footprint in footprints:
        cells = footprint / cell_size
        (left, top), (right, bottom) = (cells.min(axis=0), cells.max(axis=0))
        for column in range(int(left // TILE_SIZE), int(right // TILE_SIZE) + 1):
            for row in range(int(top // TILE_SIZE), int(bottom // TILE_SIZE) + 1):
                if (column, row) not in tiles:
                    tiles[column, row] = np.zeros((TILE_SIZE, TILE_SIZE), np.uint8)
                vertices = (cells - (column * TILE_SIZE, row * TILE_SIZE)) * 2**_SUBPIXEL_BITS
                polygon = np.rint(vertices).astype(np.int32)
                cv2.fillPoly(tiles[column, row], [polygon], (1,), shift=_SUBPIXEL_BITS)
    return sum(map(cv2.countNonZero, tiles.values())) * cell_size**2
