"""What the one trainer needs of a model and of its data."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from rollyard.models.card import Card, Scale
from rollyard.platform.records.shard import Shard


@dataclass(frozen=True)
class Term:
    """One part of a loss, before it is divided by its valid samples over all workers."""

    total: Tensor
    count: Tensor
    weight: float = 1.0


class Examples(Protocol):
    """The train split of some shards, in memory. The network's `forward` takes its batches."""

    def __init__(self, shards: Sequence[Shard], card: Card) -> None: ...

    def __len__(self) -> int: ...

    def fit_scales(self) -> dict[str, Scale]: ...

    def batch(self, card: Card, random: np.random.Generator, size: int, share: slice) -> Any:
        """Draw `size` examples, the same on every worker, and pack this worker's `share`."""


def to_device[B](batch: B, like: Tensor) -> B:
    """A dataclass of tensors on the device of `like`."""
    if isinstance(batch, Tensor):
        return batch.to(like.device)  # type: ignore[return-value]
    if is_dataclass(batch) and not isinstance(batch, type):
        moved = {each.name: to_device(getattr(batch, each.name), like) for each in fields(batch)}
        return replace(batch, **moved)
    return batch


def masked_term(losses: Tensor, valid: Tensor, weight: float = 1.0) -> Term:
    """Every head takes part on every worker, even with nothing valid, so none waits for another."""
    valid = valid.expand_as(losses)
    return Term(torch.where(valid, losses, 0).sum(), valid.sum(), weight)
