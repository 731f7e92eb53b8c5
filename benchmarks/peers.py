"""Our pipeline and the peers at equal input size: interleaved times, and test accuracy.

Times are from a 640x480 frame to the mask and targets. Accuracy is on DATA, and on the contest/
directory beside it. The peers' exports and accuracy are cached in WEIGHTS/exports.
"""

import contextlib
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from statistics import median
from time import perf_counter, sleep
from typing import Any

import cv2
import numpy as np

from benchmarks import yolo
from benchmarks.accuracy import compute_metrics
from benchmarks.common import (
    LabelledFrame,
    create_data_parser,
    describe_hardware,
    iter_labelled_frames,
    summarize_metrics,
)
from benchmarks.peer_model import EXPORTS, PeerModel
from marine_seg_ros.class_names import MARINE_CLASSES
from marine_seg_ros.commands.bench import parse_frame_size
from marine_seg_ros.commands.shared.settings_arguments import add_settings_arguments, read_settings
from marine_seg_ros.evaluation.target_metrics import MetricsAccumulator
from marine_seg_ros.perception.decoding import Frame
from marine_seg_ros.pipeline import Pipeline
from marine_seg_ros.utils.files import write_json
from marine_seg_ros.utils.memory import keep_large_buffers

FRAME_SIZE = (640, 480)
ROUND_COUNT, FRAMES_PER_ROUND = 24, 20
Runner = Callable[[np.ndarray], object]


def open_splits(data: Path, split: str) -> dict[str, Iterator[LabelledFrame]]:
    """Return the frames of `split` by dataset: "seabed", and "contest" if it is beside `data`."""
    splits = {"seabed": iter_labelled_frames(data, split)}
    if (contest_directory := data.resolve().parent / "contest" / split).exists():
        splits["contest"] = iter_labelled_frames(contest_directory, None)
    return splits


def combine_summaries(metrics_by_dataset: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Return seabed's summary at the top level, and each other dataset's under its name."""
    summaries = {name: summarize_metrics(metrics) for name, metrics in metrics_by_dataset.items()}
    return summaries.pop("seabed") | summaries


def compute_peer_metrics(
    peer: PeerModel, frames: Iterable[LabelledFrame], threshold: float
) -> dict[str, Any]:
    accumulator = MetricsAccumulator(MARINE_CLASSES)
    for frame, ground_truth in frames:
        mask, candidates = peer.predict_candidates(frame)
        targets = [candidate for candidate in candidates if candidate.score >= threshold]
        accumulator.add_frame(ground_truth, mask, targets, candidates)
    return accumulator.compute_metrics()


def score_peer(peer: PeerModel, data: Path) -> dict[str, Any]:
    """Return the test accuracy at the score threshold with the best F1 on the val splits."""
    test_splits = open_splits(data, "test")
    cache_path = peer.cache_directory / f"accuracy-{'-'.join(test_splits)}.json"
    if not cache_path.exists():
        val_frames = chain(*open_splits(data, "val").values())
        threshold = compute_peer_metrics(peer, val_frames, 1)["curve"]["best_threshold"]
        metrics = {
            name: compute_peer_metrics(peer, f, threshold) for name, f in test_splits.items()
        }
        write_json(cache_path, {"threshold": threshold} | combine_summaries(metrics))
    return json.loads(cache_path.read_bytes())


def time_interleaved(runners: dict[str, Runner], images: list[np.ndarray]) -> dict[str, float]:
    """Return median milliseconds. Runners alternate, so that drift in load affects them equally."""
    durations_ms: dict[str, list[float]] = {name: [] for name in runners}
    for round_index in range(ROUND_COUNT):
        indices = range(round_index * FRAMES_PER_ROUND, (round_index + 1) * FRAMES_PER_ROUND)
        for name, run in runners.items():
            sleep(0.05)  # lets the previous runner's threads stop spinning
            run(images[-1])
            for index in indices:
                start = perf_counter()
                run(images[index % len(images)])
                durations_ms[name].append(1000 * (perf_counter() - start))
    return {name: round(median(values), 3) for name, values in durations_ms.items()}


def create_pipeline_runners(pipeline: Pipeline) -> dict[str, Runner]:
    def run_pipeline(image: np.ndarray) -> tuple[object, list[Any]]:
        result = pipeline.process(Frame.of(image))
        return result.segmentation and result.segmentation.mask, result.targets

    return {
        "ours": run_pipeline,
        "ours with grasps": lambda image: [t.animal.grasp for t in run_pipeline(image)[1]],
    }


def main() -> None:
    parser = create_data_parser(__doc__)
    parser.add_argument("weights", type=Path, help="the output directory of benchmarks.train_peers")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument(
        "--peer-input", type=parse_frame_size, metavar="WxH", help="default: our size"
    )
    parser.add_argument("--peers", nargs="+", default=list(yolo.PEERS), choices=yolo.PEERS)
    add_settings_arguments(parser, ("model", "input_size", "precision"))
    parser.set_defaults(backend="cpu")
    args = parser.parse_args()
    keep_large_buffers()
    pipeline = Pipeline(read_settings(args))
    peer_input_size = args.peer_input or pipeline.input_size
    runners = create_pipeline_runners(pipeline)
    test_splits = open_splits(args.data, "test")
    our_row = {"precision_used": pipeline.runner.precision} | combine_summaries(
        {name: compute_metrics(pipeline, frames) for name, frames in test_splits.items()}
    )
    rows, peer_rows = dict.fromkeys(runners, our_row), {}
    with contextlib.redirect_stdout(sys.stderr):
        for name in args.peers:
            budget_path = yolo.get_weights_path(args.weights, name).with_suffix(".json")
            for export in EXPORTS:
                peer = PeerModel(name, export, args.weights, args.data, peer_input_size)
                row: dict[str, Any] = {"trained": peer.is_trained}
                if peer.is_trained:
                    row |= score_peer(peer, args.data)
                if peer.is_trained and budget_path.exists():
                    row["training_runs"] = json.loads(budget_path.read_bytes())
                runners[f"{name} {export}"], peer_rows[f"{name} {export}"] = peer.predict, row
        frames = iter_labelled_frames(args.data, "test")
        times = time_interleaved(runners, [cv2.resize(f.pixels, FRAME_SIZE) for f, _ in frames])
    fastest_peer = min(peer_rows, key=times.__getitem__)
    report = {
        "hardware": describe_hardware(),
        "input_size": pipeline.input_size,
        "peer_input": peer_input_size,
        "results": {n: {"median_ms": times[n], **row} for n, row in (rows | peer_rows).items()},
        "fastest_peer": fastest_peer,
        "speedup_over_fastest_peer": round(times[fastest_peer] / times["ours"], 2),
        "speedup_with_grasps": round(times[fastest_peer] / times["ours with grasps"], 2),
    }
    write_json(args.out, report)
    print(args.out.read_text())
    if not all(row["trained"] for row in peer_rows.values()):
        print("Some peers are untrained, so they decode no masks: run `make train-peers`.")


if __name__ == "__main__":
    main()
