"""The optimiser of the trained matrices, of which each worker moves its own slices."""

from collections.abc import Iterator, Mapping

from torch import Tensor

from rollyard.models.config import TrainerConfig
from rollyard.models.training.muon import optimiser_of
from rollyard.models.training.sharding.exchange import Matrix, own_slice

WEIGHTS, MOMENTS = "weights", ("exp_avg", "exp_avg_sq")


class SliceOptimiser:
    def __init__(
        self,
        matrices: Mapping[str, Matrix],
        layers: Mapping[str, tuple[int, int]],
        config: TrainerConfig,
    ) -> None:
        """`layers` has the rows and columns of those that Muon may move."""
        self._matrices = matrices
        self._exact = {name: each.own.float() for name, each in matrices.items()}
        for name, each in self._exact.items():
            each.grad = matrices[name].gradient
        places = [[(0, *layers[name])] if name in layers else [] for name in matrices]
        self._adam = optimiser_of([*self._exact.values()], places, config)

    @property
    def gradients(self) -> list[Tensor]:
        return [each.grad for each in self._exact.values() if each.grad is not None]

    def step(self, rate: float) -> None:
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()
        self._adam.zero_grad(set_to_none=False)
        self._hand_over()

    def whole(self, kind: str) -> Iterator[tuple[str, Tensor]]:
        """The weights or a moment, one matrix at a time. Every worker must go through them."""
        for name, matrix in self._matrices.items():
            yield name, matrix.joined(self._own(name, kind))

    def restore(self, kind: str, wholes: Mapping[str, Tensor], steps: int) -> None:
        """After a step, which makes AdamW's state."""
        for name, exact in self._exact.items():
            self._own(name, kind).copy_(own_slice(wholes[name]))
            self._adam.state[exact]["step"].fill_(steps)
        self._hand_over()

    def _own(self, name: str, kind: str) -> Tensor:
        exact = self._exact[name]
        return exact if kind == WEIGHTS else self._adam.state[exact][kind]

    def _hand_over(self) -> None:
        for name, exact in self._exact.items():
            if exact.dtype != self._matrices[name].own.dtype:
                self._matrices[name].own.copy_(exact)
