"""Time and memory of the library, the commands and the trainer, on small and large inputs."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import av
import cv2
import numpy as np
import psutil

from benchmarks.common import (
    create_data_parser,
    describe_hardware,
    iter_labelled_frames,
    print_result,
)
from benchmarks.moved_frames import create_typical_views
from benchmarks.synthetic_maps import make_crowd_maps
from marine_seg_ros import topics
from marine_seg_ros.class_names import MARINE_CLASSES
from marine_seg_ros.datasets.formats.labelme import write_labelme_file
from marine_seg_ros.datasets.ground_truth import Region
from marine_seg_ros.perception.decoding import Frame
from marine_seg_ros.perception.resizing import Size, resize_labels
from marine_seg_ros.pipeline import Pipeline
from marine_seg_ros.rosbag.typestore import BAG_MESSAGES
from marine_seg_ros.rosbag.writer import create_bag
from marine_seg_ros.utils.files import write_image
from marine_seg_ros.utils.memory import keep_large_buffers

QVGA, VGA, FULL_HD, UHD = (320, 240), (640, 480), (1920, 1080), (3840, 2160)
FRAME_RATE = 30
BAG_CASES = ((QVGA, 300), (FULL_HD, 300), (FULL_HD, 1500), (UHD, 100))  # size, frame count
H264_CASES = ((VGA, 300), (FULL_HD, 900), (UHD, 90))
MAX_PREDICT_FRAMES = 300
PARTS = ("library", "commands", "h264", "training")


def run_command(*arguments: object) -> dict[str, float]:
    """Run `marine-seg`, and return its duration and peak memory."""
    start, peak_bytes = time.monotonic(), 0
    command = [sys.executable, "-m", "marine_seg_ros.cli", *map(str, arguments)]
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak_bytes = max(peak_bytes, process.memory_info().rss)
            time.sleep(0.01)
    if process.returncode:
        sys.exit(f"{command} exited with status {process.returncode}")
    return {"seconds": round(time.monotonic() - start, 2), "memory_mb": round(peak_bytes / 1e6)}


def create_crowded_pipeline() -> Pipeline:
    """Return a pipeline that runs the network, and then replaces its output by 204 animals.

    No real frame has as many, and how many a model finds in a collage depends on its weights.
    """
    pipeline = Pipeline()
    output_shape = pipeline.runner(np.zeros((*pipeline.input_size[::-1], 3), np.uint8)).shape
    crowd_maps = make_crowd_maps((output_shape[1], output_shape[2]))

    def run_network(image: np.ndarray) -> np.ndarray:
        pipeline.runner(image)
        return crowd_maps

    pipeline.segmenter.network = run_network
    return pipeline


def time_frame(pipeline: Pipeline, frame: Frame, seconds: float | None) -> dict[str, float]:
    """Return the target count, and the milliseconds in total (with the mask) and by stage."""
    start = time.perf_counter()
    result = pipeline.process(frame, seconds)
    assert result.segmentation and result.segmentation.mask.size
    total_ms = 1000 * (time.perf_counter() - start)
    return {"targets": len(result.targets), "total": total_ms, **result.stage_durations_ms}


def time_library(views: list[np.ndarray]) -> None:
    default_pipeline = Pipeline()
    scenes = {
        "empty": (default_pipeline, np.full_like(views[0], cv2.mean(views[0])[:3])),
        "ordinary": (default_pipeline, views[0]),
        "crowded": (create_crowded_pipeline(), views[0]),
    }
    for size, tracking in ((VGA, False), (QVGA, True), (VGA, True), (FULL_HD, True), (UHD, True)):
        for name, (pipeline, image) in scenes.items():
            resized = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
            # Identical frames would be reported as a frozen camera.
            frames = Frame.of(resized), Frame.of(cv2.convertScaleAbs(resized, beta=1))
            pipeline.process(frames[1])  # a frame with no time resets the tracker
            rows = [
                time_frame(pipeline, frames[index % 2], index / FRAME_RATE if tracking else None)
                for index in range(80)
            ]
            medians = {key: round(median(row[key] for row in rows), 2) for key in rows[-1]}
            print_result(f"library {size[0]}x{size[1]} {name}, tracking {tracking}, ms", medians)


def write_jpeg_bag(path: Path, views: list[np.ndarray], size: Size, frame_count: int) -> None:
    quality = [cv2.IMWRITE_JPEG_QUALITY, 85]
    jpegs = [cv2.imencode(".jpg", cv2.resize(view, size), quality)[1] for view in views]
    with create_bag(path) as bag:
        for index, jpeg in enumerate(islice(cycle(jpegs), frame_count), 1):
            stamp = index * 10**9 // FRAME_RATE
            message = BAG_MESSAGES.make_jpeg(BAG_MESSAGES.make_header(stamp, "camera"), jpeg)
            bag.write({topics.COMPRESSED_IMAGE: message}, stamp)


def write_h264_video(path: Path, views: list[np.ndarray], size: Size, frame_count: int) -> None:
    """Encode at a camera's usual bit rate, 8 Mbit/s at 1080p: decoding time depends on it."""
    frames = [
        av.VideoFrame.from_ndarray(np.asarray(cv2.resize(view, size), np.uint8), "bgr24")
        for view in views
    ]
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", FRAME_RATE, options={"preset": "superfast"})
        encoder = stream.codec_context
        encoder.width, encoder.height = size
        encoder.bit_rate = 4 * size[0] * size[1]
        for index, frame in enumerate(islice(cycle(frames), frame_count)):
            frame.pts = index
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


def time_source(source: Path, frame_count: int) -> None:
    """Time `replay`, and `predict` on a short source. `times_real_time` includes start-up."""
    output_directory = source.with_name(f"replay-{source.name}")
    result = run_command("replay", source, "--out", output_directory)
    metrics = json.loads((output_directory / "metrics.json").read_bytes())
    result["times_real_time"] = round(frame_count / FRAME_RATE / result["seconds"], 1)
    result["frames_per_second_once_started"] = round(metrics["frames_per_second"])
    result["report_mb"] = round((output_directory / "report.html").stat().st_size / 1e6, 2)
    print_result(f"replay {source.name}", result)
    if frame_count <= MAX_PREDICT_FRAMES:
        result = run_command("predict", source, "--out", source.with_name(f"masks-{source.name}"))
        print_result(f"predict {source.name}", result)


def time_commands(views: list[np.ndarray], temporary_directory: Path) -> None:
    image_path = temporary_directory / "image.jpg"
    write_image(image_path, cv2.resize(views[0], VGA))
    runs = [
        run_command("predict", image_path, "--out", temporary_directory / f"image-{index}")
        for index in range(5)
    ]
    print_result("predict one image, median of 5", sorted(runs, key=lambda r: r["seconds"])[2])
    for size, frame_count in BAG_CASES:
        path = temporary_directory / f"jpeg-{size[0]}x{size[1]}-{frame_count}"
        write_jpeg_bag(path, views, size, frame_count)
        time_source(path, frame_count)


def time_h264(views: list[np.ndarray], temporary_directory: Path) -> None:
    for size, frame_count in H264_CASES:
        path = temporary_directory / f"h264-{size[0]}x{size[1]}-{frame_count}.mp4"
        write_h264_video(path, views, size, frame_count)
        time_source(path, frame_count)


def create_uhd_dataset(data: Path, root: Path, image_count: int) -> Path:
    """Write a LabelMe dataset of hard links to a few enlarged training frames."""
    originals = []
    for index, (frame, ground_truth) in enumerate(iter_labelled_frames(data, "train", 300)):
        image_path = root.with_name(f"{root.name}-originals") / f"{index}.jpg"
        write_image(image_path, cv2.resize(frame.pixels, UHD))
        regions = (
            Region(
                MARINE_CLASSES[animal.class_id],
                resize_labels((ground_truth.instances == instance_id).view(np.uint8), UHD),
            )
            for instance_id, animal in enumerate(ground_truth.animals, 1)
        )
        write_labelme_file(image_path, UHD, regions, "")
        originals.append(image_path)
    root.mkdir()
    for index, image_path in enumerate(islice(cycle(originals), image_count)):
        for suffix in (".jpg", ".json"):
            os.link(image_path.with_suffix(suffix), root / f"{index}{suffix}")
    return root


def time_training(data: Path, temporary_directory: Path, image_counts: list[int]) -> None:
    datasets = {"seabed": data} | {
        f"{count} 4K images": create_uhd_dataset(data, temporary_directory / f"4k-{count}", count)
        for count in image_counts
    }
    for name, root in datasets.items():
        run_directory = temporary_directory / name
        result = run_command("train", root, "--minutes", 0.3, "--epochs", 1, "--out", run_directory)
        record = json.loads((run_directory / "training.json").read_bytes())
        result |= {key: round(record[key], 3) for key in ("samples", "loading_share")}
        print_result(f"train {name}", result)


def main() -> None:
    parser = create_data_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument(
        "--pictures",
        dest="image_counts",
        nargs="*",
        type=int,
        default=[280],
        metavar="COUNT",
        help="the number of images in each 4K training set",
    )
    args = parser.parse_args()
    keep_large_buffers()
    print_result("hardware", describe_hardware())
    views = create_typical_views(list(iter_labelled_frames(args.data, "test")), 24)
    with tempfile.TemporaryDirectory() as temporary_directory:
        if "library" in args.parts:
            time_library(views)
        if "commands" in args.parts:
            time_commands(views, Path(temporary_directory))
        if "h264" in args.parts:
            time_h264(views, Path(temporary_directory))
        if "training" in args.parts:
            time_training(args.data, Path(temporary_directory), args.image_counts)


if __name__ == "__main__":
    main()
