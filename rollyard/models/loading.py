"""Prepares data in forked processes, which share the frames that are already in memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from rollyard.models.learner import map_arrays

_SMALL = 1 << 20  # bytes


@dataclass(frozen=True)
class _Parcel:
    """Each tensor from a loader costs a connection, so the small ones travel as arrays."""

    contents: Any

    def pin_memory(self) -> "_Parcel":
        return _Parcel(map_arrays(self.contents, lambda each: torch.as_tensor(each).pin_memory()))


def map_in_processes[T](make: Callable[[int], T], count: int, loaders: int) -> Iterator[T]:
    """`make(0)`, `make(1)` and so on, in order. With no loaders, in this process."""
    if not loaders:
        return map(make, range(count))

    loader: DataLoader = DataLoader(
        range(count),  # type: ignore[arg-type]
        batch_size=None,
        collate_fn=lambda index: _Parcel(map_arrays(make(index), _lighten)),  # type: ignore[arg-type]
        num_workers=min(loaders, count),
        pin_memory=torch.cuda.is_initialized(),
        multiprocessing_context="fork",
        generator=torch.Generator(),  # so that the model's random numbers do not depend on it
    )
    return (map_arrays(parcel.contents, torch.as_tensor) for parcel in loader)


def _lighten(tensor: Tensor) -> Tensor | np.ndarray:
    return tensor.numpy() if tensor.nbytes < _SMALL else tensor
