"""`marine-seg export`."""

import logging
import math
import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

from marine_seg_ros.commands.shared.settings_arguments import parse_positive_int
from marine_seg_ros.datasets.dataset import open_dataset
from marine_seg_ros.errors import UserError
from marine_seg_ros.inference.model_file import (
    PACKED_SUFFIX,
    Model,
    get_int8_path,
    is_packed,
    load_model,
)
from marine_seg_ros.perception.resizing import resize_image
from marine_seg_ros.synthetic.dive import Dive
from marine_seg_ros.utils.files import require_empty_output_path, write_atomically
from marine_seg_train.data.preparation import fill_cache
from marine_seg_train.data.sample_cache import SampleCache
from marine_seg_train.data.splits import select_train_and_val
from marine_seg_train.export.accuracy_check import AccuracyLossError, check_accuracy, score_model
from marine_seg_train.export.int8_quantization import quantize_model
from marine_seg_train.export.onnx_export import export_onnx
from marine_seg_train.export.weight_packing import pack_model
from marine_seg_train.networks.weights_file import load_weights, resolve_model_path

CALIBRATION_IMAGE_COUNT = 100
logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument(
        "weights", nargs="?", help="a run directory, its weights or model, or a shipped name"
    )
    source.add_argument("--model", help="the same")
    parser.add_argument(
        "--out", type=Path, help="a new file; for --int8 and --pack, beside the model by default"
    )
    form = parser.add_mutually_exclusive_group()
    for flag, help_text in (
        ("--int8", "quantize to INT8; calibrate and validate on these labelled datasets"),
        ("--pack", "compress to an .onnx.gz file; validate on these labelled datasets"),
    ):
        form.add_argument(flag, type=Path, nargs="+", metavar="DATA", help=help_text)
    parser.add_argument(
        "--val-images",
        type=parse_positive_int,
        default=300,
        metavar="N",
        help="the most validation images that --int8 and --pack use; default: 300",
    )


def run(args: Namespace) -> None:
    name = args.weights or args.model
    if args.out and is_packed(args.out) != bool(args.pack):
        raise UserError("--out must end in .onnx.gz with --pack DATA, and in .onnx without")
    if args.int8 or args.pack:
        _export_lossy_form(load_model(resolve_model_path(name)), args)
    elif args.out:
        path = require_empty_output_path(args.out)
        agreement = export_onnx(load_weights(name), path, Dive().render_view(0).pixels)
        print(f"{path}: agrees with PyTorch on {agreement:.2%} of cells")
    else:
        raise UserError("give --out, the model file to write")


def _export_lossy_form(model: Model, args: Namespace) -> None:
    if model.info.quantized_from:
        raise UserError(f"{model.path} is INT8 already")
    if args.pack and is_packed(model.path):
        raise UserError(f"{model.path} is packed already")
    if model.info.embedded_int8:
        raise UserError(f"{model.path} contains its INT8 form already; set precision to int8")
    default_path = model.path.with_suffix(PACKED_SUFFIX) if args.pack else get_int8_path(model.path)
    path = require_empty_output_path(args.out or default_path)
    with (
        tempfile.TemporaryDirectory(prefix="marine-seg-") as temporary_directory,
        write_atomically(path) as temporary_path,
    ):
        images, val = _load_samples(
            model, args.pack or args.int8, args.val_images, Path(temporary_directory)
        )
        baseline = score_model(model, val)
        temporary_path.write_bytes((pack_model if args.pack else quantize_model)(model, images))
        lossy_model, int8_result = load_model(temporary_path), ""
        if lossy_model.info.embedded_int8:
            try:
                int8_model = lossy_model.select_precision("int8")
                int8_result = f"; in INT8 {check_accuracy(model, baseline, int8_model, val)}"
            except AccuracyLossError as error:
                logger.warning("packing without an INT8 form: %s", error)
                temporary_path.write_bytes(pack_model(model, []))
                lossy_model = load_model(temporary_path)
        try:
            scores = check_accuracy(model, baseline, lossy_model, val)
        except AccuracyLossError as error:
            raise UserError(f"{path} was not written: {error}. Use {model.path}.") from error
    print(f"{path}: on {len(val)} val images {scores}{int8_result}; before, in FP32, {baseline}")


def _load_samples(
    model: Model, data_paths: list[Path], max_val_count: int, directory: Path
) -> tuple[list[np.ndarray], SampleCache]:
    """Return calibration images from the train splits, and val samples, equally per dataset."""
    classes, input_size = model.info.classes, model.info.input_size
    datasets = [open_dataset(path, classes).remap_classes(classes) for path in data_paths]
    splits = [select_train_and_val(dataset, None, len(datasets) > 1) for dataset in datasets]
    caches = [SampleCache(directory / name, input_size) for name in ("train", "val")]
    for index, max_count in enumerate((CALIBRATION_IMAGE_COUNT, max_val_count)):
        sources = [pair for pair in zip(datasets, splits, strict=True) if pair[1][index]]
        for dataset, split in sources:
            stride = math.ceil(len(split[index]) * len(sources) / max_count)
            fill_cache(caches[index], dataset, split[index][::stride], dataset.warnings)
    for dataset in datasets:
        for warning in dataset.warnings:
            logger.warning("%s", warning)
    train, val = caches
    if not len(train) or not len(val):
        raise UserError(
            f"{', '.join(map(str, data_paths))} has {len(train)} readable training and {len(val)} "
            "validation images; expected at least 1 of each"
        )
    return [resize_image(sample.pixels, input_size) for sample in train], val
