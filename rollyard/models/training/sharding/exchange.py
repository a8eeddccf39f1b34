"""Hands slices of matrices between workers whose passes differ.

DeepSpeed's own stage 3 hangs unless every worker runs the same layers in the same order. Ours do
not: one has an image or a text in its cache, and another has no question to continue. So here each
worker says what it needs next, and all serve one of those needs together.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from math import ceil
from typing import Any

import torch
from torch import Tensor, distributed
from torch.nn import functional

type _Need = tuple[int, int]  # what is wanted, and of which matrix

_NOTHING, _FOR_FORWARD, _FOR_BACKWARD, _SUM = range(4)


class Matrix:
    """This worker's slice of one tensor."""

    def __init__(self, exchange: "Exchange", own: Tensor, shape: torch.Size) -> None:
        self.exchange, self.own, self.shape = exchange, own, shape
        self.gradient: Tensor | None = None  # of the slice, in fp32, if it is trained
        self.number = len(exchange.matrices)
        exchange.matrices.append(self)

    def joined(self, own: Tensor) -> Tensor:
        """The whole of a tensor that is sliced as this one is. Every worker must call it."""
        whole = own.new_empty(distributed.get_world_size(), len(own))
        distributed.all_gather([*whole], own)
        return whole.view(-1)[: self.shape.numel()].view(self.shape)


class Exchange:
    def __init__(self) -> None:
        self.matrices: list[Matrix] = []
        self._needs: Any = distributed.new_group(backend="gloo")  # so that none waits for a GPU
        self._first_served: dict[_Need, int] = {}
        self._reason = _FOR_FORWARD

    def whole(self, matrix: Matrix) -> Tensor:
        found = self._serve_until((self._reason, matrix.number))
        assert found is not None
        return found

    def add_gradient(self, matrix: Matrix, gradient: Tensor) -> None:
        self._serve_until((_SUM, matrix.number), gradient)

    @contextmanager
    def serving(self, backward: bool = False) -> Iterator[None]:
        """Around a pass. A worker that is through goes on serving until all are."""
        self._reason = _FOR_BACKWARD if backward else _FOR_FORWARD
        yield
        self._serve_until((_NOTHING, 0))

    @torch.no_grad()
    def _serve_until(self, own: _Need, gradient: Tensor | None = None) -> Tensor | None:
        while need := self._agree(own):
            matrix = self.matrices[need[1]]
            if need[0] == _SUM:
                _add_to_slices(matrix, gradient if need == own else None)
                if need == own:
                    break
            elif need == own:
                return matrix.joined(matrix.own)
            else:
                matrix.joined(matrix.own)
        return None

    def _agree(self, own: _Need) -> _Need | None:
        """The need that comes earliest in a pass, so that a worker which is behind catches up."""
        said = torch.empty(distributed.get_world_size(), 2, dtype=torch.long, device="cpu")
        distributed.all_gather([*said], torch.tensor(own, device="cpu"), self._needs)
        needs = [(what, which) for what, which in said.tolist() if what != _NOTHING]
        if not needs:
            return None
        chosen = min(needs, key=lambda need: self._first_served.get(need, -1))
        self._first_served.setdefault(chosen, len(self._first_served))
        return chosen


def own_slice(whole: Tensor) -> Tensor:
    """It touches nothing else of a tensor that is mapped from a file."""
    size = ceil(whole.numel() / distributed.get_world_size())
    own = whole.detach().flatten()[distributed.get_rank() * size :][:size]
    return own if len(own) == size else functional.pad(own, (0, size - len(own)))


def _add_to_slices(matrix: Matrix, gradient: Tensor | None) -> None:
    assert matrix.gradient is not None
    given = matrix.own.new_zeros(distributed.get_world_size(), len(matrix.own))
    if gradient is not None:
        given.view(-1)[: gradient.numel()] = gradient.flatten()
    distributed.reduce_scatter(own := torch.empty_like(matrix.own), [*given])
    matrix.gradient += own
