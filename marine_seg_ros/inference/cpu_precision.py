"""Selecting the fastest precision for a model on this CPU."""

import platform
from time import perf_counter

import numpy as np

from marine_seg_ros.inference.cache import CacheEntry
from marine_seg_ros.inference.model_file import Model
from marine_seg_ros.inference.openvino_backend import (
    OpenVinoBackend,
    create_cache_key,
    get_native_precisions,
)

MIN_SPEEDUP = 1.05  # over INT8, so that timing noise does not decide between equal candidates
TIMING_DURATION_S = 0.4
MIN_TIMING_ROUNDS = 3


def select_cpu_precision(model: Model, thread_count: int) -> str:
    """Return the precision for `precision: auto`.

    INT8 is faster than FP32 on x86-64, and is not accelerated on ARM. Between INT8 and BF16 the
    order depends on the CPU and the model, so they are timed once and the result is cached.
    """
    if model.info.quantized_from:
        return "int8"
    float_precision = get_native_precisions()[0]
    if platform.machine() != "x86_64" or not (quantized_model := model.load_int8()):
        return float_precision
    if float_precision != "bf16":  # every CPU with BF16 has VNNI, whose sums can't saturate
        return "int8" if quantized_model.info.narrow_weights else float_precision
    if model.format_version < 3:  # the results of an existing model file must not change
        return "int8"
    key = (*create_cache_key(model, thread_count), quantized_model.sha256)
    cache_entry = CacheEntry(model.path.stem, ".precision", key)
    if cached_precision := cache_entry.read():
        return cached_precision.decode()
    if not cache_entry.try_write(b""):  # a choice that can't be stored would not be repeatable
        return "int8"
    durations = measure_inference_durations(model, ("int8", "bf16"), thread_count)
    precision = "bf16" if durations["bf16"] * MIN_SPEEDUP < durations["int8"] else "int8"
    if cached_precision := cache_entry.read():  # a concurrent process finished first
        return cached_precision.decode()
    cache_entry.try_write(precision.encode())
    return precision


def measure_inference_durations(
    model: Model, precisions: tuple[str, ...], thread_count: int
) -> dict[str, float]:
    """Return the minimum duration in seconds. Runs alternate, so that load affects all alike."""
    backends = [OpenVinoBackend(model, precision, thread_count) for precision in precisions]
    width, height = model.info.input_size
    image = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    durations = dict.fromkeys(precisions, float("inf"))
    round_count, deadline = 0, perf_counter() + TIMING_DURATION_S
    while round_count < MIN_TIMING_ROUNDS or perf_counter() < deadline:
        for precision, backend in zip(precisions, backends, strict=True):
            start = perf_counter()
            backend(image)
            durations[precision] = min(durations[precision], perf_counter() - start)
        round_count += 1
    return durations
