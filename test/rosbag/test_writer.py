from rosbags.interfaces import QosDurability
from rosbags.rosbag2 import Reader

from marine_seg_ros.rosbag.typestore import make_message
from marine_seg_ros.rosbag.writer import create_bag


def test_create_bag_records_absolute_names_and_transient_local_qos(tmp_path):
    message = make_message("tf2_msgs/TFMessage", transforms=[])
    with create_bag(tmp_path / "bag") as bag:
        bag.write(dict.fromkeys(("/tf", "/tf_static", "targets/map"), message), 1)
    with Reader(tmp_path / "bag") as reader:
        durabilities = {
            connection.topic: [qos.durability for qos in connection.ext.offered_qos_profiles]
            for connection in reader.connections
        }
    transient_local = [QosDurability.TRANSIENT_LOCAL]
    assert durabilities == {
        "/tf": [],
        "/tf_static": transient_local,
        "/targets/map": transient_local,
    }
