"""A step's losses, summed over the workers."""

from collections.abc import Sequence

import torch
from torch import Tensor, distributed

from rollyard.models.training.history import TOTAL
from rollyard.models.training.learner import Term


class Figures:
    """They leave the GPU in the background, so only `read` waits for it."""

    @torch.no_grad()
    def __init__(self, passes: Sequence[dict[str, Term]], extra: float = 0.0) -> None:
        self._weights = {name: term.weight for name, term in passes[0].items()}
        terms = [term for each in passes for term in each.values()]
        pairs = [torch.stack([getattr(t, field) for t in terms]) for field in ("total", "count")]
        own = torch.stack(pairs).view(2, len(passes), -1).sum(1).flatten()
        distributed.all_reduce(shared := torch.cat([own, on_device([extra])]))

        self._sums = shared.to("cpu", non_blocking=True)
        self._arrival = torch.cuda.current_stream().record_event() if shared.is_cuda else None

    def read(self) -> tuple[dict[str, float], float]:
        """The whole loss with each term's mean, and the workers' sum of `extra`."""
        if self._arrival:
            self._arrival.synchronize()
        *sums, extra = self._sums.tolist()
        pairs = zip(self._weights, sums, sums[len(self._weights) :], strict=False)
        means = {name: total / max(count, 1) for name, total, count in pairs}
        means = {TOTAL: sum(self._weights[name] * mean for name, mean in means.items()), **means}
        return {name: float(f"{value:.4g}") for name, value in means.items()}, extra


def group_device() -> str:
    return "cuda" if distributed.get_backend() == "nccl" else "cpu"


def on_device(values: Sequence[float]) -> Tensor:
    device = group_device()
    here = torch.tensor(values, dtype=torch.float32, pin_memory=device == "cuda")
    return here.to(device, non_blocking=True)
