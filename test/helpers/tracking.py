"""A textured seabed under a panning camera, for tests of the tracker."""

import cv2
import numpy as np
from helpers.support import draw_ellipse, make_animal

from marine_seg_ros.perception.tracking.tracker import TrackerConfig

CONFIG = TrackerConfig(threshold=0.5, min_hits=2, max_age=2.0)
IMAGE_SIZE, THUMBNAIL_SIZE = (640, 480), (120, 90)
THUMBNAIL_SCALE = IMAGE_SIZE[0] / THUMBNAIL_SIZE[0]


def create_seabed(seed):
    noise = np.random.default_rng(seed).integers(0, 255, (400, 400), np.uint8)
    return cv2.GaussianBlur(noise, (0, 0), 1.5)


SEABEDS = [create_seabed(seed) for seed in range(6)]


def crop_thumbnail(pan=0, seabed=0):
    """`pan` is the camera's offset to the right, in thumbnail pixels."""
    return SEABEDS[seabed][100:190, 100 + pan : 220 + pan].copy()


def create_animal(center, class_id=1, score=0.9):
    return make_animal(draw_ellipse(center, (12, 12)), class_id, score)


def update_tracker(
    tracker,
    time,
    positions=((200, 200),),
    pan=0,
    seabed=0,
    image_size=IMAGE_SIZE,
    port_positions=(),
    config=CONFIG,
    **animal_fields,
):
    """Track animals at `positions` on the seabed, and detections fixed at `port_positions`."""
    centers = [*((x - pan * THUMBNAIL_SCALE, y) for x, y in positions), *port_positions]
    animals = [create_animal(center, **animal_fields) for center in centers]
    thumbnail = crop_thumbnail(pan, seabed)
    return tracker.track_animals(animals, thumbnail, thumbnail, image_size, time, config)


def track_ids(tracker, time, *arguments, **options):
    return [
        track_id for track_id, _ in update_tracker(tracker, time, *arguments, **options).animals
    ]
