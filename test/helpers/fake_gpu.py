"""A CUDA runtime and a TensorRT that run on the CPU, with injectable faults."""

import ctypes
import sys
from types import SimpleNamespace

import numpy as np
import onnx

from marine_seg_ros.inference.openvino_backend import core
from marine_seg_ros.inference.tensorrt import cuda_runtime, engine_loader

SUCCESS = SimpleNamespace(name="cudaSuccess")


class FakeCudaRuntime:
    """`cuda.bindings.runtime` on host memory. `errors` maps a function name to an error name."""

    cudaError_t = SimpleNamespace(cudaSuccess=SUCCESS)
    cudaMemcpyKind = SimpleNamespace(cudaMemcpyHostToDevice=1, cudaMemcpyDeviceToHost=2)
    cudaStreamCaptureMode = SimpleNamespace(cudaStreamCaptureModeThreadLocal=1)
    cudaStreamNonBlocking = 1

    def __init__(self):
        self.errors, self.allocations, self.argument_counts = {}, {}, {}
        self._captured_operations = None

    def __getattr__(self, name):
        if not name.startswith("cuda"):
            raise AttributeError(name)

        def call_function(*arguments):
            self.argument_counts[name] = len(arguments)
            if name in self.errors:
                return SimpleNamespace(name=self.errors[name]), None
            return SUCCESS, self._execute_function(name, *arguments)

        return call_function

    def enqueue_operation(self, operation):
        if self._captured_operations is None:
            operation()
        else:
            self._captured_operations.append(operation)

    def _execute_function(self, name, *arguments):
        match name:
            case "cudaGetDeviceProperties":
                return SimpleNamespace(name=b"Fake GPU", major=8, minor=7)
            case "cudaDriverGetVersion":
                return 12020
            case "cudaMalloc" | "cudaMallocHost":
                memory = np.zeros(arguments[0], np.uint8)
                self.allocations[memory.ctypes.data] = memory
                return memory.ctypes.data
            case "cudaFree" | "cudaFreeHost":
                del self.allocations[arguments[0]]
            case "cudaMemcpyAsync":
                self.enqueue_operation(lambda: ctypes.memmove(*arguments[:3]))
            case "cudaStreamBeginCapture":
                self._captured_operations = []
            case "cudaStreamEndCapture":
                graph, self._captured_operations = self._captured_operations, None
                return graph
            case "cudaGraphInstantiate":
                return arguments[0]
            case "cudaGraphLaunch":
                for operation in arguments[0]:
                    operation()
        return 1


class FakeEngine:
    """An engine and its execution context. The plan is a precision and an ONNX graph."""

    def __init__(self, gpu, precision, graph):
        self._gpu, self._precision, self._addresses = gpu, precision, {}
        config = {"INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
        self._network = core.compile_model(core.read_model(graph), "CPU", config)

    def create_execution_context(self):
        return self

    def get_tensor_shape(self, name):
        return tuple((self._network.input if name == "image" else self._network.output)(0).shape)

    def get_tensor_dtype(self, name):
        return np.uint8 if name == "image" else np.float32

    def set_tensor_address(self, name, address):
        self._addresses[name] = address

    def execute_async_v3(self, stream_handle):
        self._gpu.runtime.enqueue_operation(self._run_network)
        return True

    def _run_network(self):
        image, maps = (
            self._gpu.runtime.allocations[self._addresses[name]]
            .view(self.get_tensor_dtype(name))
            .reshape(self.get_tensor_shape(name))
            for name in ("image", "maps")
        )
        maps[...] = self._network(image)[0]
        if corrupt_maps := self._gpu.output_faults.get(self._precision):
            corrupt_maps(maps[0])


class FakeGpu:
    """Installs both fakes. Faults are keyed by precision.

    Attributes:
        build_failures, load_failures: The precisions whose engines don't build, or don't load.
        output_faults: Functions that modify an engine's output in place.
        builds: The precision of each build so far.
    """

    def __init__(self, monkeypatch):
        self.runtime, self.builds = FakeCudaRuntime(), []
        self.build_failures, self.load_failures, self.output_faults = set(), set(), {}
        self.trt = SimpleNamespace(
            __name__="tensorrt",
            __version__="10.3",
            Builder=None,
            Logger=type("Logger", (), {"ERROR": 1, "__init__": lambda *arguments: None}),
            Runtime=lambda logger: self,
            uint8=np.uint8,
            float16=np.float16,
            float32=np.float32,
        )
        monkeypatch.setitem(sys.modules, "tensorrt", self.trt)
        monkeypatch.setitem(sys.modules, "cuda", SimpleNamespace())
        monkeypatch.setitem(sys.modules, "cuda.bindings", SimpleNamespace(runtime=self.runtime))
        monkeypatch.setattr(cuda_runtime, "DRIVER_LIBRARY", "libc.so.6")
        monkeypatch.setattr(engine_loader, "build_graph_engine", self._build_graph_engine)
        monkeypatch.setattr(engine_loader, "build_engine", self._build_engine)

    def deserialize_cuda_engine(self, plan):
        precision = plan[:4].decode()
        return None if precision in self.load_failures else FakeEngine(self, precision, plan[4:])

    def _build_engine(self, trt, model, precision, has_gpu):
        graph = model.select_precision(precision).load_graph()
        return self._build_graph_engine(trt, graph, precision, has_gpu)

    def _build_graph_engine(self, trt, graph: onnx.ModelProto, precision, has_gpu):
        self.builds.append(precision)
        if precision in self.build_failures:
            raise TypeError("pybind11::init(): factory function returned nullptr")
        return precision.encode() + graph.SerializeToString()
