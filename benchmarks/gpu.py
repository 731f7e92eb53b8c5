"""TensorRT on this GPU, in each precision: agreement with FP32 on the CPU, and time at 640x480."""

from argparse import ArgumentParser
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from time import perf_counter

import cv2
import numpy as np

from benchmarks.common import print_result
from marine_seg_ros.inference.model_file import format_size
from marine_seg_ros.perception.decoding import Frame
from marine_seg_ros.pipeline import Pipeline
from marine_seg_ros.settings import Settings
from marine_seg_ros.sources.images import open_image_source
from marine_seg_ros.utils.memory import keep_large_buffers
from marine_seg_ros.utils.timing import compute_percentiles

ROUND_COUNT = 20
FRAME_SIZE = (640, 480)


def measure_agreement(pipeline: Pipeline, frames: list[Frame]) -> dict[str, float]:
    """Return percentages of equal mask pixels. Most are seabed, so animals are also given alone."""
    size = format_size(pipeline.input_size)
    reference = Pipeline(
        replace(pipeline.settings, backend="cpu", precision="fp32", input_size=size)
    )
    masks, expected_masks = (
        np.stack([segmenter(frame).mask for frame in frames])
        for segmenter in (pipeline.segmenter, reference.segmenter)
    )
    is_equal = masks == expected_masks
    fractions = {
        "all": is_equal.mean(),
        "worst frame": is_equal.mean((1, 2)).min(),
        "animals": is_equal[(masks > 0) | (expected_masks > 0)].mean(),
    }
    return {name: round(100 * float(fraction), 3) for name, fraction in fractions.items()}


def measure_durations(
    pipeline: Pipeline, frames: list[Frame]
) -> dict[str, dict[str, float] | None]:
    """Return percentiles in milliseconds, of each stage and from a frame to its targets."""
    durations = []
    for frame in ROUND_COUNT * frames:
        start = perf_counter()
        stage_durations = pipeline.process(frame).stage_durations_ms
        durations.append(stage_durations | {"total": 1000 * (perf_counter() - start)})
    return {
        stage: compute_percentiles([frame_durations[stage] for frame_durations in durations])
        for stage in ("prepare", "network", "animals", "total")
    }


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="a directory of well-exposed frames")
    parser.add_argument("--model", default=Settings.model)
    parser.add_argument("--input-size", default=Settings.input_size, metavar="WxH")
    parser.add_argument("--precisions", nargs="+", default=["fp16", "fp32", "int8"])
    args = parser.parse_args()
    keep_large_buffers()
    frames = [
        Frame.of(cv2.resize(source_frame.decode(None).pixels, FRAME_SIZE))
        for source_frame in open_image_source(args.images).iter_frames()
    ]
    settings = Settings(model=args.model, backend="tensorrt", input_size=args.input_size)
    for precision in args.precisions:
        start = perf_counter()
        with closing(Pipeline(replace(settings, precision=precision))) as pipeline:
            results = {
                "ready_s": round(perf_counter() - start, 1),
                "agreement_percent": measure_agreement(pipeline, frames),
                "milliseconds": measure_durations(pipeline, frames),
            }
            print_result(str(pipeline.runner), results)


if __name__ == "__main__":
    main()
