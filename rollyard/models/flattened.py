"""A network whose trained weights are one tensor."""

from typing import Any

import torch
from torch import Tensor, nn


class Flattened(nn.Module):
    """DeepSpeed does its work tensor by tensor, which took half of a small model's step on a GPU.

    It sees only the one tensor here, and none of a frozen backbone's. So every worker takes the
    same collective steps, whichever layers its examples use.
    """

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        trained = [(name, each) for name, each in network.named_parameters() if each.requires_grad]
        # Odd sizes go last, so that they put no matrix off the alignment of the fast kernels.
        trained.sort(key=lambda pair: -min(pair[1].numel() & -pair[1].numel(), 64))
        self._shapes = {name: each.shape for name, each in trained}
        self._sizes = [each.numel() for _, each in trained]
        places = (name.rpartition(".") for name in self._shapes)
        self._owners = [(network.get_submodule(owner), name) for owner, _, name in places]
        self._hidden = (network,)
        self.weights = nn.Parameter(torch.cat([each.detach().flatten() for _, each in trained]))

    def forward(self, batch: Any) -> Any:
        """With no batch, a loss that moves nothing."""
        if batch is None:
            return 0 * self.weights[0]
        # They stay in place, since checkpointed layers run again during the backward pass.
        pieces: Any = self.pieces(self.weights).values()
        for (owner, name), piece in zip(self._owners, pieces, strict=True):
            owner._parameters[name] = piece
        return self._hidden[0](batch)

    def pieces(self, weights: Tensor) -> dict[str, Tensor]:
        """By the network's own names."""
        parts = zip(self._shapes.items(), weights.split(self._sizes), strict=True)
        return {name: part.view(shape) for (name, shape), part in parts}
