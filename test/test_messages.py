import numpy as np
import pytest
from helpers.simulation import IMAGE_SIZE, SimulatedAnimal, Simulation
from scipy.spatial.transform import Rotation

from marine_seg_ros.class_names import MARINE_CLASSES
from marine_seg_ros.rosbag.typestore import BAG_MESSAGES, serialize

HEADER = BAG_MESSAGES.make_header(10**9, "camera")
ANIMALS = [SimulatedAnimal(-0.1, 0, 0.2, 0.05), SimulatedAnimal(0.2, 0.1, 0.07, 0.06, class_id=2)]


def get_values(vector, axes="xyz"):
    return [getattr(vector, axis) for axis in axes]


def test_make_instances_numbers_pixels_by_target_index():
    targets = Simulation(ANIMALS).hover().targets[::-1]
    message = BAG_MESSAGES.make_instances(HEADER, targets, (640, 480))
    instances = message.data.view(np.uint16).reshape(480, 640)
    assert (message.encoding, message.step) == ("mono16", 1280)
    for index, target in enumerate(targets):
        rows, columns = np.nonzero(instances == index + 1)
        assert (columns.mean() / 2, rows.mean() / 2) == pytest.approx(target.animal.centroid, abs=1)
    assert not BAG_MESSAGES.make_instances(HEADER, [], IMAGE_SIZE).data.any()


def test_make_grasp_targets_has_grasp_as_result_and_body_as_box():
    graspable = Simulation(ANIMALS[:1]).hover().graspable
    message = BAG_MESSAGES.make_grasp_targets(HEADER, graspable, MARINE_CLASSES)
    [detection] = message.detections
    grasp, box = detection.results[0].pose.pose, detection.bbox
    assert (detection.id, detection.results[0].hypothesis.class_id) == ("1", "sea_cucumber")
    assert get_values(grasp.position) == pytest.approx((-0.1, 0, 0.8), abs=0.005)
    assert get_values(box.size) == pytest.approx((0.2, 0.05, 0.04), abs=0.007)
    closing_axis = Rotation.from_quat(get_values(grasp.orientation, "xyzw")).apply((0, 1, 0))
    body_axis = Rotation.from_quat(get_values(box.center.orientation, "xyzw")).apply((1, 0, 0))
    assert np.abs([closing_axis[1], body_axis[0]]) == pytest.approx(1, abs=0.02)
    assert serialize(message)
    assert BAG_MESSAGES.make_grasp_targets(HEADER, [], MARINE_CLASSES).detections == []


def test_make_map_has_position_covariance_and_unknown_rotation():
    simulation = Simulation(ANIMALS[1:])
    simulation.hover()
    [entry] = entries = simulation.harvester.get_map_entries()
    [detection] = BAG_MESSAGES.make_map(HEADER, entries, MARINE_CLASSES).detections
    covariance = detection.results[0].pose.covariance.reshape(6, 6)
    assert get_values(detection.bbox.center.position) == pytest.approx((0.2, 0.1, 0), abs=0.005)
    assert (covariance[:3, :3] == entry.covariance).all() and covariance[5, 5] == 1e6
