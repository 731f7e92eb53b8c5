"""`marine-seg build-engine`."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from marine_seg_ros.commands.shared.settings_arguments import add_settings_arguments, read_settings
from marine_seg_ros.inference.backend import BackendError, BackendUnavailableError
from marine_seg_ros.inference.model_file import Model, format_size, load_model
from marine_seg_ros.inference.model_runner import select_model_size
from marine_seg_ros.inference.tensorrt.cuda_runtime import Cuda
from marine_seg_ros.inference.tensorrt.engine_builder import (
    build_engine,
    describe_tensorrt,
    import_tensorrt,
    is_rtx,
    list_engine_precisions,
)
from marine_seg_ros.inference.tensorrt.engine_cache import get_engine_cache
from marine_seg_ros.inference.tensorrt.engine_loader import build_validated_engine
from marine_seg_ros.utils.files import require_empty_output_path, write_bytes

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, help="a new file, in place of the node's cache")
    add_settings_arguments(parser, ("model", "precision", "input_size"))


def run(args: Namespace) -> None:
    settings = read_settings(args)
    model = select_model_size(load_model(settings.model), settings.input_size, "tensorrt")
    trt = import_tensorrt()
    precisions = list_engine_precisions(model, settings.precision)
    if args.out:
        require_empty_output_path(args.out)
    try:
        cuda = Cuda()
    except BackendUnavailableError as error:
        if not is_rtx(trt):  # only TensorRT-RTX builds without a GPU
            raise
        gpu_name, precision = None, precisions[0]
        plan = build_engine(trt, model, precision, has_gpu=False)
        validation_result = f"not run or checked, since {error}"
    else:
        gpu_name = cuda.gpu_name
        precision, plan, agreement = _build_first_valid_engine(trt, cuda, model, precisions)
        validation_result = f"every map agrees with the CPU, the class on {agreement:.2%} of cells"
    cache_entry = get_engine_cache(trt, model, precision, gpu_name).plan
    if args.out:
        write_bytes(args.out, plan)
    else:
        cache_entry.write(plan)
    print(
        f"{args.out or cache_entry.path}: {describe_tensorrt(trt)}, {precision}, "
        f"{format_size(model.info.input_size)}; {validation_result}"
    )


def _build_first_valid_engine(
    trt: Any, cuda: Cuda, model: Model, precisions: list[str]
) -> tuple[str, bytes, float]:
    """Return the precision, the serialized engine and its class agreement with the CPU."""
    precision, *safer_precisions = precisions
    try:
        backend, plan, agreement = build_validated_engine(trt, cuda, model, precision)
    except BackendError as error:
        if not safer_precisions:
            raise BackendError(f"no {precision} engine was written: {error}") from error
        logger.warning("the %s engine failed: %s", precision, error)
        return _build_first_valid_engine(trt, cuda, model, safer_precisions)
    backend.close()
    return precision, plan, agreement
