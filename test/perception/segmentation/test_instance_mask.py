import numpy as np
import pytest

from marine_seg_ros.perception.segmentation.instance_mask import InstanceMask


@pytest.mark.parametrize("x", [0, 1, 8, 9])
@pytest.mark.parametrize("y", [0, 1, 4, 5])
def test_is_truncated_only_at_image_border(x, y):
    mask = np.zeros((6, 10), bool)
    mask[y, x] = True
    instance_mask = InstanceMask.from_full_mask(mask)
    assert instance_mask.is_truncated == (x in (0, 9) or y in (0, 5))
    assert instance_mask.points.tolist() == [[x, y]]


def test_points_exclude_other_instances_in_window():
    instance_mask = InstanceMask(np.array([[3, 7], [0, 3]]), 3, (9, 19), (40, 30), (40, 30))
    assert instance_mask.points.tolist() == [[10, 20], [11, 21]]
    assert instance_mask.first_point == (10, 20)
