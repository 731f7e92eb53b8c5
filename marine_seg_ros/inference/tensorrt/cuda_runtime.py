"""The CUDA runtime calls that inference needs."""

import ctypes
import math
from contextlib import ExitStack
from typing import Any

import numpy as np

from marine_seg_ros.inference.backend import BackendError, BackendUnavailableError

DRIVER_LIBRARY = "libcuda.so.1"
_INSTALL_HINT = "install requirements/jetpack6.txt for CUDA 12, or jetpack7.txt for CUDA 13"


class CudaError(BackendError):
    """A CUDA call returned an error, which the message names."""


class Cuda:
    """The runtime API, and the name of GPU 0."""

    def __init__(self) -> None:
        try:
            ctypes.CDLL(DRIVER_LIBRARY)  # first, since the bindings take 0.1 s to import
        except OSError as error:
            raise BackendUnavailableError("no NVIDIA driver is installed") from error
        try:
            from cuda.bindings import runtime
        except ImportError as error:
            raise BackendUnavailableError(
                f"cuda-python is not installed; {_INSTALL_HINT}"
            ) from error
        self.api = runtime
        try:
            properties = self.call("cudaGetDeviceProperties", 0)
        except (RuntimeError, OSError) as error:  # the bindings could not load a CUDA library
            raise CudaError(f"CUDA can't be loaded: {error}") from error
        except CudaError as error:
            raise self._explain_initialization_error(error) from error
        name = properties.name.decode().strip("\0")
        self.gpu_name = f"{name} (sm_{properties.major}{properties.minor})"

    def call(self, function_name: str, *arguments: Any) -> Any:
        """Call a runtime function, and return its first output or raise CudaError."""
        status, *outputs = getattr(self.api, function_name)(*arguments)
        if status != self.api.cudaError_t.cudaSuccess:
            raise CudaError(f"{function_name} failed: {status.name}")
        return outputs[0] if outputs else None

    def _explain_initialization_error(self, error: CudaError) -> Exception:
        if str(error).endswith(("cudaErrorNoDevice", "cudaErrorStubLibrary")):
            return BackendUnavailableError(f"no NVIDIA GPU is visible ({error})")
        _, driver_version = self.api.cudaDriverGetVersion()
        return CudaError(
            f"{error}. The driver supports CUDA {driver_version // 1000}."
            f"{driver_version % 1000 // 10}; cuda-python must not be newer: {_INSTALL_HINT}"
        )


class MirroredBuffer:
    """Device memory, and an array of the same size in pinned host memory."""

    def __init__(
        self, cuda: Cuda, shape: tuple[int, ...], dtype: type, resources: ExitStack
    ) -> None:
        """Closing `resources` frees both allocations; `host_array` is invalid after that."""
        self._cuda, self._byte_count = cuda, math.prod(shape) * np.dtype(dtype).itemsize
        # Errors of the free calls are ignored: after a device fault, every call returns it.
        self._host_address = int(cuda.call("cudaMallocHost", self._byte_count))
        resources.callback(cuda.api.cudaFreeHost, self._host_address)
        self.device_address = int(cuda.call("cudaMalloc", self._byte_count))
        resources.callback(cuda.api.cudaFree, self.device_address)
        memory = (ctypes.c_byte * self._byte_count).from_address(self._host_address)
        self.host_array: np.ndarray = np.frombuffer(memoryview(memory), dtype).reshape(shape)
        resources.callback(delattr, self, "host_array")

    def copy_to_device(self, stream: Any) -> None:
        direction = self._cuda.api.cudaMemcpyKind.cudaMemcpyHostToDevice
        self._copy_memory(self.device_address, self._host_address, direction, stream)

    def copy_to_host(self, stream: Any) -> None:
        direction = self._cuda.api.cudaMemcpyKind.cudaMemcpyDeviceToHost
        self._copy_memory(self._host_address, self.device_address, direction, stream)

    def _copy_memory(self, destination: int, source: int, direction: Any, stream: Any) -> None:
        self._cuda.call("cudaMemcpyAsync", destination, source, self._byte_count, direction, stream)
