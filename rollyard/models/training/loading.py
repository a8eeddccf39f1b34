"""Prepares data in forked processes, which share the frames that are already in memory."""

import mmap
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from rollyard.models.training.learner import map_arrays

_SMALL, _TRAY = 1 << 20, 1 << 28  # bytes
_AHEAD = 2  # results that each loader may have ready
_ALIGNMENT = 64


class _Tray:
    """Shared memory that carries one result after another, since fresh pages are slow to touch.

    A large tensor is laid on it, and only its shape is sent. The others travel as arrays.
    """

    def __init__(self) -> None:
        self._bytes = torch.frombuffer(mmap.mmap(-1, _TRAY), dtype=torch.uint8)
        self._used = 0

    def load[T](self, result: T) -> T:
        def lay(tensor: Tensor) -> Tensor | np.ndarray:
            if not _SMALL <= tensor.nbytes <= _TRAY - self._used:
                return tensor.numpy()
            return self._next(tensor).copy_(tensor).to("meta")

        self._used = 0
        return map_arrays(result, lay)

    def unload[T](self, sent: T) -> T:
        def take(each: Tensor | np.ndarray) -> Tensor:
            tensor = self._next(each) if isinstance(each, Tensor) else torch.from_numpy(each)
            return tensor.pin_memory() if torch.cuda.is_initialized() else tensor.clone()

        self._used = 0
        return map_arrays(sent, take)

    def _next(self, like: Tensor) -> Tensor:
        start = self._used
        self._used += -(-like.nbytes // _ALIGNMENT) * _ALIGNMENT
        return self._bytes[start : start + like.nbytes].view(like.dtype).view(like.shape)


def map_in_processes[T](make: Callable[[int], T], count: int, loaders: int) -> Iterator[T]:
    """`make(0)`, `make(1)` and so on, in order. With no loaders, in this process."""
    if not loaders:
        return map(make, range(count))

    # One for each result under way, and one for the result that is being unloaded.
    trays = [_Tray() for _ in range(_AHEAD * loaders + 1)]
    loader: DataLoader = DataLoader(
        range(count),  # type: ignore[arg-type]
        batch_size=None,
        collate_fn=lambda index: trays[index % len(trays)].load(make(index)),  # type: ignore[arg-type,operator]
        num_workers=min(loaders, count),
        prefetch_factor=_AHEAD,
        multiprocessing_context="fork",
        generator=torch.Generator(),  # so that the model's random numbers do not depend on it
    )
    return (trays[index % len(trays)].unload(sent) for index, sent in enumerate(loader))
