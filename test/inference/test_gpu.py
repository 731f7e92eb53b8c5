"""Tests that need an NVIDIA GPU.

The kernel tests run the real buffers, stream and graph capture with a CUDA kernel in place of an
engine. They need only cuda-python and NVRTC, and run with `--noconftest`. The engine tests also
need TensorRT and OpenVINO.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from marine_seg_ros.inference.agreement import MIN_AGREEMENT, compute_agreement
from marine_seg_ros.inference.backend import BackendError, BackendUnavailableError
from marine_seg_ros.inference.model_file import load_model
from marine_seg_ros.inference.model_runner import ModelRunner
from marine_seg_ros.inference.tensorrt.backend import TensorRTBackend
from marine_seg_ros.inference.tensorrt.cuda_runtime import Cuda, CudaError
from marine_seg_ros.inference.tensorrt.engine_builder import import_tensorrt
from marine_seg_ros.inference.tensorrt.engine_cache import get_engine_cache
from marine_seg_ros.inference.tensorrt.engine_loader import run_probe_engine
from marine_seg_ros.inference.tensorrt.engine_validation import load_validation_images

# The busy wait makes a missing synchronization return stale output.
KERNEL_SOURCE = b"""
extern "C" __global__ void transpose_image(const unsigned char* image, float* maps, int area) {
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= area) return;
    if (index == 0) for (long long start = clock64(); clock64() - start < 2000000;) {}
    for (int channel = 0; channel < 3; ++channel)
        maps[channel * area + index] = 2.0f * image[3 * index + channel] + channel;
}
"""
THREADS_PER_BLOCK = 256


def compute_expected_maps(image):
    return (2 * image.astype(np.float32) + np.arange(3, dtype=np.float32)).transpose(2, 0, 1)


def create_images(count, size=(640, 480)):
    return np.random.default_rng(0).integers(0, 256, (count, size[1], size[0], 3), np.uint8)


def check_status(result):
    status, *outputs = result
    assert int(status) == 0, status
    return outputs[0] if outputs else None


def compile_kernel(architecture):
    """Return the CUBIN of KERNEL_SOURCE for an architecture such as sm_90."""
    from cuda.bindings import nvrtc

    try:
        program = check_status(nvrtc.nvrtcCreateProgram(KERNEL_SOURCE, b"kernel.cu", 0, [], []))
    except RuntimeError as error:
        pytest.skip(f"the NVRTC library is missing: {error}")
    options = [f"--gpu-architecture={architecture}".encode()]
    check_status(nvrtc.nvrtcCompileProgram(program, len(options), options))
    cubin = b" " * check_status(nvrtc.nvrtcGetCUBINSize(program))
    check_status(nvrtc.nvrtcGetCUBIN(program, cubin))
    return cubin


class KernelEngine:
    """The runtime, engine and execution context of TensorRT, with the kernel as the network."""

    def __init__(self, cuda, kernel, size, supports_capture):
        self.cuda, self.kernel, self.supports_capture = cuda, kernel, supports_capture
        self.width, self.height = size
        self.addresses, self.enqueue_count = {}, 0

    def deserialize_cuda_engine(self, plan):
        return self

    def create_execution_context(self):
        return self

    def get_tensor_shape(self, name):
        if name == "image":
            return 1, self.height, self.width, 3
        return 1, 3, self.height, self.width

    def get_tensor_dtype(self, name):
        return "uint8" if name == "image" else "float32"

    def set_tensor_address(self, name, address):
        self.addresses[name] = address

    def execute_async_v3(self, stream_handle):
        from cuda.bindings import driver

        self.enqueue_count += 1
        # Synchronizing invalidates a capture, as a layer with data-dependent shapes does.
        if not self.supports_capture and int(self.cuda.api.cudaStreamSynchronize(stream_handle)[0]):
            return False
        area = self.width * self.height
        arguments = [
            np.array([self.addresses["image"]], np.uint64),
            np.array([self.addresses["maps"]], np.uint64),
            np.array([area], np.int32),
        ]
        pointers = np.array([argument.ctypes.data for argument in arguments], np.uint64)
        grid, block = (area // THREADS_PER_BLOCK + 1, 1, 1), (THREADS_PER_BLOCK, 1, 1)
        stream = driver.CUstream(stream_handle)
        check_status(
            driver.cuLaunchKernel(self.kernel, *grid, *block, 0, stream, pointers.ctypes.data, 0)
        )
        return True


class NullLogger:
    ERROR = 1

    def __init__(self, severity):
        self.severity = severity


@pytest.fixture(scope="module")
def cuda():
    try:
        return Cuda()
    except BackendUnavailableError as error:
        pytest.skip(f"an NVIDIA GPU is missing: {error}")


@pytest.fixture(scope="module")
def kernel(cuda):
    from cuda.bindings import driver

    cuda.call("cudaSetDevice", 0)
    cuda.call("cudaFree", 0)  # makes the primary context current for the driver API
    properties = cuda.call("cudaGetDeviceProperties", 0)
    cubin = np.frombuffer(compile_kernel(f"sm_{properties.major}{properties.minor}"), np.uint8)
    module = check_status(driver.cuModuleLoadData(cubin.ctypes.data))
    yield check_status(driver.cuModuleGetFunction(module, b"transpose_image"))
    driver.cuModuleUnload(module)


def open_kernel_backend(cuda, kernel, size=(640, 480), supports_capture=True):
    engine = KernelEngine(cuda, kernel, size, supports_capture)
    trt = SimpleNamespace(
        __name__="kernel",
        __version__="0",
        Logger=NullLogger,
        Runtime=lambda logger: engine,
        uint8="uint8",
        float16="float16",
        float32="float32",
    )
    return TensorRTBackend(trt, cuda, b"", "fp32"), engine


@pytest.mark.parametrize("supports_capture", [True, False])
def test_kernel_backend_returns_each_frames_output(cuda, kernel, supports_capture):
    backend, engine = open_kernel_backend(cuda, kernel, supports_capture=supports_capture)
    images = create_images(20)
    with closing(backend):
        assert backend.uses_cuda_graph == supports_capture
        initial_enqueue_count = engine.enqueue_count
        outputs = [backend(image) for image in images]
    assert engine.enqueue_count - initial_enqueue_count == (0 if supports_capture else len(images))
    for image, maps in zip(images, outputs, strict=True):  # still valid after close()
        assert maps.dtype == np.float32
        assert np.array_equal(maps, compute_expected_maps(image))


@pytest.mark.parametrize("supports_capture", [True, False])
def test_kernel_backend_runs_on_another_thread(cuda, kernel, supports_capture):
    backend, _ = open_kernel_backend(cuda, kernel, supports_capture=supports_capture)
    images = create_images(4)
    with closing(backend), ThreadPoolExecutor(1) as executor:
        outputs = list(executor.map(backend, images))
    assert np.array_equal(outputs, [compute_expected_maps(image) for image in images])


def test_kernel_backend_close_frees_device_memory(cuda, kernel):
    size, backends, free_bytes = (4096, 2048), [], []  # 126 MB of buffers each
    for _ in range(6):
        backends.append(open_kernel_backend(cuda, kernel, size)[0])
        backends[-1].close()
        free_bytes.append(cuda.call("cudaMemGetInfo"))
    assert free_bytes[0] - free_bytes[-1] < 64 << 20


def test_kernel_backend_opens_after_a_named_allocation_error(cuda, kernel):
    with pytest.raises(CudaError, match="cudaMalloc failed: cudaErrorMemoryAllocation"):
        cuda.call("cudaMalloc", 1 << 42)
    (image,) = create_images(1)
    with closing(open_kernel_backend(cuda, kernel)[0]) as backend:
        assert np.array_equal(backend(image), compute_expected_maps(image))


def test_compile_kernel_needs_no_gpu():
    pytest.importorskip("cuda.bindings.nvrtc", reason="cuda-python is missing")
    cubin = compile_kernel("sm_90")
    assert cubin.startswith(b"\x7fELF") and b"transpose_image" in cubin


@pytest.fixture
def trt(cuda, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    try:
        module = import_tensorrt()
        run_probe_engine(module, cuda)
    except (BackendUnavailableError, BackendError) as error:
        pytest.skip(f"a TensorRT that supports this GPU is missing: {error}")
    return module


@pytest.mark.parametrize("precision", ["fp16", "fp32", "int8"])
def test_engine_agrees_with_cpu(trt, precision):
    model = load_model("multnet-rt")
    with closing(ModelRunner(model, "tensorrt", precision)) as runner:
        reference = ModelRunner(model.select_size(runner.input_size), "cpu", "fp32")
        for image in load_validation_images(runner.input_size):
            mirrored_image = image[:, ::-1]
            agreement = compute_agreement(runner(mirrored_image), reference(mirrored_image))
            assert agreement >= (0.99 if precision == "int8" else MIN_AGREEMENT)


def test_engine_that_does_not_load_is_rebuilt(trt, cuda):
    model = load_model("multnet-rt")
    model = model.select_size(model.info.input_size)
    cache_entry = get_engine_cache(trt, model, "fp16", cuda.gpu_name).plan
    cache_entry.write(b"invalid engine")
    with closing(ModelRunner(model)) as runner:
        assert (runner.name, runner.precision, runner.fallback_reasons) == ("tensorrt", "fp16", ())
    assert len(cache_entry.read()) > 1_000_000
