"""Replaying a function's GPU kernels: a small network's are faster to run than to launch."""

from collections.abc import Callable

import torch
from torch import Tensor

WARM_UP_CALL_COUNT = 3  # cuDNN's autotuning can't be recorded


class GraphedFunction:
    """Records `function` at the first call. Every later input must have the same shapes.

    Each call overwrites the tensors that the recording created: the result, and any gradients.
    """

    def __init__(self, function: Callable[[dict[str, Tensor]], Tensor]) -> None:
        self._function, self._graph = function, torch.cuda.CUDAGraph()
        self._inputs: dict[str, Tensor] = {}

    def __call__(self, inputs: dict[str, Tensor]) -> Tensor:
        if not self._inputs:
            self._inputs = {name: tensor.clone() for name, tensor in inputs.items()}
            self._output = self._record_graph()
        for name, tensor in inputs.items():
            self._inputs[name].copy_(tensor)
        self._graph.replay()
        return self._output

    def _record_graph(self) -> Tensor:
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(WARM_UP_CALL_COUNT):
                self._function(self._inputs)
        # The data loader's thread allocates pinned memory during the recording.
        with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
            return self._function(self._inputs)
