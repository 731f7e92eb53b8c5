"""RViz markers for the targets and the map."""

from collections.abc import Sequence
from typing import Any

from builtin_interfaces.msg import Duration
from geometry_msgs.msg import Pose
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from marine_seg_ros.perception.grasping.graspable import GraspTarget
from marine_seg_ros.perception.mapping.map_entry import MapEntry
from marine_seg_ros.perception.target import Target
from marine_seg_ros.perception.visualization import PALETTE
from marine_seg_ros.ros.message_types import ROS_MESSAGES

TEXT_HEIGHT_M = 0.03
JAW_LINE_WIDTH_M = 0.005
MAX_DETAILED_ENTRY_COUNT = 500  # RViz slows down with more markers; a larger map is drawn as points
POINT_SIZE_M = 0.08
_WHITE, _YELLOW = ColorRGBA(r=1.0, g=1.0, b=1.0, a=1.0), ColorRGBA(r=1.0, g=0.9, b=0.0, a=1.0)


def create_target_markers(
    header: Any,
    targets: Sequence[Target],
    classes: Sequence[str],
    selected: Sequence[GraspTarget] = (),
) -> MarkerArray:
    """Draw each target with a pose as its body, closing line and label, and the locked grasp."""
    markers = []
    for index, target in enumerate(targets):
        if (pose := target.pose) is None:
            continue
        class_id = target.animal.class_id
        center = ROS_MESSAGES.make_pose(pose.position, pose.orientation)
        size = pose.length, pose.opening, pose.opening
        markers += _create_animal_markers(header, index, target.id, class_id, classes, center, size)
        size = JAW_LINE_WIDTH_M, 1.4 * pose.opening, JAW_LINE_WIDTH_M
        markers.append(_create_marker(header, "jaws", index, Marker.CUBE, center, size, _WHITE))
    for grasp in selected:
        center = ROS_MESSAGES.make_pose(grasp.pose.position, grasp.pose.orientation)
        size = 3 * JAW_LINE_WIDTH_M, 1.4 * grasp.pose.opening, 3 * JAW_LINE_WIDTH_M
        markers.append(_create_marker(header, "selected", 0, Marker.CUBE, center, size, _YELLOW))
    for marker in markers:
        marker.lifetime = Duration(sec=1)
    return MarkerArray(markers=[Marker(header=header, action=Marker.DELETEALL), *markers])


def create_map_markers(
    header: Any, entries: Sequence[MapEntry], classes: Sequence[str]
) -> MarkerArray:
    markers = [Marker(header=header, action=Marker.DELETEALL)]
    if len(entries) > MAX_DETAILED_ENTRY_COUNT:
        for class_id in sorted({entry.class_id for entry in entries}):
            size, color = (POINT_SIZE_M,) * 3, _get_class_color(class_id)
            marker = _create_marker(
                header, "points", class_id, Marker.SPHERE_LIST, Pose(), size, color
            )
            marker.points = [
                ROS_MESSAGES.make_vector("geometry_msgs/Point", entry.position)
                for entry in entries
                if entry.class_id == class_id
            ]
            markers.append(marker)
        return MarkerArray(markers=markers)
    for index, entry in enumerate(entries):
        center = ROS_MESSAGES.make_pose(entry.position, entry.orientation)
        markers += _create_animal_markers(
            header, index, entry.id, entry.class_id, classes, center, entry.size
        )
    return MarkerArray(markers=markers)


def _create_animal_markers(
    header: Any,
    index: int,
    animal_id: str,
    class_id: int,
    classes: Sequence[str],
    center: Pose,
    size: Any,
) -> list[Marker]:
    color = _get_class_color(class_id)
    body = _create_marker(header, "body", index, Marker.SPHERE, center, size, color)
    label = _create_marker(
        header, "name", index, Marker.TEXT_VIEW_FACING, center, (0, 0, TEXT_HEIGHT_M), _WHITE
    )
    label.text = f"{animal_id} {classes[class_id]}"
    return [body, label]


def _create_marker(
    header: Any, namespace: str, index: int, shape: int, pose: Pose, size: Any, color: ColorRGBA
) -> Marker:
    scale = ROS_MESSAGES.make_vector("geometry_msgs/Vector3", size)
    return Marker(
        header=header, ns=namespace, id=index, type=shape, pose=pose, scale=scale, color=color
    )


def _get_class_color(class_id: int) -> ColorRGBA:
    blue, green, red = (PALETTE[class_id] / 255).tolist()
    return ColorRGBA(r=red, g=green, b=blue, a=0.7)
