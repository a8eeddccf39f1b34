"""A network whose trained weights are one tensor."""

from contextlib import nullcontext
from dataclasses import dataclass
from itertools import accumulate

import torch
from torch import Tensor, nn

from rollyard.models.training.cuda_graphs import Recorded
from rollyard.models.training.learner import MicroBatch, Term, to_device
from rollyard.models.training.muon import Place
from rollyard.models.training.sharding.weights import ShardedBackbone

_LEAST_SIDE = 32


@dataclass(frozen=True)
class _Question:
    weights: Tensor
    micro: MicroBatch


@dataclass(frozen=True)
class _Answer:
    gradient: Tensor
    terms: dict[str, Term]


class Flattened(nn.Module):
    """DeepSpeed does its work tensor by tensor, which took half of a small model's step on a GPU.

    It sees only the one tensor here, and nothing that is frozen or in the `sharded` backbone. So
    every worker takes the same collective steps in it, whichever layers its examples use.
    """

    def __init__(
        self, network: nn.Module, cuda_graphs: bool = False, sharded: ShardedBackbone | None = None
    ) -> None:
        super().__init__()
        every = [(name, each) for name, each in network.named_parameters() if each.requires_grad]
        # Odd sizes go last, so that they put no matrix off the alignment of the fast kernels.
        every.sort(key=lambda pair: -min(pair[1].numel() & -pair[1].numel(), 64))
        self.shapes = {name: each.shape for name, each in every}  # the sharded ones too
        owners = {name: network.get_submodule(name.rpartition(".")[0]) for name in self.shapes}
        self.layers = {  # the rows and columns of those that Muon moves
            name: (shape[0], shape[1:].numel())
            for name, shape in self.shapes.items()
            if isinstance(owners[name], nn.Linear | nn.Conv2d)
            and min(shape[0], shape[1:].numel()) >= _LEAST_SIDE
        }

        trained = [pair for pair in every if not (sharded and pair[0] in sharded.trained)]
        self.sizes = {name: each.numel() for name, each in trained}
        self._owners = [(owners[name], name.rpartition(".")[2]) for name in self.sizes]
        self._hidden, self.sharded = (network,), sharded
        self._recorded = Recorded(self._differentiate) if cuda_graphs else None
        dtype = min((each.dtype for _, each in trained), key=lambda each: each.itemsize)
        flat = torch.cat([each.detach().flatten().to(dtype) for _, each in trained])
        self.weights = nn.Parameter(flat)
        # A module that stays in fp32 beside bf16 ones gets back what the flat tensor rounds away.
        self._remainders = {
            name: each.detach() - each.detach().to(dtype)
            for name, each in trained
            if each.dtype != dtype
        }

    def forward(self, micro: MicroBatch | None) -> tuple[Tensor, dict[str, Term]]:
        """Something with the loss's gradient, and the loss's terms. Without a batch, it is zero."""
        if micro is None:
            return 0 * self.weights[0], {}
        if not (torch.is_grad_enabled() and (self._recorded or self.sharded)):
            return self._run(self.weights, micro)

        # Both passes are here, so that none of DeepSpeed's collective steps falls within them.
        answer = (self._recorded or self._differentiate)(_Question(self.weights.detach(), micro))
        return self.weights @ answer.gradient, answer.terms

    def split(self, flat: Tensor) -> dict[str, Tensor]:
        """By the network's own names."""
        parts = zip(self.sizes, flat.split([*self.sizes.values()]), strict=True)
        return {name: part.view(self.shapes[name]) for name, part in parts}

    def pieces(self, weights: Tensor) -> dict[str, Tensor]:
        """The same, each in its own precision."""
        pieces = self.split(weights)
        for name, remainder in self._remainders.items():
            pieces[name] = pieces[name] + remainder.to(weights.device)
        return pieces

    def places(self) -> list[Place]:
        starts = zip(self.sizes, accumulate(self.sizes.values(), initial=0), strict=False)
        return [(start, *self.layers[name]) for name, start in starts if name in self.layers]

    def _run(self, weights: Tensor, micro: MicroBatch) -> tuple[Tensor, dict[str, Term]]:
        # They stay in place, since checkpointed layers run again during the backward pass.
        for (owner, name), piece in zip(self._owners, self.pieces(weights).values(), strict=True):
            owner._parameters[name] = piece  # type: ignore[assignment]
        micro = to_device(micro, weights)
        with self.sharded.exchange.serving() if self.sharded else nullcontext():
            terms = self._hidden[0](micro.batch)
        return micro.loss(terms), terms

    def _differentiate(self, question: _Question) -> _Answer:
        weights = question.weights.detach().requires_grad_()
        loss, terms = self._run(weights, question.micro)
        figures = {name: Term(t.total.detach(), t.count, t.weight) for name, t in terms.items()}
        if not self.sharded:
            return _Answer(torch.autograd.grad(loss, weights)[0], figures)
        with self.sharded.exchange.serving(backward=True):
            gradients = torch.autograd.grad(loss, [weights, self.sharded.handle], allow_unused=True)
        return _Answer(gradients[0], figures)
