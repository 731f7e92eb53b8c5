"""Every setting, declared once for the ROS parameters, the command's options and the reference."""

import difflib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from marine_seg_ros.errors import UserError

BACKENDS = ("auto", "tensorrt", "cpu")
PRECISIONS = ("auto", "fp32", "fp16", "bf16", "int8")


@dataclass(frozen=True)
class SettingSpec:
    value_type: type  # tuple is a list of names
    help: str
    limits: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()
    live: bool = True  # may change while the node runs
    node_only: bool = False

    def describe_allowed_values(self) -> str:
        if self.limits:
            type_name = "an integer" if self.value_type is int else "a number"
            return f"{type_name} from {self.limits[0]:g} to {self.limits[1]:g}"
        type_names = {bool: "true or false", str: "a string", tuple: "a list of names"}
        return " or ".join(self.choices) or type_names[self.value_type]

    def convert_value(self, value: Any) -> Any:
        """Return `value` in the declared type, or None if it is not allowed."""
        if self.value_type is tuple:
            names = value.split(",") if isinstance(value, str) else value
            if not isinstance(names, list | tuple) or not all(isinstance(n, str) for n in names):
                return None
            return tuple(name.strip() for name in names if name.strip())
        if self.limits:
            is_in_range = type(value) in (int, float) and self.limits[0] <= value <= self.limits[1]
            is_allowed = is_in_range and self.value_type(value) == value
            return self.value_type(value) if is_allowed else None
        if self.choices and isinstance(value, str):
            return value.strip().lower() if value.strip().lower() in self.choices else None
        return value if isinstance(value, self.value_type) else None


def _declare(default: Any, help: str, *limits: float, **options: Any) -> Any:
    value_type = float if default is None else type(default)
    spec = SettingSpec(value_type, help, (limits[0], limits[1]) if limits else None, **options)
    return field(default=default, metadata={"spec": spec})


@dataclass(frozen=True)
class Settings:
    model: str = _declare(
        "multnet-rt",
        "A model file, or a shipped one: `multnet-rt`, or the slower `accurate`.",
        live=False,
    )
    backend: str = _declare(
        "auto",
        "`auto` selects TensorRT if it works, otherwise the CPU.",
        choices=BACKENDS,
        live=False,
    )
    precision: str = _declare(
        "auto",
        "`auto` selects the fastest on this machine.",
        choices=PRECISIONS,
        live=False,
    )
    input_size: str = _declare(
        "auto",
        "Network input as `WIDTHxHEIGHT`, one of the model's sizes. `auto` selects the largest on "
        "TensorRT, and the model's default on the CPU.",
        live=False,
    )
    threads: int = _declare(
        0, "Threads of the CPU runtime; 0 is one for each core.", 0, 256, live=False
    )

    score_threshold: float | None = _declare(
        None, "Unset: the model's own. Higher gives fewer false targets and more misses.", 0, 1
    )
    classes: tuple[str, ...] = _declare((), "Publish only these classes. Empty: all.")
    min_size: float = _declare(
        0.0,
        "Metres of length; 0 is no limit. With a limit, an animal of unknown size is withheld.",
        0,
        10,
    )
    max_size: float = _declare(0.0, "As `min_size`.", 0, 10)
    ignore_mask: str = _declare(
        "", "An image file, white where the vehicle's own parts are in view."
    )
    max_jaw_opening: float = _declare(
        0.15, "Metres between the fully open jaws. Limits `targets/graspable`.", 0.001, 10
    )
    jaw_width: float = _declare(0.03, "Metres of each jaw along the animal's body.", 0.001, 1)
    jaw_clearance: float = _declare(
        0.01, "Metres kept free around the open jaws. Include the jaws' thickness.", 0, 1
    )
    selection_timeout: float = _declare(
        2.0, "Seconds that the selected animal may be hidden before its lock is dropped.", 0.01, 600
    )
    odometry_drift: float = _declare(
        0.01, "The odometry's position error, as a fraction of the distance travelled.", 0, 0.5
    )
    fixed_frame: str = _declare(
        "odom", "The TF frame of `targets/map`. Its z axis points up, or down if it ends in `_ned`."
    )

    tracking: bool = _declare(
        True, "False: frames are independent, and every target gets a new id."
    )
    track_min_hits: int = _declare(
        2,
        "Consecutive detections before an animal is published. Higher rejects more false "
        "detections, and adds latency.",
        1,
        100,
    )
    track_max_age: float = _declare(
        2.0,
        "Seconds that an undetected animal keeps its id. A longer frame gap resets tracking.",
        0.01,
        600,
    )

    rectified: bool = _declare(
        False,
        "The images are rectified: use CameraInfo's `p`, not `k` and `d`. Implied by `rect` "
        "in the image topic's name.",
    )
    port: str = _declare(
        "none",
        "`flat` for a flat port and a calibration made in air. `none` for a dome, or a "
        "calibration made under water.",
        choices=("none", "flat"),
    )
    port_distance: float = _declare(
        0.01, "Metres from the camera's centre of projection to the glass.", 0, 0.5
    )
    port_thickness: float = _declare(0.01, "Metres of glass.", 0, 0.2)
    glass_index: float = _declare(
        1.49, "Refractive index of the port: acrylic 1.49, borosilicate 1.47.", 1, 2.5
    )
    water_index: float = _declare(1.34, "Refractive index of the water.", 1, 1.5)

    camera_pitch: float | None = _declare(
        None,
        "Degrees that the camera looks down from the vehicle's forward; 90 is straight down. "
        "Unset: the mounting comes from TF.",
        -90,
        180,
    )
    camera_roll: float = _declare(
        0.0, "Degrees about the line of sight, clockwise as seen from behind.", -180, 180
    )
    camera_yaw: float = _declare(0.0, "Degrees to the vehicle's left.", -180, 180)
    camera_x: float = _declare(0.0, "Metres that the camera is ahead of the altimeter.", -10, 10)
    camera_y: float = _declare(0.0, "Metres that it is to the left.", -10, 10)
    camera_z: float = _declare(0.0, "Metres that it is above.", -10, 10)
    seabed_slope: float = _declare(
        8.0, "Degrees, standard deviation. Widens the covariance with an altimeter.", 0, 45
    )
    unknown_tilt: float = _declare(
        5.0,
        "Degrees, standard deviation of the vehicle's roll and pitch if they are not measured.",
        0,
        45,
    )
    range_error: float = _declare(
        0.02, "Standard deviation of a depth or altitude reading, as a fraction of it.", 0, 1
    )
    depth_timeout: float = _declare(
        0.2, "Seconds between stamps beyond which depth or disparity is stale.", 0, 60
    )
    altitude_timeout: float = _declare(0.5, "The same for the altimeter and the IMU.", 0, 60)
    sensor_wait: float = _declare(
        0.15,
        "Seconds after an image arrives that it may wait for its depth, ignore mask or transforms.",
        0,
        2,
    )

    transport: str = _declare(
        "auto",
        "`auto` selects raw images if they are published, otherwise compressed ones.",
        choices=("auto", "raw", "compressed"),
        live=False,
        node_only=True,
    )
    camera_timeout: float = _declare(
        1.0,
        "Seconds without a frame before the node reports itself blind.",
        0.05,
        600,
        node_only=True,
    )
    autostart: bool = _declare(
        True, "Configure and activate without a lifecycle manager.", live=False, node_only=True
    )

    def __post_init__(self) -> None:
        for name, spec in SETTING_SPECS.items():
            value = getattr(self, name)
            converted = spec.convert_value(value)
            if converted is None and not (value is None and getattr(Settings, name) is None):
                raise UserError(f"{name} must be {spec.describe_allowed_values()}, not {value!r}")
            object.__setattr__(self, name, converted)
        if self.min_size > (self.max_size or math.inf):
            raise UserError(f"min_size {self.min_size} is above max_size {self.max_size}")

    def replace_values(self, values: Mapping[str, Any]) -> "Settings":
        """Return a copy with `values`, or raise UserError for an unknown name or a bad value."""
        for name in values:
            if name not in SETTING_SPECS:
                matches = difflib.get_close_matches(str(name).lower(), SETTING_SPECS, 1)
                hint = f"did you mean {matches[0]}?" if matches else "see docs/reference.md"
                raise UserError(f"there is no setting {name!r}; {hint}")
        return replace(self, **values)


SETTING_SPECS: dict[str, SettingSpec] = {
    setting.name: setting.metadata["spec"] for setting in fields(Settings)
}


def is_ros_builtin_parameter(name: str) -> bool:
    """Return whether ROS itself declares the parameter `name`."""
    return name in ("use_sim_time", "start_type_description_service") or name.startswith(
        "qos_overrides"
    )
