import pytest

from marine_seg_ros.class_names import assign_class_ids
from marine_seg_ros.errors import UserError


def test_assign_class_ids_maps_aliases_to_marine_classes():
    raw_names = ["scallop", "Sea Star", "海参", "HOLOTHURIAN", "echinus", "__ignore__"]
    classes, class_ids = assign_class_ids(raw_names)
    assert classes == ("background", "sea_cucumber", "sea_urchin", "starfish", "scallop")
    assert list(class_ids.values()) == [4, 3, 1, 1, 2, 255]


def test_assign_class_ids_rejects_too_many_classes():
    with pytest.raises(UserError, match="256 classes; the limit is 255"):
        assign_class_ids([f"class{index}" for index in range(255)])
