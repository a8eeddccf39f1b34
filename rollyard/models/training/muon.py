"""Muon: a layer's matrix steps along its momentum with every singular value set to about 1."""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor, distributed

type Matrix = tuple[int, int, int]  # where it begins in the flat weights, its rows and its columns

_QUINTIC, _ITERATIONS = (3.4445, -4.775, 2.0315), 5
_ADAM_SIZE = 0.2  # the root mean square of AdamW's usual step, so that one rate serves both


class Muon:
    """Hooks that replace AdamW's step for the matrices. Its state is AdamW's first moment.

    torch's own Muon takes whole matrices, and ZeRO gives a worker one stretch of a flat tensor.
    """

    def __init__(self, adam: torch.optim.Optimizer, matrices: Sequence[Matrix]) -> None:
        self._starts: dict[tuple[int, int], list[int]] = defaultdict(list)
        for start, rows, columns in matrices:
            self._starts[rows, columns].append(start)
        self._before = torch.empty(0)
        adam.register_step_pre_hook(self._keep)
        adam.register_step_post_hook(self._step)

    def _keep(self, adam: torch.optim.Optimizer, *_: object) -> None:
        self._before = adam.param_groups[0]["params"][0].detach().clone()

    @torch.no_grad()
    def _step(self, adam: torch.optim.Optimizer, *_: object) -> None:
        group, rank = adam.param_groups[0], distributed.get_rank()
        (shard,), rate = group["params"], group["lr"]
        momentum = shard.new_empty(distributed.get_world_size(), len(shard))
        ahead = shard.grad.lerp(adam.state[shard]["exp_avg"], group["betas"][0])
        distributed.all_gather([*momentum], ahead)

        steps, replaced = torch.zeros_like(momentum), torch.zeros_like(momentum, dtype=torch.bool)
        for (rows, columns), starts in self._starts.items():
            places = [slice(start, start + rows * columns) for start in starts]
            matrices = torch.stack([momentum.view(-1)[each] for each in places])
            found = _orthogonal(matrices.view(-1, rows, columns)).flatten(1)
            for place, step in zip(places, found * max(rows, columns) ** 0.5, strict=True):
                steps.view(-1)[place], replaced.view(-1)[place] = step, True

        after = self._before * (1 - rate * group["weight_decay"]) - rate * _ADAM_SIZE * steps[rank]
        shard.copy_(torch.where(replaced[rank], after, shard))


def _orthogonal(matrices: Tensor) -> Tensor:
    """By Newton and Schulz's iteration, on `[N, rows, columns]`."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT).mT
    found = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
    found = found.bfloat16() if found.is_cuda else found
    linear, cubic, quintic = _QUINTIC
    for _ in range(_ITERATIONS):
        gram = found @ found.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        found = torch.baddbmm(found, polynomial, found, beta=linear)
    return found
