"""The rank, device and autocast precision of this training process."""

import os

import torch
from torch import distributed


def get_rank() -> int:
    return int(os.environ.get("RANK", "0"))


def get_world_size() -> int:
    return int(os.environ.get("WORLD_SIZE", "1"))


def select_device() -> torch.device:
    """Return this process's device. Under torchrun, also join the process group."""
    torch.set_flush_denormal(True)  # dead channels produce denormals, which are slow
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
    if get_world_size() > 1 and not distributed.is_initialized():
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    return device


def get_autocast_dtype(device: torch.device) -> torch.dtype | None:
    """Return the hardware's native 16-bit type, if any: emulation is slower than FP32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else None


def create_autocast(device: torch.device) -> torch.autocast:
    dtype = get_autocast_dtype(device)
    return torch.autocast(device.type, dtype, enabled=dtype is not None)


def get_default_worker_count(device: torch.device) -> int:
    """Return the number of data loading processes. A CPU has no cores to spare for them."""
    local_process_count = int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    spare_cores = len(os.sched_getaffinity(0)) // local_process_count - 1
    return max(1, min(spare_cores, 16)) if device.type == "cuda" else 0
