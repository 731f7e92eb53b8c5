"""The node's topic names and message types. All names but the TF topics are relative."""

NODE_NAME = "seg_node"

IMAGE = "camera/image_raw"
COMPRESSED_IMAGE = "camera/image_raw/compressed"
CAMERA_INFO = "camera/camera_info"
DEPTH = "camera/depth"
DISPARITY = "camera/disparity"
IGNORE_MASK = "camera/ignore_mask"
ALTITUDE = "altitude"
IMU = "imu"
ODOMETRY = "odometry"
TF = "/tf"
TF_STATIC = "/tf_static"
SELECT = "targets/select"
TAKEN = "targets/taken"

# The optional inputs that `SensorBuffer.add_message` accepts, and their message types.
INPUT_TYPES = {
    CAMERA_INFO: "sensor_msgs/msg/CameraInfo",
    DEPTH: "sensor_msgs/msg/Image",
    DISPARITY: "stereo_msgs/msg/DisparityImage",
    IGNORE_MASK: "sensor_msgs/msg/Image",
    ALTITUDE: "sensor_msgs/msg/Range",
    IMU: "sensor_msgs/msg/Imu",
    ODOMETRY: "nav_msgs/msg/Odometry",
    TF: "tf2_msgs/msg/TFMessage",
    TF_STATIC: "tf2_msgs/msg/TFMessage",
    SELECT: "std_msgs/msg/String",
    TAKEN: "std_msgs/msg/String",
}

TARGETS = "targets"
GRASPS = "targets/grasps"
GRASPABLE = "targets/graspable"
SELECTED = "targets/selected"
MAP = "targets/map"
MARKERS = "targets/markers"
MAP_MARKERS = "targets/map/markers"
MASK = "segmentation/mask"
INSTANCES = "segmentation/instances"
LABEL_INFO = "segmentation/label_info"
OVERLAY = "segmentation/overlay"
COMPRESSED_OVERLAY = "segmentation/overlay/compressed"

# Written by `make-bag`. A ground-truth bbox is axis-aligned, and its pose holds the centroid.
FRAME_NAME = "camera/frame_name"
GROUND_TRUTH_MASK = "ground_truth/mask"
GROUND_TRUTH_ANIMALS = "ground_truth/animals"
GROUND_TRUTH_LABEL_INFO = "ground_truth/label_info"


def is_rectified_topic(topic: str) -> bool:
    """Return whether `topic` names rectified images, as `image_rect_color` or `rect/image` do."""
    return bool({"rect", "rectified"} & set(topic.lower().replace("/", "_").split("_")))
