"""A family of failure: the errands that it fits, its change, and its physical test."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rollyard.platform.core.case import SceneCase
from rollyard.platform.core.stage import Stage
from rollyard.platform.failures.config import ReplayConfig
from rollyard.platform.failures.staged.source import Replay, Source
from rollyard.platform.scenes.objects.asset import Asset
from rollyard.platform.scenes.objects.catalogue import Catalogue


@dataclass(frozen=True)
class Attempt:
    """What one source gave: a verified failure, or none, and replays to keep beside it."""

    failure: Replay | None = None
    others: tuple[Replay, ...] = ()


@dataclass(frozen=True)
class Errand:
    """The stages on one object of a case. No simulation is needed to tell what fits them."""

    case: SceneCase
    catalogue: Catalogue
    among: Sequence[Sequence[Stage]]
    number: int

    @classmethod
    def of(cls, source: Source) -> "Errand":
        number = source.errands.index(source.stages)
        return cls(source.case, source.catalogue, source.errands, number)

    @property
    def last(self) -> Stage:
        return self.among[self.number][-1]

    @property
    def shape(self) -> tuple[Asset, float]:
        """Of its object, with its scale."""
        thing = self.case.scene.objects[self.last.object]
        return self.catalogue.shape_of(self.case.scene.engine, thing), thing.scale

    def has(self, *kinds: str) -> bool:
        """Any of them."""
        return any(each.kind in kinds for each in self.among[self.number])


@dataclass(frozen=True)
class Family:
    weight: float  # in the usual mix
    fits: Callable[[Errand], object]
    make: Callable[[Source, np.random.Generator, ReplayConfig], Attempt]


def tested(replay: Replay | None, test: Callable[[Replay], object] = bool) -> Attempt:
    """It must have left the target's last stage undone, and pass the family's own test."""
    return Attempt(replay if replay and replay.undone and test(replay) else None)
