"""A training run, from datasets to the best averaged weights."""

import time
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from torch import distributed, nn
from tqdm import tqdm

from marine_seg_ros.datasets.dataset import Dataset
from marine_seg_ros.errors import UserError
from marine_seg_ros.inference.model_file import ModelInfo
from marine_seg_ros.utils.files import write_bytes, write_json
from marine_seg_train.data.class_selection import find_unlabelled_class_ids, select_classes
from marine_seg_train.data.preparation import prepare_data
from marine_seg_train.data.sample_cache import SampleCache
from marine_seg_train.data.training_dataset import TrainingDataset
from marine_seg_train.devices import (
    create_autocast,
    get_default_worker_count,
    get_rank,
    get_world_size,
    select_device,
)
from marine_seg_train.distillation.teachers import load_teachers
from marine_seg_train.networks.inference_wrapper import create_torch_segmenter
from marine_seg_train.networks.multnet_dino import MulTNetDino
from marine_seg_train.networks.multnet_rt import MulTNetRT, get_structure_options
from marine_seg_train.networks.registry import build_network
from marine_seg_train.networks.weights_file import (
    TrainedModel,
    load_initial_weights,
    load_weights,
    save_weights,
)
from marine_seg_train.recipe import Recipe
from marine_seg_train.training.finalization import calibrate_and_export
from marine_seg_train.training.objective import Objective
from marine_seg_train.training.pruning import prune_network
from marine_seg_train.training.run_directory import (
    WEIGHTS_FILE,
    RunDirectory,
    RunRecord,
    hash_images,
)
from marine_seg_train.training.trainer import Trainer
from marine_seg_train.validation.calibration import inherit_calibration
from marine_seg_train.validation.metrics import compute_validation_metrics
from marine_seg_train.validation.plots import draw_curves, draw_samples

CHECKPOINT_INTERVAL_S = 30


def train_model(
    datasets: Sequence[Dataset],
    recipe: Recipe,
    output_directory: Path,
    worker_count: int | None = None,
) -> bool:
    """Train into `output_directory`, or resume the same run there.

    Returns False, and writes no model file, if the result is worse than the starting weights.
    """
    if recipe.data_weights and len(recipe.data_weights) != len(datasets):
        raise UserError(
            f"data_weights has {len(recipe.data_weights)} values; expected one for each of the "
            f"{len(datasets)} datasets"
        )
    if recipe.cuda_graph and (recipe.distil or get_world_size() > 1):
        raise UserError("cuda_graph can't record distil or several processes; set it to false")
    device, directory = select_device(), RunDirectory(output_directory)
    if worker_count is None:
        worker_count = get_default_worker_count(device)
    uses_initial = not directory.has_checkpoint or recipe.retain or recipe.require_improvement
    initial = load_weights(recipe.init) if recipe.init and uses_initial else None
    retained_classes = initial.info.classes if initial and recipe.keep_classes else ()
    classes = select_classes(datasets, recipe.classes, retained_classes)
    if directory.has_checkpoint:
        classes = directory.read_record().classes
    record = RunRecord(recipe, classes, hash_images(datasets))
    directory.require_writable(record)
    checkpoint = directory.load_checkpoint() if directory.has_checkpoint else None
    unlabelled_ids = find_unlabelled_class_ids(datasets, classes)
    network, options = _create_network(recipe, classes, initial, checkpoint, bool(unlabelled_ids))
    teachers = load_teachers(recipe, classes, initial, device)
    objective = Objective(recipe, teachers.online, unlabelled_ids)
    with directory.lock(record) as temporary_directory:
        data = prepare_data(
            [d.remap_classes(classes) for d in datasets], recipe, temporary_directory
        )
        if get_rank() == 0:
            print(data.summary, flush=True)
            write_bytes(output_directory / "data.txt", data.summary.encode())
            roots = [str(dataset.root.resolve()) for dataset in datasets]
            write_json(output_directory / "images.json", {**data.image_hashes, "datasets": roots})
        dataset = TrainingDataset(
            data.train, recipe, data.train_sizes, teachers.store_targets(data.train)
        )
        if recipe.prune and isinstance(network, MulTNetRT) and not checkpoint:
            prune_network(network, dataset, recipe.prune)
        trainer = Trainer(network, dataset, objective, device)
        if checkpoint:
            trainer.restore_state(checkpoint)
            print(f"resuming at {trainer.progress:.0%}", flush=True)
        if get_rank() == 0:
            calibration = inherit_calibration(
                initial.info if initial else None, classes, recipe.input_size
            )
            info = ModelInfo(recipe.network, classes, recipe.input_size, calibration)
            averaged = TrainedModel(trainer.averaged.module, options, info)
            _run_rank_zero_loop(trainer, averaged, data.val, directory, worker_count)
        else:
            for _ in trainer.iter_steps(worker_count):
                pass
        if get_world_size() > 1:
            distributed.destroy_process_group()
        return get_rank() > 0 or calibrate_and_export(trainer, initial, data.val, output_directory)


def compute_checkpoint_score(row: dict[str, float]) -> float:
    """Val scores vary by tenths of a point, so an early checkpoint must lead by more than that."""
    return row["miou"] + 100 * row["target_f1"] + row["progress"]


def _create_network(
    recipe: Recipe,
    classes: tuple[str, ...],
    initial: TrainedModel | None,
    checkpoint: dict[str, Any] | None,
    has_unlabelled_classes: bool,
) -> tuple[nn.Module, dict[str, Any]]:
    """Return the network with its starting weights, and the options that it was built with."""
    options, state = dict(recipe.options), {}
    if checkpoint:
        state = checkpoint["network"]
        options.pop("pretrained", None)
    elif initial:
        state = initial.network.state_dict()
    if recipe.network in ("multnet-rt", "multnet-dino"):
        options = get_structure_options(state) | options
    if recipe.network == "multnet-rt" and has_unlabelled_classes and initial and not checkpoint:
        # With one heatmap for all classes, unlabelled animals would be trained to have no centre.
        options.setdefault("class_centres", True)
    torch.manual_seed(recipe.seed)
    network = build_network(recipe.network, len(classes), options)
    multiple = getattr(network, "size_multiple", 1)
    sides = (*recipe.input_size, *sum(recipe.other_input_sizes, ()), recipe.crop or 0)
    if any(side % multiple for side in sides):
        raise UserError(f"{recipe.network} needs input sizes and crop in multiples of {multiple}")
    if (recipe.distil or recipe.teacher or recipe.prune) and not isinstance(network, MulTNetRT):
        raise UserError("only multnet-rt takes distil, teacher and prune; remove them")
    if checkpoint:
        network.load_state_dict(state)  # before the optimizer is created: pruning changes shapes
    elif initial:
        load_initial_weights(network, classes, initial)
    elif isinstance(network, MulTNetDino):
        raise UserError(f"{recipe.network} builds on a trained multnet-rt; name one with --init")
    return network, options


def _run_rank_zero_loop(
    trainer: Trainer,
    averaged: TrainedModel,
    val: SampleCache,
    directory: RunDirectory,
    worker_count: int,
) -> None:
    """Train, validate and save. No other process validates or writes files."""
    validation_count = min(trainer.recipe.validations, trainer.recipe.epochs)
    last_save_time, losses = time.monotonic(), []
    bar_format = "{l_bar}{bar}| {remaining} left"
    with tqdm(desc="training", total=1000, bar_format=bar_format, disable=None) as bar:
        for loss in trainer.iter_steps(worker_count):
            losses.append(loss)
            bar.update(round(1000 * trainer.progress) - bar.n)
            validated = trainer.history[-1]["progress"] if trainer.history else 0.0
            is_due = int(trainer.progress * validation_count) > int(validated * validation_count)
            if is_due:
                _validate_checkpoint(trainer, averaged, val, fmean(losses), directory.path)
                losses = []
            if is_due or time.monotonic() - last_save_time > CHECKPOINT_INTERVAL_S:
                directory.save_checkpoint(trainer.get_state())
                last_save_time = time.monotonic()


def _validate_checkpoint(
    trainer: Trainer, averaged: TrainedModel, val: SampleCache, loss: float, output_directory: Path
) -> None:
    info = averaged.info
    segmenter = create_torch_segmenter(averaged.network, info.input_size, info.calibration)
    with create_autocast(trainer.device):
        metrics = compute_validation_metrics(
            segmenter, val, info.classes, trainer.objective.unlabelled_class_ids
        )
    row = {
        "progress": trainer.progress,
        "epoch": trainer.sample_count / len(trainer.dataset.cache),
        "minutes": trainer.seconds / 60,
        "loss": loss,
        "miou": metrics.get("miou") or 0.0,
        "target_f1": metrics["curve"]["best_f1"],
    }
    trainer.history.append(row)
    if row is max(trainer.history, key=compute_checkpoint_score):
        save_weights(output_directory / WEIGHTS_FILE, averaged)
    tqdm.write("  ".join(f"{name} {value:.3f}" for name, value in row.items()))
    draw_curves(output_directory / "curves.png", trainer.history)
    draw_samples(output_directory / "samples.jpg", segmenter, val)
