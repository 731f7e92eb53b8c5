"""Coordinate frames over time, from TF and odometry. tf2 itself is not needed."""

import math
import threading
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_low
from typing import Any

import numpy as np

from marine_seg_ros.errors import UserError
from marine_seg_ros.utils.timestamps import get_message_time, is_message_due, list_intervals

HISTORY_S = 10.0
MAX_SAMPLE_COUNT = 5000  # for each frame
MAX_FRAME_COUNT = 1000
MAX_PARENT_COUNT = 4  # for each frame; two are already a contradiction
CLOCK_RESET_S = 1.0  # a stamp this far behind the newest means that the clock was reset
MAX_INTERPOLATION_GAP_S = 0.55
EXTRAPOLATION_LIMITS_S = (0.05, 0.2)  # bounds on the horizon, which is otherwise one period
MAX_HOLD_S = 2.5  # for a constant transform that is repeated slowly on /tf
# A larger step between two samples is a discontinuity: metres and radians, plus a rate per second.
MAX_STEP_M, MAX_SPEED_M_S = 0.1, 3.0
MAX_STEP_RAD, MAX_SPEED_RAD_S = 0.15, 3.0

Sample = tuple[float, ...]  # translation x, y, z, then quaternion x, y, z, w


class TransformError(UserError):
    """A transform is missing, late or contradictory. The message names the frames."""


class MissingTransformError(TransformError):
    """No chain of transforms connects two frames."""


@dataclass(frozen=True)
class Transform:
    """A rigid transform. `a_from_b` maps coordinates in frame b to coordinates in frame a."""

    rotation: np.ndarray  # (3, 3)
    translation: np.ndarray  # (3,), metres

    def __matmul__(self, other: "Transform") -> "Transform":
        return Transform(self.rotation @ other.rotation, self.apply(other.translation))

    def apply(self, points: np.ndarray) -> np.ndarray:
        """Transform points of shape (..., 3)."""
        return points @ self.rotation.T + self.translation

    def invert(self) -> "Transform":
        return Transform(self.rotation.T, -self.translation @ self.rotation)


IDENTITY = Transform(np.eye(3), np.zeros(3))


def compute_rotation_matrix(quaternion: Sequence[float]) -> np.ndarray:
    """Convert x, y, z, w. SciPy takes ten times as long for one quaternion, on every frame."""
    x, y, z, w = quaternion
    matrix = [
        [w * w + x * x - y * y - z * z, 2 * (x * y - z * w), 2 * (x * z + y * w)],
        [2 * (x * y + z * w), w * w - x * x + y * y - z * z, 2 * (y * z - x * w)],
        [2 * (x * z - y * w), 2 * (y * z + x * w), w * w - x * x - y * y + z * z],
    ]
    return np.array(matrix) / (x * x + y * y + z * z + w * w)


def normalize_frame_id(frame_id: str) -> str:
    """Remove the leading slash of ROS 1 frame ids, as tf2 does."""
    return frame_id.lstrip("/")


class _Edge:
    """The samples of one parent-child transform, sorted by time."""

    def __init__(self, parent: str, child: str, is_static: bool = False) -> None:
        self.parent, self.child, self.is_static = parent, child, is_static
        self.times: list[float] = []
        self.samples: list[Sample] = []
        self._conflict_time = math.nan
        self._cached: tuple[Sample, Transform] = ((), IDENTITY)

    def add_sample(self, time: float, sample: Sample) -> None:
        if self.is_static or (self.times and time < self.times[-1] - CLOCK_RESET_S):
            self.times, self.samples, self._conflict_time = [], [], math.nan
        index = bisect_left(self.times, time)
        if index < len(self.times) and self.times[index] == time:
            if _is_discontinuous(self.samples[index], sample, 0):
                self._conflict_time = time
            self.samples[index] = sample
            return
        self.times.insert(index, time)
        self.samples.insert(index, sample)
        expired_count = max(
            bisect_left(self.times, self.times[-1] - HISTORY_S), len(self.times) - MAX_SAMPLE_COUNT
        )
        del self.times[:expired_count], self.samples[:expired_count]

    def is_active(self, time: float) -> bool:
        return self.is_static or self.times[0] - MAX_HOLD_S <= time <= self.times[-1] + MAX_HOLD_S

    def is_due(self, time: float, max_wait: float) -> bool:
        return (
            not self.is_static
            and time - self.times[-1] > EXTRAPOLATION_LIMITS_S[0]
            and is_message_due(self.times[-6:], time, max_wait)
        )

    def get_transform(self, time: float) -> Transform:
        sample = self.get_sample(time)
        if sample != self._cached[0]:
            if not _is_valid(sample):
                raise self.create_error("is not finite, or its quaternion is not normalized")
            rotation = compute_rotation_matrix(sample[3:])
            self._cached = sample, Transform(rotation, np.array(sample[:3]))
        return self._cached[1]

    def get_sample(self, time: float) -> Sample:
        times, samples = self.times, self.samples
        if self.is_static:
            return samples[0]
        if abs(time - self._conflict_time) <= MAX_INTERPOLATION_GAP_S:
            raise self.create_error("has two values for one stamp; remove one publisher")
        index = min(max(bisect_left(times, time), 1), len(times) - 1)
        previous_index = max(index - 1, 0)
        start, end = samples[previous_index], samples[index]
        interval = times[index] - times[previous_index]
        distance = min(abs(time - times[index]), abs(time - times[previous_index]))
        if start == end and distance <= min(1.5 * interval, MAX_HOLD_S):
            return end
        self._check_coverage(time, interval, distance)
        if interval == 0 or interval > MAX_INTERPOLATION_GAP_S:
            return end if abs(time - times[index]) == distance else start
        is_alternating = (
            index > 1
            and _is_discontinuous(start, end, 0)
            and not _is_discontinuous(samples[index - 2], end, 0)
        )
        if is_alternating or _is_discontinuous(start, end, interval):
            raise self.create_error("jumps between values; check for a second publisher")
        return _interpolate(start, end, (time - times[previous_index]) / interval)

    def create_error(self, reason: str) -> TransformError:
        return TransformError(f"the transform from {self.parent!r} to {self.child!r} {reason}")

    def _check_coverage(self, time: float, interval: float, distance: float) -> None:
        """`interval` is between the two nearest samples, and `distance` is to the nearer one."""
        if distance < 0.005:
            return
        if time < self.times[0]:
            raise self.create_error("starts after the image's stamp; synchronize the clocks")
        if time > self.times[-1]:
            period = median_low(list_intervals(self.times[-6:]) or [0.0])
            horizon = np.clip(period, *EXTRAPOLATION_LIMITS_S)
            if distance > 1.05 * horizon or not 0 < interval <= MAX_INTERPOLATION_GAP_S:
                raise self.create_error("is late: its newest stamp is older than the image's")
        elif interval > MAX_INTERPOLATION_GAP_S:
            raise self.create_error(f"has a gap over {MAX_INTERPOLATION_GAP_S} s at the image")


class TransformBuffer:
    """A tree of frames. One thread may add messages while another looks up transforms."""

    def __init__(self) -> None:
        self._edges: dict[str, dict[tuple[str, bool], _Edge]] = {}  # child: parent and is_static
        self._odometry: _Edge | None = None
        self._lock = threading.Lock()

    @property
    def is_empty(self) -> bool:
        return not self._edges and self._odometry is None

    @property
    def odometry_child_frame(self) -> str | None:
        return self._odometry.child if self._odometry else None

    def add_tf_message(self, message: Any, received: float, is_static: bool) -> None:
        with self._lock:
            for stamped in message.transforms:
                parent = normalize_frame_id(stamped.header.frame_id)
                child = normalize_frame_id(stamped.child_frame_id)
                is_full = child not in self._edges and len(self._edges) >= MAX_FRAME_COUNT
                if is_full or not parent or not child or parent == child:
                    continue
                edges = self._edges.setdefault(child, {})
                if (parent, is_static) not in edges:
                    if len(edges) == MAX_PARENT_COUNT:
                        del edges[next(iter(edges))]
                    edges[parent, is_static] = _Edge(parent, child, is_static)
                sample = _read_sample(stamped.transform.translation, stamped.transform.rotation)
                edges[parent, is_static].add_sample(get_message_time(stamped, received), sample)

    def add_odometry_message(self, message: Any, received: float) -> None:
        parent = normalize_frame_id(message.header.frame_id) or "odom"
        child = normalize_frame_id(message.child_frame_id) or "base_link"
        sample = _read_sample(message.pose.pose.position, message.pose.pose.orientation)
        with self._lock:
            edge = self._odometry
            if edge is None or (edge.parent, edge.child) != (parent, child):
                edge = _Edge(parent, child)
            edge.add_sample(get_message_time(message, received), sample)
            self._odometry = edge

    def lookup_transform(self, target: str, source: str, time: float) -> Transform:
        """Return `target_from_source` at `time`, from TF alone.

        Raises:
            TransformError: The transform is missing, late or contradictory.
        """
        with self._lock:
            return self._compose_path(target, source, time)

    def lookup_pose(self, fixed_frame: str, frame: str, time: float) -> Transform:
        """As `lookup_transform`, but through odometry where TF does not give the transform."""
        with self._lock:
            try:
                return self._compose_path(fixed_frame, frame, time)
            except TransformError as error:
                if (odometry := self._odometry) is None:
                    raise
                try:
                    fixed_from_parent = self._compose_path(fixed_frame, odometry.parent, time)
                    child_from_frame = self._compose_path(odometry.child, frame, time)
                except MissingTransformError:
                    if isinstance(error, MissingTransformError):
                        raise
                    raise error from None
                return fixed_from_parent @ odometry.get_transform(time) @ child_from_frame

    def list_ancestors(self, frame: str) -> list[str]:
        """Return the frames above `frame`, nearest first, through each frame's latest parent."""
        with self._lock:
            frames = [frame]
            while (edges := self._edges.get(frames[-1])) and len(frames) <= MAX_FRAME_COUNT:
                if (parent := next(reversed(edges))[0]) in frames:
                    break
                frames.append(parent)
            return frames[1:]

    def list_children(self, frame: str) -> list[str]:
        with self._lock:
            return [
                child
                for child, edges in self._edges.items()
                if any(parent == frame for parent, _ in edges)
            ]

    def is_transform_due(self, frame: str, time: float, max_wait: float) -> bool:
        """Return whether a sample that the pose of `frame` needs at `time` is about to arrive."""
        frames = [frame, *self.list_ancestors(frame)]
        with self._lock:
            edges = [edge for name in frames for edge in self._edges.get(name, {}).values()]
            if self._odometry and self._odometry.parent not in frames:
                edges.append(self._odometry)
            return any(edge.is_due(time, max_wait) for edge in edges)

    def _compose_path(self, target: str, source: str, time: float) -> Transform:
        source_path, source_error = self._walk_to_root(source, time)
        target_path, target_error = self._walk_to_root(target, time)
        ancestor = next((frame for frame in source_path if frame in target_path), None)
        if ancestor is None:
            missing = MissingTransformError(f"no transform connects {target!r} and {source!r}")
            raise source_error or target_error or missing
        transform = IDENTITY
        for edge in source_path[ancestor]:
            transform = edge.get_transform(time) @ transform
        for edge in reversed(target_path[ancestor]):
            transform = edge.get_transform(time).invert() @ transform
        return transform

    def _walk_to_root(
        self, frame: str, time: float
    ) -> tuple[dict[str, list[_Edge]], TransformError | None]:
        """Return the edges up to each ancestor, and the contradiction that ended the walk."""
        paths: dict[str, list[_Edge]] = {frame: []}
        while frame in self._edges:
            try:
                edge = self._select_parent_edge(frame, time)
            except TransformError as error:
                return paths, error
            if edge.parent in paths:
                return {}, edge.create_error("closes a loop in the TF tree")
            paths[edge.parent] = [*paths[frame], edge]
            frame = edge.parent
        return paths, None

    def _select_parent_edge(self, child: str, time: float) -> _Edge:
        edges = list(self._edges[child].values())
        edge, *others = [edge for edge in edges if edge.is_active(time)] or edges[-1:]
        for other in others:
            if other.parent != edge.parent:
                raise TransformError(
                    f"frame {child!r} has two parents, {edge.parent!r} and {other.parent!r}; "
                    "remove one publisher"
                )
            if _is_discontinuous(edge.get_sample(time), other.get_sample(time), 0):
                raise edge.create_error("differs between /tf and /tf_static; remove one publisher")
        return edge


def _read_sample(position: Any, orientation: Any) -> Sample:
    quaternion = orientation.x, orientation.y, orientation.z, orientation.w
    return position.x, position.y, position.z, *quaternion


def _is_valid(sample: Sample) -> bool:
    return all(map(math.isfinite, sample)) and abs(math.hypot(*sample[3:]) - 1) < 0.1


def _compute_quaternion_dot_product(first: Sample, second: Sample) -> float:
    return sum(a * b for a, b in zip(first[3:], second[3:], strict=True))


def _is_discontinuous(start: Sample, end: Sample, interval: float) -> bool:
    if not (_is_valid(start) and _is_valid(end)):
        return True
    norms = math.hypot(*start[3:]) * math.hypot(*end[3:])
    angle = 2 * math.acos(min(1.0, abs(_compute_quaternion_dot_product(start, end)) / norms))
    return (
        math.dist(start[:3], end[:3]) > MAX_STEP_M + MAX_SPEED_M_S * interval
        or angle > MAX_STEP_RAD + MAX_SPEED_RAD_S * interval
    )


def _interpolate(start: Sample, end: Sample, fraction: float) -> Sample:
    """Interpolate linearly, which over one sample's rotation is within 0.1 degrees of slerp."""
    if _compute_quaternion_dot_product(start, end) < 0:
        end = (*end[:3], *(-value for value in end[3:]))
    values = [a + fraction * (b - a) for a, b in zip(start, end, strict=True)]
    norm = math.hypot(*values[3:])
    return (*values[:3], *(value / norm for value in values[3:]))
