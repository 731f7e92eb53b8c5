"""The time that the map, the clear grasps and the lock add to a frame with 20 animals.

The frames are the rendered dive's. Its labelled animals stand in for the network's detections.
"""

import time
from argparse import ArgumentParser
from dataclasses import replace

import numpy as np

from benchmarks.common import describe_hardware, print_result
from marine_seg_ros.class_names import MARINE_CLASSES
from marine_seg_ros.perception.grasping.obstacles import Obstacles
from marine_seg_ros.perception.harvester import Harvester
from marine_seg_ros.perception.localization.pose_estimation import estimate_poses
from marine_seg_ros.perception.localization.range_context import RangeContext, RangeContextBuilder
from marine_seg_ros.perception.localization.sensor_buffer import SensorBuffer
from marine_seg_ros.perception.mapping.landmarks import Landmark
from marine_seg_ros.perception.segmentation.animal import Animal, measure_animal
from marine_seg_ros.perception.segmentation.instance_mask import InstanceMask
from marine_seg_ros.perception.tracking.tracker import TrackerConfig
from marine_seg_ros.perception.visibility import create_gray_thumbnail
from marine_seg_ros.settings import Settings
from marine_seg_ros.sources.synthetic import START_TIME_S, make_dive_messages
from marine_seg_ros.synthetic.dive import Dive

ANIMAL_COUNT, FRAME_RATE_HZ, IMAGE_SIZE = 20, 30, (384, 288)
ALTITUDE_RATIO = 2.6  # of the dive's, so that enough animals are in view
ENTRY_SPACING_M = 0.33  # about 9 animals for each square metre

# Time, image, instance labels, detections and sensor context.
Input = tuple[float, np.ndarray, np.ndarray, list[Animal], RangeContext]


def create_inputs(frame_count: int) -> list[Input]:
    dive, sensors, inputs = Dive(size=IMAGE_SIZE), SensorBuffer(), []
    builder = RangeContextBuilder(sensors)
    for index in range(frame_count):
        view, seconds = (
            dive.render_view(index / FRAME_RATE_HZ),
            START_TIME_S + index / FRAME_RATE_HZ,
        )
        view = dive.render_pose(view.position * (1, 1, ALTITUDE_RATIO), view.rotation)
        for topic, message in make_dive_messages(dive, view, round(seconds * 1e9)).items():
            sensors.add_message(topic, message, seconds)
        animals = []
        for instance_id in np.unique(view.instances)[1:].tolist():
            mask = InstanceMask.from_full_mask(view.instances == instance_id)
            mask = replace(
                mask, window=mask.window * np.uint8(instance_id), instance_id=instance_id
            )
            animals.append(measure_animal(mask, int(dive.seabed.class_ids[instance_id]), 0.9))
        animals.sort(key=lambda animal: np.hypot(*(animal.centroid - np.divide(IMAGE_SIZE, 2))))
        assert len(animals) >= ANIMAL_COUNT
        context = builder.build_context(IMAGE_SIZE, seconds, Settings())
        instances = view.instances.astype(np.uint16)
        inputs.append((seconds, view.pixels, instances, animals[:ANIMAL_COUNT], context))
    return inputs


def fill_map(harvester: Harvester, entry_count: int) -> None:
    """Add a square of entries beside the dive's seabed."""
    side = round(entry_count**0.5)
    for index, (row, column) in enumerate(np.ndindex(side, side)):
        position = np.array([3 + ENTRY_SPACING_M * column, ENTRY_SPACING_M * (row - side / 2), 0])
        size, zero = np.array([0.1, 0.05, 0.04]), np.zeros(3)
        fields = position, 1e-4 * np.eye(3), size, 0.0, 0.9, 10, 1.0, 1.0, 0.0, 0.0, zero
        harvester.animal_map.store.put_landmark(Landmark(f"filler {index}", 1, *fields))


def measure_durations(inputs: list[Input], entry_count: int, has_lock: bool) -> np.ndarray:
    """Return CPU milliseconds (frame_count, 3): the poses alone, the harvester, the grasps."""
    harvester, settings, durations = Harvester(), Settings(), []
    harvester.set_classes(MARINE_CLASSES)
    config = TrackerConfig(0.5, settings.track_min_hits, settings.track_max_age)
    for index, (seconds, image, instances, animals, context) in enumerate(inputs):
        thumbnail = create_gray_thumbnail(image)
        tracking = harvester.tracker.track_animals(
            animals, image, thumbnail, IMAGE_SIZE, seconds, config
        )
        tracked_animals = [animal for _, animal in tracking.animals]
        estimate_poses(tracked_animals, context)  # caches the grasps, which `targets` also needs
        obstacles = Obstacles(instances, np.full((72, 96), -10, np.float32))
        times = [time.thread_time()]
        estimate_poses(tracked_animals, context)
        times.append(time.thread_time())
        result = harvester.update(tracking, obstacles, context, settings, seconds, {1, 2, 3})
        times.append(time.thread_time())
        graspable = result.graspable
        durations.append(1000 * np.diff([*times, time.thread_time()]))
        if index == 0:
            fill_map(harvester, entry_count)
        if has_lock and index == 5:
            harvester.select_animal(graspable[0].id)
    assert bool(result.selected) == has_lock
    return np.array(durations[10:])


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=150)
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    inputs = create_inputs(args.frames)
    print(describe_hardware())
    for entry_count, has_lock in ((0, False), (10_000, False), (10_000, True)):
        runs = [measure_durations(inputs, entry_count, has_lock) for _ in range(args.repeats)]
        # Each frame's fastest repeat excludes the interference of other processes.
        poses, harvester, grasps = np.min(runs, axis=0).mean(axis=0).round(3).tolist()
        print_result(
            f"{entry_count} more entries, {'a' if has_lock else 'no'} lock, mean ms",
            {"map_and_lock": round(harvester - poses, 3), "graspable": grasps},
        )


if __name__ == "__main__":
    main()
