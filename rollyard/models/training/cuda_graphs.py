"""CUDA graphs. A small model spends most of a pass launching kernels, and a replay launches one."""

from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch import Tensor

from rollyard.models.training.learner import map_arrays, rows_of, tensors_of


class Recorded[A, R]:
    """A function that is recorded once for each set of shapes, and replayed from then on.

    Only the tensors of its argument may change between calls. It may not read from the GPU, copy
    to it, or draw random numbers on the CPU.
    """

    def __init__(self, function: Callable[[A], R]) -> None:
        self._function, self._pool = function, torch.cuda.graph_pool_handle()
        self._stream = torch.cuda.Stream()
        self._graphs: dict[tuple, tuple[Any, list[Tensor], R]] = {}

    def __call__(self, argument: A) -> R:
        given = tensors_of(argument)
        if (shapes := tuple(each.shape for each in given)) not in self._graphs:
            self._graphs[shapes] = self._record(argument)

        graph, inputs, result = self._graphs[shapes]
        for place, tensor in zip(inputs, given, strict=True):
            place.copy_(tensor, non_blocking=True)
        graph.replay()
        # The graphs share their memory, so the next replay may overwrite this result.
        return map_arrays(result, Tensor.clone)

    def _record(self, argument: A) -> tuple[Any, list[Tensor], R]:
        own, graph = map_arrays(argument, lambda x: x.to("cuda", copy=True)), torch.cuda.CUDAGraph()
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.random.fork_rng([torch.cuda.current_device()]):
            # The libraries choose their kernels on a first call, which cannot be recorded.
            with torch.cuda.stream(self._stream):
                self._function(own)
            # NCCL's watchdog thread goes on asking after its events meanwhile.
            with torch.cuda.graph(graph, self._pool, self._stream, "thread_local"):
                result = self._function(own)
        return graph, tensors_of(own), result


class BatchGraphs:
    """Runs functions of a batch whose size keeps changing. Every tensor has a row for each example.

    A graph keeps its own inputs, so there is one for each power of two and not for each size.
    """

    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled
        self._recorded: dict[Hashable, Recorded] = {}

    def run[A, R](self, function: Callable[[A], R], batch: A, settings: Hashable) -> R:
        """`settings` are all that the result depends on, beside the batch's tensors."""
        if not self.enabled:
            return function(batch)
        if (function, settings) not in self._recorded:
            self._recorded[function, settings] = Recorded(function)

        count = len(tensors_of(batch)[0])
        spare = 2 ** (count - 1).bit_length() - count
        result = self._recorded[function, settings](rows_of(batch, [*range(count), *[0] * spare]))
        return map_arrays(result, lambda each: each[:count])
