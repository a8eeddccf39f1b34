"""What a world's name on the command line stands for."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from rollyard.models.card import Card, read_card
from rollyard.platform.contracts.world import World
from rollyard.platform.errors import RollyardError
from rollyard.platform.store.store import Store

if TYPE_CHECKING:
    from rollyard.platform.sim.world import SimWorld


@dataclass(frozen=True)
class WorldSpec:
    checkpoint: Path | None = None  # None for the simulator
    judge: Path | None = None

    @classmethod
    def parse(cls, name: str, judge: Path | None) -> Self:
        if name.startswith("world:"):
            return cls(Path(name.removeprefix("world:")).expanduser().resolve(), judge)
        if name != "sim":
            raise RollyardError(f"Unknown environment '{name}'. Give sim or world:DIR.")
        if judge:
            raise RollyardError("The simulator scores from its own state. Leave --judge out.")
        return cls()

    @property
    def card(self) -> Card | None:
        card = read_card(self.checkpoint, "world") if self.checkpoint else None
        if card and self.judge and read_card(self.judge, "judge").data.views != card.data.views:
            raise RollyardError(f"{self.judge} knows other views. Train it on the world's shards.")
        return card

    @property
    def digests(self) -> dict[str, str]:
        folders = {"world": self.checkpoint, "judge": self.judge}
        return {name: Store(folder).digest for name, folder in folders.items() if folder}

    def load(self, simulator: "SimWorld", device: str) -> World:
        if not self.checkpoint:
            return simulator

        from rollyard.models.world.world import LearnedWorld

        return LearnedWorld(self.checkpoint, simulator.reset, self.judge, device)
