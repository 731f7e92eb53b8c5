"""Writing of messages to a bag."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rosbags.interfaces import (
    Connection,
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.rosbag2 import StoragePlugin, Writer

from marine_seg_ros import topics
from marine_seg_ros.rosbag.typestore import load_typestore, serialize
from marine_seg_ros.utils.files import require_empty_output_path, write_atomically

# `ros2 bag play` offers the recorded QoS, and these topics' subscribers require transient-local.
_TRANSIENT_LOCAL_TOPICS = (
    topics.TF_STATIC,
    topics.MAP,
    topics.LABEL_INFO,
    topics.GROUND_TRUTH_LABEL_INFO,
)
_TRANSIENT_LOCAL_QOS = Qos(
    history=QosHistory.KEEP_LAST,
    depth=1,
    reliability=QosReliability.RELIABLE,
    durability=QosDurability.TRANSIENT_LOCAL,
    deadline=QosTime(0, 0),
    lifespan=QosTime(0, 0),
    liveliness=QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=QosTime(0, 0),
    avoid_ros_namespace_conventions=False,
)


class BagWriter:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._connections: dict[str, Connection] = {}

    def write(self, messages: dict[str, Any], nanoseconds: int) -> None:
        """Write one message for each topic. Relative topic names go in the root namespace."""
        for topic, message in messages.items():
            absolute_topic = "/" + topic.lstrip("/")
            if absolute_topic not in self._connections:
                is_transient_local = absolute_topic.endswith(_TRANSIENT_LOCAL_TOPICS)
                self._connections[absolute_topic] = self._writer.add_connection(
                    absolute_topic,
                    message.__msgtype__,
                    typestore=load_typestore(),
                    offered_qos_profiles=[_TRANSIENT_LOCAL_QOS] if is_transient_local else [],
                )
            self._writer.write(self._connections[absolute_topic], nanoseconds, serialize(message))


@contextmanager
def create_bag(path: Path) -> Iterator[BagWriter]:
    """Create an MCAP bag that embeds its message definitions, so that Foxglove opens it."""
    with (
        write_atomically(require_empty_output_path(path)) as temporary_path,
        Writer(temporary_path, version=8, storage_plugin=StoragePlugin.MCAP) as writer,
    ):
        yield BagWriter(writer)
