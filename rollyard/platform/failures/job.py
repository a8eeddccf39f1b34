"""What `perturb` needs of a way to replay episodes."""

from dataclasses import dataclass
from typing import Protocol

from rollyard.platform.failures.config import ReplayConfig
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.part import Contents
from rollyard.platform.worlds.mujoco.render_backend import Backend


class Maker(Protocol):
    def produce(self, units: range) -> Contents:
        """Failure number i for each unit i, with the counts that `perturb` reports."""


@dataclass(frozen=True)
class ReplayJob:
    source: Location
    indexes: tuple[int, ...]  # of the episodes that can be replayed
    config: ReplayConfig
    backend: Backend

    def start(self) -> Maker:
        raise NotImplementedError
