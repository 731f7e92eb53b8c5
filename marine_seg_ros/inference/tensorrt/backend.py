"""Running an engine with pinned buffers, a dedicated stream and, if it captures, a CUDA graph."""

import logging
from contextlib import ExitStack
from typing import Any

import numpy as np

from marine_seg_ros.inference.backend import BackendError
from marine_seg_ros.inference.model_file import INPUT, OUTPUT
from marine_seg_ros.inference.tensorrt.cuda_runtime import Cuda, MirroredBuffer
from marine_seg_ros.inference.tensorrt.engine_builder import describe_tensorrt

logger = logging.getLogger(__name__)


class TensorRTBackend:
    name = "tensorrt"

    def __init__(self, trt: Any, cuda: Cuda, plan: bytes, precision: str) -> None:
        """Load the serialized engine `plan`, which was built in `precision`."""
        self.precision, self.device = precision, f"{cuda.gpu_name}, {describe_tensorrt(trt)}"
        self._cuda, self._trt_logger = cuda, trt.Logger(trt.Logger.ERROR)
        self._runtime = trt.Runtime(self._trt_logger)
        self._engine = self._runtime.deserialize_cuda_engine(plan)
        self._context: Any = (
            None if self._engine is None else self._engine.create_execution_context()
        )
        if self._context is None:
            raise BackendError(
                f"{describe_tensorrt(trt)} can't load its engine on {cuda.gpu_name}, and may not "
                "support this GPU; see TensorRT's log above"
            )
        with ExitStack() as resources:
            self._stream = cuda.call("cudaStreamCreateWithFlags", cuda.api.cudaStreamNonBlocking)
            resources.callback(cuda.api.cudaStreamDestroy, self._stream)
            self._input = self._bind_buffer(INPUT, trt, resources)
            self._output = self._bind_buffer(OUTPUT, trt, resources)
            self._graph = self._capture_graph()
            if self._graph is not None:
                resources.callback(cuda.api.cudaGraphExecDestroy, self._graph)
            self._resources = resources.pop_all()

    @property
    def uses_cuda_graph(self) -> bool:
        return self._graph is not None

    def __call__(self, image: np.ndarray) -> np.ndarray:
        self._input.host_array[0] = image
        if self._graph is None:
            self._enqueue_inference()
        else:
            self._cuda.call("cudaGraphLaunch", self._graph, self._stream)
        self._cuda.call("cudaStreamSynchronize", self._stream)
        return self._output.host_array[0].astype(np.float32)

    def close(self) -> None:
        self._resources.close()
        self._context = self._engine = None  # they own device memory too

    def _bind_buffer(self, tensor_name: str, trt: Any, resources: ExitStack) -> MirroredBuffer:
        dtypes = {trt.uint8: np.uint8, trt.float16: np.float16, trt.float32: np.float32}
        shape = tuple(self._engine.get_tensor_shape(tensor_name))
        dtype = dtypes[self._engine.get_tensor_dtype(tensor_name)]
        buffer = MirroredBuffer(self._cuda, shape, dtype, resources)
        self._context.set_tensor_address(tensor_name, buffer.device_address)
        return buffer

    def _enqueue_inference(self) -> None:
        self._input.copy_to_device(self._stream)
        if not self._context.execute_async_v3(int(self._stream)):
            raise BackendError("TensorRT could not enqueue the network; see its log above")
        self._output.copy_to_host(self._stream)

    def _capture_graph(self) -> Any:
        """Return both copies and the network as one executable graph, or None if capture fails."""
        cuda = self._cuda
        self._enqueue_inference()  # the first run allocates memory, which a capture forbids
        cuda.call("cudaStreamSynchronize", self._stream)
        try:
            mode = cuda.api.cudaStreamCaptureMode.cudaStreamCaptureModeThreadLocal
            cuda.call("cudaStreamBeginCapture", self._stream, mode)
            with ExitStack() as resources:
                try:
                    self._enqueue_inference()
                finally:
                    graph = cuda.call("cudaStreamEndCapture", self._stream)
                    resources.callback(cuda.api.cudaGraphDestroy, graph)
                return cuda.call("cudaGraphInstantiate", graph, 0)
        except BackendError as error:
            cuda.api.cudaGetLastError()  # resets the error state
            logger.warning("running without a CUDA graph: %s", error)
            return None
