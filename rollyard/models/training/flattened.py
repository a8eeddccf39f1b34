"""A network whose trained weights are one tensor."""

from dataclasses import dataclass
from itertools import accumulate

import torch
from torch import Tensor, nn

from rollyard.models.training.cuda_graphs import Recorded
from rollyard.models.training.learner import MicroBatch, Term, to_device
from rollyard.models.training.muon import Matrix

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

    It sees only the one tensor here, and none of a frozen backbone's. So every worker takes the
    same collective steps, whichever layers its examples use.
    """

    def __init__(self, network: nn.Module, cuda_graphs: bool = False) -> None:
        super().__init__()
        trained = [(name, each) for name, each in network.named_parameters() if each.requires_grad]
        # Odd sizes go last, so that they put no matrix off the alignment of the fast kernels.
        trained.sort(key=lambda pair: -min(pair[1].numel() & -pair[1].numel(), 64))
        self._shapes = {name: each.shape for name, each in trained}
        self._sizes = [each.numel() for _, each in trained]
        places = (name.rpartition(".") for name in self._shapes)
        self._owners = [(network.get_submodule(owner), name) for owner, _, name in places]
        self._hidden = (network,)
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
        if not (self._recorded and torch.is_grad_enabled()):
            return self._run(self.weights, to_device(micro, self.weights))

        answer = self._recorded(_Question(self.weights.detach(), micro))
        return self.weights @ answer.gradient, answer.terms

    def pieces(self, weights: Tensor) -> dict[str, Tensor]:
        """By the network's own names."""
        parts = zip(self._shapes.items(), weights.split(self._sizes), strict=True)
        pieces = {name: part.view(shape) for (name, shape), part in parts}
        for name, remainder in self._remainders.items():
            pieces[name] = pieces[name] + remainder.to(weights.device)
        return pieces

    def matrices(self) -> list[Matrix]:
        """Of the linear and convolutional layers, unless they have few inputs or outputs."""
        starts = accumulate(self._sizes, initial=0)
        layers = zip(self._owners, self._shapes.values(), starts, strict=False)
        return [
            (start, shape[0], shape[1:].numel())
            for (owner, _), shape, start in layers
            if isinstance(owner, nn.Linear | nn.Conv2d)
            and min(shape[0], shape[1:].numel()) >= _LEAST_SIDE
        ]

    def _run(self, weights: Tensor, micro: MicroBatch) -> tuple[Tensor, dict[str, Term]]:
        # They stay in place, since checkpointed layers run again during the backward pass.
        for (owner, name), piece in zip(self._owners, self.pieces(weights).values(), strict=True):
            owner._parameters[name] = piece  # type: ignore[assignment]
        terms = self._hidden[0](micro.batch)
        return micro.loss(terms), terms

    def _differentiate(self, question: _Question) -> _Answer:
        weights = question.weights.detach().requires_grad_()
        loss, terms = self._run(weights, question.micro)
        figures = {name: Term(t.total.detach(), t.count, t.weight) for name, t in terms.items()}
        return _Answer(torch.autograd.grad(loss, weights)[0], figures)
