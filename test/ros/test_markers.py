import pytest
from helpers.simulation import SimulatedAnimal, Simulation
from visualization_msgs.msg import Marker

from marine_seg_ros.class_names import MARINE_CLASSES
from marine_seg_ros.ros.markers import create_map_markers, create_target_markers
from marine_seg_ros.ros.message_types import ROS_MESSAGES

HEADER = ROS_MESSAGES.make_header(10**9, "odom")


@pytest.fixture
def simulation():
    simulation = Simulation([SimulatedAnimal(0.1, 0.2)])
    simulation.harvester.select_animal(simulation.hover().targets[0].id)
    return simulation


def test_create_target_markers_shows_locked_grasp(simulation):
    result = simulation.process_frame()
    clear, *markers = create_target_markers(
        HEADER, result.targets, MARINE_CLASSES, result.selected
    ).markers
    assert clear.action == Marker.DELETEALL
    assert [marker.ns for marker in markers] == ["body", "name", "jaws", "selected"]


def test_create_map_markers_labels_each_entry(simulation):
    entries = simulation.harvester.get_map_entries()
    _, body, label = create_map_markers(HEADER, entries, MARINE_CLASSES).markers
    assert (body.pose.position.y, body.scale.x) == pytest.approx((0.2, 0.12), abs=0.01)
    assert label.text == "1 sea_cucumber"


def test_create_map_markers_draws_large_map_as_points(simulation):
    entries = simulation.harvester.get_map_entries() * 600
    _, marker = create_map_markers(HEADER, entries, MARINE_CLASSES).markers
    assert (marker.type, len(marker.points)) == (Marker.SPHERE_LIST, 600)
