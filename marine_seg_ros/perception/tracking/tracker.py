"""Ids that follow animals through camera motion, missed detections and brief occlusion."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from marine_seg_ros.perception.resizing import Size, get_size
from marine_seg_ros.perception.segmentation.animal import Animal
from marine_seg_ros.perception.tracking.association import associate_detections
from marine_seg_ros.perception.tracking.camera_motion import (
    Texture,
    create_resize_transform,
    estimate_motion,
    extract_texture,
    is_featureless,
    transform_points,
)
from marine_seg_ros.perception.tracking.port_artifacts import ArtifactEvidence, PortArtifactDetector
from marine_seg_ros.perception.tracking.track import Track
from marine_seg_ros.perception.tracking.tracking_result import TrackingResult

LOW_SCORE_RATIO = 0.4  # of the threshold: such a detection keeps a track alive, but confirms none
SLOW_FRAME_INTERVAL_S = 0.4
LARGE_MOTION_RATIO = 0.1  # of the image width, per frame
MIN_STATIONARY_COUNT = 3


@dataclass(frozen=True)
class TrackerConfig:
    threshold: float
    min_hits: int
    max_age: float  # seconds


@dataclass
class _Scene:
    """A run of frames that are connected by image motion."""

    texture: Texture
    time: float
    tracks: list[Track] = field(default_factory=list)
    frame_count: int = 0


class Tracker:
    def __init__(self) -> None:
        self._ids = itertools.count(1)
        self._image_size: Size | None = None
        self._scenes: list[_Scene] = []  # the previous frame's first
        self._artifact_detector = PortArtifactDetector()

    def reset(self) -> None:
        """Forget every track. Their ids are not reused."""
        self._scenes, self._image_size = [], None

    def allocate_id(self) -> str:
        return str(next(self._ids))

    def number_animals(
        self, animals: Sequence[Animal], ignore_mask: np.ndarray | None = None
    ) -> TrackingResult:
        """Give each animal of an independent image a new id, and reset the tracks."""
        self.reset()
        numbered = [(self.allocate_id(), animal) for animal in animals]
        return TrackingResult(numbered, animals, ignore_mask=ignore_mask)

    def track_animals(
        self,
        animals: Sequence[Animal],
        resized_image: np.ndarray,
        gray_thumbnail: np.ndarray,
        image_size: Size,
        time: float,
        config: TrackerConfig,
        ignore_mask: np.ndarray | None = None,
    ) -> TrackingResult:
        """Associate one frame's `animals` with the tracks. `time` is in seconds."""
        if image_size != self._image_size:
            self._scenes, self._artifact_detector = [], PortArtifactDetector()
        self._image_size = image_size
        previous_scene = self._scenes[0] if self._scenes else None
        previous_time = previous_scene.time if previous_scene else time
        texture = extract_texture(gray_thumbnail, _create_valid_mask(ignore_mask, gray_thumbnail))
        scene, motion = self._find_scene(texture, animals, image_size, time, config.max_age)
        frame_motion = motion if scene is previous_scene else None
        # Dirt on the port outlasts the tracks, so its motion is compared across any time gap.
        port_motion = frame_motion
        if previous_scene and not 0 <= time - previous_time <= config.max_age:
            port_motion = _estimate_scene_motion(previous_scene, texture, animals, image_size)
        evidence = self._artifact_detector.classify_detections(
            animals, port_motion, image_size, time
        )

        # Where the previous frame could not have confirmed an animal, one detection counts as two.
        # The first frame is excluded: nothing yet tells an animal from dirt on the port.
        is_discontinuous = previous_scene is not None and (
            motion is None
            or time - previous_time > SLOW_FRAME_INTERVAL_S
            or _compute_displacement(motion, image_size) > LARGE_MOTION_RATIO * image_size[0]
        )
        min_hits = config.min_hits - is_discontinuous
        matches = associate_detections(animals, scene.tracks, image_size, scene.time)
        for index in set(range(len(scene.tracks))).difference(matches.values()):
            scene.tracks[index].hit_count = 0
        confirmed, has_pending = [], False
        for index, animal in enumerate(animals):
            if evidence[index] == ArtifactEvidence.FIXED and not (
                index in matches and scene.tracks[matches[index]].is_passing(animal)
            ):
                continue
            if index not in matches:
                scene.tracks.append(Track.from_animal(animal))
            track = scene.tracks[matches.get(index, -1)]
            track.add_detection(animal, time, config.threshold)
            if not track.id and not evidence[index] and track.hit_count >= max(1, min_hits):
                track.id = self.allocate_id()
            if track.id and track.score >= config.threshold:
                voted = animal.with_classification(track.class_id, track.score)
                confirmed.append((track.id, voted))
            has_pending |= not track.id and track.hit_count > 0

        scene.tracks = [track for track in scene.tracks if track.id or track.last_seen_time == time]
        scene.texture, scene.time, scene.frame_count = texture, time, scene.frame_count + 1
        return TrackingResult(
            confirmed,
            animals,
            is_conclusive=bool(confirmed) or not has_pending or scene.frame_count > config.min_hits,
            threshold=config.threshold,
            live_ids=frozenset(track.id for kept in self._scenes for track in kept.tracks) - {""},
            motion=None if is_featureless(texture) else frame_motion,
            image=resized_image,
            ignore_mask=ignore_mask,
        )

    def _find_scene(
        self,
        texture: Texture,
        animals: Sequence[Animal],
        image_size: Size,
        time: float,
        max_age: float,
    ) -> tuple[_Scene, np.ndarray | None]:
        """Return the scene that this frame continues and its motion, or a new scene and None.

        The scene's tracks are moved to this frame. One older scene with animals is kept, because an
        apparent scene change may be a passing fish.
        """
        scenes = [scene for scene in self._scenes if 0 <= time - scene.time <= max_age]
        scenes.sort(key=lambda scene: -scene.frame_count * any(track.id for track in scene.tracks))
        for scene in scenes:
            scene.tracks = [
                track for track in scene.tracks if time - track.last_seen_time <= max_age
            ]
            motion = _estimate_scene_motion(scene, texture, animals, image_size)
            if motion is None:
                continue
            positions = np.reshape([track.position for track in scene.tracks], (-1, 2))
            for track, position in zip(
                scene.tracks, transform_points(motion, positions), strict=True
            ):
                track.position = position
            break
        else:
            scene, motion = _Scene(texture, time), None
        others = [other for other in scenes if other is not scene and other.tracks]
        self._scenes = [scene, *others[:1]]
        return scene, motion


def _create_valid_mask(ignore_mask: np.ndarray | None, thumbnail: np.ndarray) -> np.ndarray | None:
    if ignore_mask is None:
        return None
    resized = cv2.resize(ignore_mask, get_size(thumbnail), interpolation=cv2.INTER_NEAREST)
    return (cv2.dilate(resized, np.ones((3, 3), np.uint8)) == 0).view(np.uint8)


def _compute_displacement(motion: np.ndarray, image_size: Size) -> float:
    center = np.divide(image_size, 2)
    return float(np.hypot(*(transform_points(motion, center) - center)))


def _estimate_scene_motion(
    scene: _Scene, texture: Texture, animals: Sequence[Animal], image_size: Size
) -> np.ndarray | None:
    """Return the motion from `scene` to this frame in source pixels, or None for another scene."""
    motion = estimate_motion(scene.texture, texture)
    if motion is None:
        return np.eye(3) if _is_stationary(scene, texture, animals) else None
    to_image = create_resize_transform(get_size(texture.pixels), image_size)
    return to_image @ motion @ np.linalg.inv(to_image)


def _is_stationary(scene: _Scene, texture: Texture, animals: Sequence[Animal]) -> bool:
    """Whether to assume no motion although the textures differ, as in murk or under caustics."""
    if is_featureless(scene.texture) and is_featureless(texture):
        return True
    if min(len(animals), len(scene.tracks)) < MIN_STATIONARY_COUNT:
        return False
    offsets = np.array([animal.centroid for animal in animals])[:, None] - [
        track.position for track in scene.tracks
    ]
    lengths = np.array([animal.length for animal in animals])
    count = np.count_nonzero(np.linalg.norm(offsets, axis=2).min(axis=1) < 0.15 * lengths)
    return int(count) >= max(MIN_STATIONARY_COUNT, len(animals) / 2)
