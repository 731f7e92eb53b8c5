"""Trains the peers on the train splits of DATA, validating on the first dataset's val split.

Each peer starts from its last run in WEIGHTS, or else from its pretrained .pt there, if any.
WEIGHTS/NAME-trained.pt and the budget in NAME-trained.json are updated after every epoch.
"""

import json
import os
from argparse import ArgumentParser
from pathlib import Path
from time import monotonic
from typing import Any

from benchmarks import yolo
from benchmarks.peer_dataset import convert_datasets
from marine_seg_ros.utils.files import write_atomically, write_json

# Ultralytics scales the short side to `imgsz` for the semantic task, and the long side otherwise.
TRAINING_IMAGE_SIZES = {"semantic": 320, "segment": 416}
FINAL_VALIDATION_SECONDS = 20


class BudgetedRun:
    """Ultralytics callbacks that stop training at a deadline and save the weights and budget."""

    def __init__(
        self, weights_path: Path, roots: list[Path], start_time: float, deadline: float
    ) -> None:
        self.weights_path, self.roots = weights_path, roots
        self.start_time, self.deadline = start_time, deadline
        self.budget_path = weights_path.with_suffix(".json")
        is_resumed = weights_path.exists() and self.budget_path.exists()
        self.earlier_runs = json.loads(self.budget_path.read_bytes()) if is_resumed else []
        self.batch_count = 0

    def start_training(self, trainer: Any) -> None:
        import torch

        # The clock of Ultralytics starts here, after the conversion and the dataset scan.
        trainer.args.time = max(self.deadline - monotonic() - FINAL_VALIDATION_SECONDS, 1) / 3600
        if trainer.device.type == "cpu":  # as in our own trainer
            torch.set_flush_denormal(True)
            trainer.model.to(memory_format=torch.channels_last)

    def count_batch(self, trainer: Any) -> None:
        self.batch_count += 1

    def save_checkpoint(self, trainer: Any) -> None:
        import torch
        from ultralytics.utils.torch_utils import get_cpu_info, strip_optimizer

        best_path = trainer.best if trainer.best.exists() else trainer.last
        with write_atomically(self.weights_path) as temporary_path:
            strip_optimizer(best_path, str(temporary_path))
        is_gpu = trainer.device.type == "cuda"
        run = {
            "minutes": round((monotonic() - self.start_time) / 60, 1),
            "samples": self.batch_count * trainer.batch_size,
            "image_size": trainer.args.imgsz,
            "device": torch.cuda.get_device_name(trainer.device) if is_gpu else get_cpu_info(),
            "workers": trainer.args.workers,
            "datasets": [root.resolve().name for root in self.roots],
            "training_images": len(trainer.train_loader.dataset),
        }
        write_json(self.budget_path, [*self.earlier_runs, run])


def train_peer(name: str, data_yaml: Path, run: BudgetedRun, worker_count: int) -> None:
    import torch

    directory = run.weights_path.parent.resolve()
    initial_paths = (path for path in (run.weights_path, directory / f"{name}.pt") if path.exists())
    peer = yolo.load_model(next(initial_paths, f"{name}.yaml"), yolo.PEERS[name])
    peer.add_callback("on_train_start", run.start_training)
    peer.add_callback("on_train_batch_start", run.count_batch)
    peer.add_callback("on_model_save", run.save_checkpoint)
    if torch.cuda.is_available():
        batch_size, has_bf16 = 32, torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        batch_size, has_bf16 = 8, torch.cpu._is_avx512_bf16_supported()
    peer.train(
        data=str(data_yaml),
        project=str(directory),
        name=name,
        imgsz=TRAINING_IMAGE_SIZES[yolo.PEERS[name]],
        time=1,  # replaced in BudgetedRun.start_training
        workers=worker_count,
        amp="bf16" if has_bf16 else False,  # FP16 would download a model for its AMP check
        # A short run needs an optimizer step for every batch, and a brief warm-up.
        batch=batch_size,
        nbs=batch_size,
        optimizer="AdamW",
        lr0=0.002,
        warmup_epochs=0.5,
        warmup_bias_lr=0.0,
        close_mosaic=2,
        deterministic=False,
        plots=False,
        seed=0,
    )


def main() -> None:
    start_time = monotonic()
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+", help="dataset directories")
    parser.add_argument("weights", type=Path, help="output directory")
    parser.add_argument(
        "--minutes",
        type=float,
        nargs="+",
        default=[459],
        help="wall-clock budget, conversion included: one value per peer, or one that each gets",
    )
    parser.add_argument("--peers", nargs="+", default=list(yolo.PEERS), choices=yolo.PEERS)
    parser.add_argument(
        "--workers",
        type=int,
        default=min(8, len(os.sched_getaffinity(0))),
        help="processes that convert and load data",
    )
    args = parser.parse_args()
    budgets = args.minutes * len(args.peers) if len(args.minutes) == 1 else args.minutes
    if len(budgets) != len(args.peers):
        parser.error(f"--minutes has {len(budgets)} values; expected 1 or {len(args.peers)}")
    data_yaml = convert_datasets(args.data, args.weights, max(args.workers, 1))
    for name, minutes in zip(args.peers, budgets, strict=True):
        weights_path = yolo.get_weights_path(args.weights, name)
        run = BudgetedRun(weights_path, args.data, start_time, start_time + 60 * minutes)
        train_peer(name, data_yaml, run, args.workers)
        start_time = monotonic()


if __name__ == "__main__":
    main()
