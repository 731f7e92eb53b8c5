"""The end of a run: calibration, comparison with the starting weights, and export."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import torch

from marine_seg_ros.evaluation.pixel_metrics import Metrics
from marine_seg_ros.inference.model_file import InputVariant
from marine_seg_ros.perception.resizing import Size
from marine_seg_ros.perception.segmentation.score_calibration import ScoreCalibration
from marine_seg_ros.perception.segmentation.segmenter import Segmenter
from marine_seg_ros.utils.files import write_json
from marine_seg_train.data.sample_cache import SampleCache
from marine_seg_train.devices import create_autocast
from marine_seg_train.export.onnx_export import compile_network, export_onnx
from marine_seg_train.networks.inference_wrapper import create_torch_segmenter
from marine_seg_train.networks.weights_file import (
    MODEL_FILE,
    TrainedModel,
    load_weights,
    save_weights,
)
from marine_seg_train.recipe import Recipe
from marine_seg_train.training.run_directory import REPORT_FILE, WEIGHTS_FILE
from marine_seg_train.training.trainer import Trainer
from marine_seg_train.validation.calibration import (
    fit_calibration,
    fit_class_weights,
    inherit_calibration,
)
from marine_seg_train.validation.metrics import compute_validation_metrics

MIN_ANIMALS_TO_RECALIBRATE = 500  # in val; with fewer, the starting calibration is the safer one
MIN_IMAGES_TO_COMPILE = 100  # with fewer, exporting takes longer than it saves
MAX_F1_DROP, MAX_MIOU_DROP = 0.01, 1.0  # smaller differences are noise

logger = logging.getLogger(__name__)


def calibrate_and_export(
    trainer: Trainer, initial: TrainedModel | None, val: SampleCache, output_directory: Path
) -> bool:
    """Return whether the model file was written. The weights are kept either way."""
    recipe, best = trainer.recipe, load_weights(output_directory / WEIGHTS_FILE)
    classes, unlabelled_ids = best.info.classes, trainer.objective.unlabelled_class_ids
    keeps_calibration = initial is not None and (
        bool(unlabelled_ids)  # their animals would count as false targets
        or val.count_animals().total() < MIN_ANIMALS_TO_RECALIBRATE
    )

    get_segmenter = cache(partial(_create_segmenter, best, trainer.device, len(val)))

    def score_model(segmenter: Segmenter, calibration: ScoreCalibration) -> Metrics:
        segmenter = replace(segmenter, calibration=calibration)
        return compute_validation_metrics(segmenter, val, classes, unlabelled_ids)

    with create_autocast(trainer.device):
        first, *others = (
            _calibrate_size(get_segmenter, size, classes, initial, val, keeps_calibration)
            for size in _select_input_sizes(recipe, initial)
        )
        best = replace(
            best, info=replace(best.info, calibration=first.calibration, other_sizes=tuple(others))
        )
        save_weights(output_directory / WEIGHTS_FILE, best)
        scores = {"val": score_model(get_segmenter(recipe.input_size), first.calibration)}
        if initial and recipe.require_improvement and initial.has_same_class_ids(classes):
            calibration = inherit_calibration(initial.info, classes, recipe.input_size)
            segmenter = _create_segmenter(initial, trainer.device, len(val), recipe.input_size)
            scores["initial_val"] = score_model(segmenter, calibration)
    best.network.cpu()
    budget = {
        "samples": trainer.sample_count,
        "minutes": trainer.seconds / 60,
        "loading_share": trainer.loading_seconds / trainer.seconds,
    }
    write_json(output_directory / REPORT_FILE, {**budget, "history": trainer.history, **scores})
    if "initial_val" in scores:
        print(f"before: {_format_scores(scores['initial_val'])}")
    print(f"after:  {_format_scores(scores['val'])}", flush=True)
    model_path = output_directory / MODEL_FILE
    if "initial_val" in scores and is_worse(scores["val"], scores["initial_val"]):
        logger.error(
            "the result is worse on val than %s, so %s was not written. Check the labels in "
            "samples.jpg, add images or lower --learning-rate. To use these weights regardless, "
            "run `marine-seg export %s --out FILE`.",
            recipe.init, model_path, output_directory,
        )  # fmt: skip
        return False
    agreement = export_onnx(best, model_path, val[0].pixels)
    print(f"{model_path}: agrees with PyTorch on {agreement:.2%} of cells")
    return True


def is_worse(after: Metrics, before: Metrics) -> bool:
    return any(
        (after.get(name) or 0) < (before.get(name) or 0) - max_drop
        for name, max_drop in (("target_f1", MAX_F1_DROP), ("miou", MAX_MIOU_DROP))
    )


def _select_input_sizes(recipe: Recipe, initial: TrainedModel | None) -> list[Size]:
    """Return the default size first. A fine-tuned model keeps the sizes of the starting one."""
    if initial and not recipe.other_input_sizes:
        info = initial.info
        if (info.network, info.input_size) == (recipe.network, recipe.input_size):
            return [variant.input_size for variant in info.variants]
    return [recipe.input_size, *recipe.other_input_sizes]


def _calibrate_size(
    get_segmenter: Callable[[Size], Segmenter],
    size: Size,
    classes: tuple[str, ...],
    initial: TrainedModel | None,
    val: SampleCache,
    keeps_calibration: bool,
) -> InputVariant:
    calibration = inherit_calibration(initial.info if initial else None, classes, size)
    if not (initial and keeps_calibration):
        segmenter = replace(get_segmenter(size), calibration=calibration)
        calibration = fit_calibration(segmenter, val, len(classes))
    elif new_ids := [i for i, name in enumerate(classes) if name not in initial.info.classes]:
        segmenter = replace(get_segmenter(size), calibration=calibration)
        calibration = fit_class_weights(segmenter, val, new_ids)
    return InputVariant(size, calibration)


def _create_segmenter(
    trained: TrainedModel, device: torch.device, image_count: int, size: Size
) -> Segmenter:
    """Return the faster of PyTorch and the CPU runtime, for a pass over `image_count` images."""
    if device.type == "cuda" or image_count < MIN_IMAGES_TO_COMPILE:
        return create_torch_segmenter(trained.network.to(device), size, trained.info.calibration)
    with torch.autocast("cpu", enabled=False):
        return Segmenter(compile_network(trained, size), size, trained.info.calibration)


def _format_scores(metrics: Metrics) -> str:
    by_class = ", ".join(f"{name} {f1:.3f}" for name, f1 in metrics["f1"].items() if f1 is not None)
    miou = "" if metrics.get("miou") is None else f"mIoU {metrics['miou']:.1f}, "
    return f"val {miou}target F1 {metrics['target_f1'] or 0:.3f} ({by_class})"
