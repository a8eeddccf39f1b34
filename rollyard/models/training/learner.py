"""What the one trainer needs of a model and of its data."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from typing import Any, Protocol, cast

import numpy as np
import torch
from torch import Tensor, nn

from rollyard.models.card import Card
from rollyard.platform.core.case import Split
from rollyard.platform.records.shard import Shard


@dataclass(frozen=True)
class Term:
    """One part of a loss, before it is divided by its valid samples over all workers."""

    total: Tensor
    count: Tensor
    weight: float = 1.0


@dataclass(frozen=True)
class MicroBatch:
    """One pass's examples, and for each named term, what its total is divided by."""

    batch: Any
    names: tuple[str, ...]
    divisors: Tensor

    def loss(self, terms: dict[str, Term]) -> Tensor:
        by_name = dict(zip(self.names, self.divisors, strict=True))
        totals = torch.stack([term.total * term.weight for term in terms.values()])
        return (totals / torch.stack([by_name[name] for name in terms])).sum()


class Learner(nn.Module, ABC):
    """A network whose `forward` takes a batch, and gives each term of its loss by name."""

    keeps_start = False  # whether its loss reads the weights as they were before the first step
    recordable = False  # whether its pass can be a CUDA graph

    def __init__(self) -> None:
        super().__init__()
        self._start: dict[str, Tensor] = {}

    @abstractmethod
    def counts(self, batch: Any) -> dict[str, int]:
        """Each term's `count`, known before the pass."""

    @abstractmethod
    def recomputable(self) -> list[tuple[nn.Module, str]]:
        """Methods that may run again in the backward pass: they draw no random numbers."""

    def compilable(self) -> list[tuple[nn.Module, str]]:
        """Methods that gain from `torch.compile`: they see the same shapes again and again."""
        return []

    def keep_start(self) -> None:
        if self.keeps_start and not self._start:
            trained = (each for each in self.named_parameters() if each[1].requires_grad)
            self._start = {name: weights.detach().clone() for name, weights in trained}

    def _start_of(self, child: str) -> dict[str, Tensor]:
        self.keep_start()
        names = (name for name in self._start if name.startswith(f"{child}."))
        return {name.removeprefix(f"{child}."): self._start[name] for name in names}


class Examples(Protocol):
    """One split of some shards, in memory. A learner takes its batches."""

    def __init__(
        self, shards: Sequence[Shard], card: Card, loaders: int = 0, split: Split = "train"
    ) -> None: ...

    def __len__(self) -> int: ...

    def fitted(self, card: Card) -> Card:
        """With what it takes from the data. What a trained card already holds is kept."""

    def batch(self, card: Card, random: np.random.Generator, size: int, share: slice) -> Any:
        """Draw `size` examples, the same on every worker, and pack this worker's `share`."""


def map_arrays[B](batch: B, change: Callable[[Any], Any]) -> B:
    """Changes every tensor or array of a dataclass, and of the dataclasses and dicts in it."""
    if isinstance(batch, Tensor | np.ndarray):
        return change(batch)
    if names := _field_names(kind := cast(Any, type(batch))):
        return kind(**{name: map_arrays(getattr(batch, name), change) for name in names})
    if isinstance(batch, dict):
        return type(batch)({name: map_arrays(each, change) for name, each in batch.items()})
    return batch


def tensors_of(batch: Any) -> list[Tensor]:
    """In the order of `map_arrays`, without its cost of building each dataclass again."""
    if isinstance(batch, Tensor | np.ndarray):
        return [cast(Tensor, batch)]
    if isinstance(batch, dict):
        return [x for each in batch.values() for x in tensors_of(each)]
    names = _field_names(batch.__class__)
    return [x for name in names for x in tensors_of(getattr(batch, name))]


@cache
def _field_names(kind: type) -> tuple[str, ...]:
    return tuple(each.name for each in fields(kind)) if is_dataclass(kind) else ()


def join_arrays[B](batches: Sequence[B]) -> B:
    """One batch with the examples of several that are laid out alike."""
    joined = map(torch.cat, zip(*map(tensors_of, batches), strict=True))
    return map_arrays(batches[0], lambda _: next(joined))


def rows_of[B](batch: B, rows: Sequence[int]) -> B:
    """Those examples, with no copy if they are all."""
    some = tensors_of(batch)[0]
    if list(rows) == list(range(len(some))):
        return batch
    index = to_device(torch.tensor(rows), some)
    return map_arrays(batch, lambda each: each[index])


def to_device[B](batch: B, like: Tensor) -> B:
    return map_arrays(batch, lambda each: each.to(like.device, non_blocking=True))


def masked_term(losses: Tensor, valid: Tensor, weight: float = 1.0) -> Term:
    """Every head takes part on every worker, even with nothing valid, so none waits for another."""
    valid = valid.expand_as(losses)
    return Term(torch.where(valid, losses, 0).sum(), valid.sum(), weight)
