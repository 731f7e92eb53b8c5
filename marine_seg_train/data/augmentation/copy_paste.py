"""Copy-paste augmentation: animals from another sample, and decoys that only resemble animals."""

import cv2
import numpy as np
from numpy.random import Generator

from marine_seg_ros.class_names import IGNORE
from marine_seg_ros.perception.resizing import get_size
from marine_seg_train.data.augmentation import photometric
from marine_seg_train.data.sample import Sample


def paste_instances(source_sample: Sample, target_sample: Sample) -> Sample:
    """Paste the source's instances onto the target, colour-matched to the target's mean."""
    animals = (source_sample.instances > 0) & (source_sample.mask != IGNORE)
    gains = (np.array(cv2.mean(target_sample.pixels)[:3]) + 10) / (
        np.array(cv2.mean(source_sample.pixels)[:3]) + 10
    )
    alpha = cv2.GaussianBlur(animals.astype(np.float32), (5, 5), 1.0)
    return Sample(
        cv2.blendLinear(
            photometric.apply_color_cast(source_sample.pixels, gains),
            target_sample.pixels,
            alpha,
            1 - alpha,
        ),
        np.where(animals, source_sample.mask, target_sample.mask),
        np.where(
            animals,
            (source_sample.instances + target_sample.instances.max()) * (source_sample.mask > 0),
            target_sample.instances,
        ),
    )


def create_outline_decoys(source_sample: Sample, rng: Generator) -> Sample:
    """Return animal-shaped instances of the background class, filled with seabed texture."""
    shapes = source_sample.instances[::-1, ::-1] * (source_sample.mask == 0)
    pixels = photometric.apply_haze(
        source_sample.pixels, rng.uniform(-1.5, 0)
    )  # negative haze raises contrast
    return Sample(pixels, np.zeros_like(source_sample.mask), shapes)


def create_clutter_decoys(source_sample: Sample, rng: Generator) -> Sample:
    """Return long, smooth background instances of any colour, like fish, rope and tools."""
    size, shapes = get_size(source_sample.pixels), np.zeros_like(source_sample.instances)
    for _ in range(rng.integers(1, 4)):
        length = rng.uniform(0.08, 0.4) * size[0]
        spine = rng.uniform(0, size) + np.cumsum(rng.normal(0, length / 2, (2, 2)), axis=0)
        hull = np.zeros_like(shapes)
        for end in spine.astype(int).tolist():
            cv2.circle(hull, end, int(rng.uniform(0.03, 0.3) * length) + 1, (1,), -1)
        if (points := cv2.findNonZero(hull.astype(np.uint8))) is not None:
            cv2.fillConvexPoly(shapes, cv2.convexHull(points), (1,))
    cells = int(rng.choice([4, 12, 30, 60]))
    noise = rng.standard_normal((cells, cells), np.float32)
    pattern = np.tanh(
        int(rng.choice([1, 4])) * cv2.resize(noise, size, interpolation=cv2.INTER_CUBIC)
    )
    # `paste_instances` matches mean colours, so only the ratio to the rest of this image matters.
    color = (
        np.exp(rng.normal(-0.3, 0.4) + rng.normal(0, 0.15, 3)) * cv2.mean(source_sample.pixels)[:3]
    )
    is_decoy, pixels = shapes > 0, source_sample.pixels.copy()
    texture = 1 + rng.uniform(0, 0.6) * pattern[is_decoy]
    pixels[is_decoy] = np.outer(texture, color).clip(0, 255)
    return Sample(pixels, np.zeros_like(source_sample.mask), shapes)
