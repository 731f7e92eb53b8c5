"""The rendered dive as a frame source, with calibration, range, pose and ground truth."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from marine_seg_ros import topics
from marine_seg_ros.datasets.ground_truth import GroundTruth
from marine_seg_ros.perception.decoding import Frame
from marine_seg_ros.perception.resizing import Size
from marine_seg_ros.rosbag.typestore import BAG_MESSAGES, make_message
from marine_seg_ros.sources.frame_source import (
    CAMERA_FRAME,
    FrameSource,
    SensorMessage,
    SourceFrame,
)
from marine_seg_ros.synthetic.dive import ODOM_FROM_SEABED, Dive, View
from marine_seg_ros.utils.timestamps import NANOSECONDS_PER_SECOND

FIXED_FRAME, VEHICLE_FRAME, ALTIMETER_FRAME = "odom", "base_link", "altimeter"
START_TIME_S = 1000.0
# Every sensor is at the vehicle's origin. The camera's mounting equals camera_pitch 90.
_VEHICLE_FROM_OPTICAL = Rotation.from_matrix([[0, -1, 0], [-1, 0, 0], [0, 0, -1]])
_VEHICLE_FROM_ALTIMETER = Rotation.from_euler("y", 90, degrees=True)  # a Range measures along +x
_GRAVITY = (0.0, 0.0, 9.81)


def open_dive_source(
    dive: Dive, frame_count: int, rate: float = 30.0, depth: bool = False
) -> FrameSource:
    """The range comes from depth images if `depth` is true, otherwise from an altimeter."""

    def get_frame(view: View, _: Size | None) -> Frame:
        return Frame.of(view.pixels)

    def load_ground_truth(view: View, _: Size) -> GroundTruth:
        return dive.create_ground_truth(view)

    def iter_frames() -> Iterator[SourceFrame]:
        for index in range(frame_count):
            view, seconds = dive.render_view(index / rate), START_TIME_S + index / rate
            nanoseconds = round(seconds * NANOSECONDS_PER_SECOND)
            yield SourceFrame(
                f"{index:06d}",
                nanoseconds,
                partial(get_frame, view),
                sensor_messages=[
                    SensorMessage(topic, message, seconds)
                    for topic, message in make_dive_messages(dive, view, nanoseconds, depth).items()
                    if topic != topics.TF_STATIC or index == 0
                ],
                load_ground_truth=partial(load_ground_truth, view),
                frame_id=CAMERA_FRAME,
            )

    return FrameSource("the rendered dive", frame_count, iter_frames)


def make_dive_messages(
    dive: Dive, view: View, nanoseconds: int, depth: bool = False
) -> dict[str, Any]:
    """Return the sensor messages of one view, by the node's topic names."""
    make_header = partial(BAG_MESSAGES.make_header, nanoseconds)
    position = ODOM_FROM_SEABED @ view.position
    attitude = Rotation.from_matrix(ODOM_FROM_SEABED @ view.rotation) * _VEHICLE_FROM_OPTICAL.inv()
    mountings = {CAMERA_FRAME: _VEHICLE_FROM_OPTICAL, ALTIMETER_FRAME: _VEHICLE_FROM_ALTIMETER}
    vehicle_pose = make_header(FIXED_FRAME), VEHICLE_FRAME, position, attitude
    messages = {
        topics.TF_STATIC: make_tf_message(
            *(
                make_transform(make_header(VEHICLE_FRAME), child_frame, np.zeros(3), rotation)
                for child_frame, rotation in mountings.items()
            )
        ),
        topics.TF: make_tf_message(make_transform(*vehicle_pose)),
        topics.ODOMETRY: make_odometry_message(*vehicle_pose),
        topics.IMU: make_imu_message(make_header(VEHICLE_FRAME), attitude),
        topics.CAMERA_INFO: make_camera_info(make_header(CAMERA_FRAME), dive.size, dive.intrinsics),
    }
    if depth:
        depth_m = dive.render_depth(view)
        messages[topics.DEPTH] = BAG_MESSAGES.make_image(make_header(CAMERA_FRAME), depth_m)
    else:
        range_m = view.altitude / view.rotation[2, 2]
        messages[topics.ALTITUDE] = make_altitude_message(make_header(ALTIMETER_FRAME), range_m)
    return messages


def make_camera_info(header: Any, size: Size, intrinsics: np.ndarray) -> Any:
    full_roi = {"x_offset": 0, "y_offset": 0, "height": 0, "width": 0, "do_rectify": False}
    return make_message(
        "sensor_msgs/CameraInfo",
        header=header,
        width=size[0],
        height=size[1],
        distortion_model="plumb_bob",
        d=np.zeros(5),
        k=intrinsics.ravel(),
        r=np.eye(3).ravel(),
        p=np.column_stack([intrinsics, np.zeros(3)]).ravel(),
        binning_x=0,
        binning_y=0,
        roi=make_message("sensor_msgs/RegionOfInterest", **full_roi),
    )


def make_altitude_message(header: Any, range_m: float) -> Any:
    beam = {"radiation_type": 0, "field_of_view": 0.1, "min_range": 0.1, "max_range": 30.0}
    return make_message("sensor_msgs/Range", header=header, range=range_m, variance=0.0, **beam)


def make_transform(
    header: Any, child_frame: str, translation: ArrayLike, rotation: Rotation
) -> Any:
    """Return the TransformStamped of `child_frame` in `header.frame_id`."""
    transform = make_message(
        "geometry_msgs/Transform",
        translation=_make_vector3(translation),
        rotation=_make_quaternion(rotation),
    )
    return make_message(
        "geometry_msgs/TransformStamped",
        header=header,
        child_frame_id=child_frame,
        transform=transform,
    )


def make_tf_message(*transforms: Any) -> Any:
    return make_message("tf2_msgs/TFMessage", transforms=list(transforms))


def make_odometry_message(
    header: Any, child_frame: str, position: ArrayLike, attitude: Rotation
) -> Any:
    pose = make_message(
        "geometry_msgs/Pose",
        position=BAG_MESSAGES.make_vector("geometry_msgs/Point", position),
        orientation=_make_quaternion(attitude),
    )
    zero = _make_vector3(np.zeros(3))
    twist = make_message("geometry_msgs/Twist", linear=zero, angular=zero)
    covariance = np.zeros(36)
    return make_message(
        "nav_msgs/Odometry",
        header=header,
        child_frame_id=child_frame,
        pose=make_message("geometry_msgs/PoseWithCovariance", pose=pose, covariance=covariance),
        twist=make_message("geometry_msgs/TwistWithCovariance", twist=twist, covariance=covariance),
    )


def make_imu_message(header: Any, attitude: Rotation) -> Any:
    return make_message(
        "sensor_msgs/Imu",
        header=header,
        orientation=_make_quaternion(attitude),
        orientation_covariance=np.zeros(9),
        angular_velocity=_make_vector3(np.zeros(3)),
        angular_velocity_covariance=np.zeros(9),
        linear_acceleration=_make_vector3(attitude.inv().apply(_GRAVITY)),
        linear_acceleration_covariance=np.zeros(9),
    )


def _make_vector3(values: ArrayLike) -> Any:
    return BAG_MESSAGES.make_vector("geometry_msgs/Vector3", values)


def _make_quaternion(rotation: Rotation) -> Any:
    return BAG_MESSAGES.make_vector("geometry_msgs/Quaternion", rotation.as_quat())
