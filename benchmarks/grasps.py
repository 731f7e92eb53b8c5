"""How often a grasp's open jaws touch another labelled animal, and how many are left graspable."""

import math
from collections import Counter

import cv2
import numpy as np

from benchmarks.common import create_data_parser, iter_labelled_frames, print_result
from marine_seg_ros import topics
from marine_seg_ros.datasets.ground_truth import GroundTruth
from marine_seg_ros.perception.resizing import resize_labels
from marine_seg_ros.perception.segmentation.animal import Animal
from marine_seg_ros.perception.segmentation.grasp import Grasp
from marine_seg_ros.pipeline import Pipeline
from marine_seg_ros.rosbag.typestore import BAG_MESSAGES
from marine_seg_ros.settings import Settings
from marine_seg_ros.sources.synthetic import make_altitude_message, make_camera_info

ALTITUDE_M = 1.0


def is_touching_neighbour(
    animal: Animal, grasp: Grasp, jaw_size: tuple[float, float], ground_truth: GroundTruth
) -> bool:
    """Whether the swept rectangle, `jaw_size` in pixels, holds a pixel of another labelled animal.

    The grasped animal is the labelled one that covers most of the detection's mask.
    """
    columns, rows = animal.mask.points.T
    labels = resize_labels(ground_truth.instances, animal.mask.working_size)[rows, columns]
    own_label = np.bincount(labels[labels > 0], minlength=1).argmax()
    corners = cv2.boxPoints((grasp.point, jaw_size, math.degrees(grasp.angle)))
    swept = np.zeros(ground_truth.instances.shape, np.uint8)
    cv2.fillConvexPoly(swept, np.rint(corners).astype(np.int32), (1,))
    return bool(set(np.unique(ground_truth.instances[swept > 0])) - {0, own_label})


def main() -> None:
    parser = create_data_parser(__doc__)
    parser.add_argument("--split", default="crowded")
    parser.add_argument("--model", default=Settings.model)
    parser.add_argument("--image-width", type=float, default=1.0, help="metres of seabed")
    args = parser.parse_args()
    settings = Settings(model=args.model, camera_pitch=90, tracking=False)
    pipeline = Pipeline(settings)
    counts: dict[str, Counter[str]] = {name: Counter() for name in pipeline.classes[1:]}
    for index, (frame, ground_truth) in enumerate(iter_labelled_frames(args.data, args.split), 1):
        (width, height), header = frame.size, BAG_MESSAGES.make_header(index * 10**9, "")
        scale = width / args.image_width  # pixels per metre
        focal_length = scale * ALTITUDE_M
        intrinsics = np.array(
            [[focal_length, 0, width / 2], [0, focal_length, height / 2], [0, 0, 1]]
        )
        info = make_camera_info(header, frame.size, intrinsics)
        pipeline.sensors.add_message(topics.CAMERA_INFO, info, index)
        pipeline.sensors.add_message(
            topics.ALTITUDE, make_altitude_message(header, ALTITUDE_M), index
        )
        result = pipeline.process(frame, index)
        grasps = (
            {item.id: item.grasp for item in result.harvest.graspable} if result.harvest else {}
        )
        jaw_size = scale * settings.max_jaw_opening, scale * settings.jaw_width
        for labelled_animal in ground_truth.animals:
            counts[pipeline.classes[labelled_animal.class_id]]["labelled"] += 1
        for target in result.targets:
            animal, count = target.animal, counts[pipeline.classes[target.animal.class_id]]
            count["targets"] += 1
            count["targets_touching"] += is_touching_neighbour(
                animal, animal.grasp, jaw_size, ground_truth
            )
            if grasp := grasps.get(target.id):
                count["graspable"] += 1
                count["graspable_touching"] += is_touching_neighbour(
                    animal, grasp, jaw_size, ground_truth
                )
    total = sum(counts.values(), Counter[str]())
    for name, count in (counts | {"all": total}).items():
        print_result(name, count)
    print_result("touching fraction", round(total["graspable_touching"] / total["graspable"], 4))


if __name__ == "__main__":
    main()
