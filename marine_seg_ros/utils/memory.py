"""Tuning of glibc's allocator for frame-sized buffers."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8  # from malloc.h


def keep_large_buffers(megabytes: int = 128) -> None:
    """Reuse freed large buffers, since a new mmap costs milliseconds of page faults per frame."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_MAX, 0)
        libc.mallopt(_TRIM_THRESHOLD, megabytes << 20)


def use_single_arena() -> None:
    """Share freed buffers between threads. With an arena each, every new thread adds memory."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_ARENA_MAX, 1)


def release_freed_memory() -> None:
    """Return free heap pages to the system, such as those that loading a model used."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
