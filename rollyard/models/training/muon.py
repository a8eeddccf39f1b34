"""Muon: a layer's matrix steps along its momentum with every singular value set to about 1."""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor, distributed

from rollyard.models.config import TrainerConfig

type Place = tuple[int, int, int]  # where a matrix begins in flat weights, its rows and its columns

_QUINTIC, _ITERATIONS = (3.4445, -4.775, 2.0315), 5
_ADAM_SIZE = 0.2  # the root mean square of AdamW's usual step, so that one rate serves both


def optimiser_of(
    weights: Sequence[Tensor], places: Sequence[Sequence[Place]], config: TrainerConfig
) -> torch.optim.AdamW:
    """`places` are those of the layers' matrices, in each of the flat `weights`."""
    # torch's AdamW, because DeepSpeed's own needs a compiler on every worker.
    adam = torch.optim.AdamW(
        weights, config.learning_rate, (0.9, 0.98), weight_decay=config.weight_decay
    )
    if config.optimiser == "muon":
        Muon(adam, places, torch.bfloat16 if config.precision == "bf16" else torch.float32)
    return adam


class Muon:
    """Hooks that replace AdamW's step for the matrices. Its state is AdamW's first moment.

    torch's own Muon takes whole matrices, and ZeRO gives a worker one stretch of a flat tensor.
    """

    def __init__(
        self, adam: torch.optim.Optimizer, places: Sequence[Sequence[Place]], dtype: torch.dtype
    ) -> None:
        self._places, self._dtype, self._before = places, dtype, list[Tensor]()
        adam.register_step_pre_hook(self._keep)
        adam.register_step_post_hook(self._step)

    def _keep(self, adam: torch.optim.Optimizer, *_: object) -> None:
        self._before = [each.detach().clone() for each in adam.param_groups[0]["params"]]

    @torch.no_grad()
    def _step(self, adam: torch.optim.Optimizer, *_: object) -> None:
        group, rate = adam.param_groups[0], adam.param_groups[0]["lr"]
        for shard, before, places in zip(group["params"], self._before, self._places, strict=True):
            ahead = shard.grad.lerp(adam.state[shard]["exp_avg"], group["betas"][0])
            steps, replaced = _own_steps(ahead, places, self._dtype)
            after = before * (1 - rate * group["weight_decay"]) - rate * _ADAM_SIZE * steps
            shard.copy_(torch.where(replaced, after, shard))


def _own_steps(ahead: Tensor, places: Sequence[Place], dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """For this worker's stretch of the momentum, with flags for what lies in a matrix."""
    momentum = ahead.new_empty(distributed.get_world_size(), len(ahead))
    distributed.all_gather([*momentum], ahead)
    by_shape = defaultdict(list)
    for start, rows, columns in places:
        by_shape[rows, columns].append(slice(start, start + rows * columns))

    steps, replaced = torch.zeros_like(momentum), torch.zeros_like(momentum, dtype=torch.bool)
    for (rows, columns), stretches in by_shape.items():
        matrices = torch.stack([momentum.view(-1)[each] for each in stretches])
        found = _orthogonal(matrices.view(-1, rows, columns), dtype).flatten(1)
        for stretch, step in zip(stretches, found * max(rows, columns) ** 0.5, strict=True):
            steps.view(-1)[stretch], replaced.view(-1)[stretch] = step, True
    return steps[distributed.get_rank()], replaced[distributed.get_rank()]


def _orthogonal(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """By Newton and Schulz's iteration, on `[N, rows, columns]`."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT, dtype).mT
    found = (matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)).to(dtype)
    linear, cubic, quintic = _QUINTIC
    for _ in range(_ITERATIONS):
        gram = found @ found.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        found = torch.baddbmm(found, polynomial, found, beta=linear)
    return found
