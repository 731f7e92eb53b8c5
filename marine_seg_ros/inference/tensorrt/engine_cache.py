"""The cache entries of engines."""

import platform
from typing import Any, NamedTuple

from marine_seg_ros.inference.cache import CacheEntry
from marine_seg_ros.inference.model_file import Model
from marine_seg_ros.inference.tensorrt.engine_builder import BUILD_RECIPE_VERSION, describe_tensorrt


class EngineCache(NamedTuple):
    plan: CacheEntry  # for a GPU, only an engine that passed validation
    rejection: CacheEntry  # the validation error, which saves repeating the build at each start


def get_engine_cache(trt: Any, model: Model, precision: str, gpu_name: str | None) -> EngineCache:
    key = (
        model.select_precision(precision).sha256,
        model.info.input_size,
        precision,
        BUILD_RECIPE_VERSION,
        describe_tensorrt(trt),
        gpu_name,
        platform.machine(),
    )
    name = f"{model.path.stem}-{precision}"
    return EngineCache(CacheEntry(name, ".plan", key), CacheEntry(name, ".rejection", key))
