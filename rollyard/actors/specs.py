"""What a policy's or a world's name on the command line stands for."""

import importlib
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from rollyard.models.card import Card, read_card
from rollyard.platform.contracts.case import Gripper
from rollyard.platform.contracts.policy import Policy
from rollyard.platform.contracts.world import World
from rollyard.platform.errors import RollyardError
from rollyard.platform.store.store import Store

if TYPE_CHECKING:
    from rollyard.platform.sim.world import SimWorld


@dataclass(frozen=True)
class PolicySpec:
    name: str
    kind: Literal["teacher", "sys1", "class"]
    folder: Path  # the checkpoint, or where a user's module is looked for first

    @classmethod
    def parse(cls, name: str) -> Self:
        if name == "teacher":
            return cls(name, "teacher", Path())
        if name.startswith("sys1:"):
            return cls(name, "sys1", Path(name.removeprefix("sys1:")).expanduser().resolve())
        if re.fullmatch(r"\w[\w.]*:\w+", name):
            return cls(name, "class", Path.cwd())
        raise RollyardError(f"Unknown policy '{name}'. Give teacher, sys1:DIR or module:Class.")

    @property
    def card(self) -> Card | None:
        return read_card(self.folder, "sys1") if self.kind == "sys1" else None

    @property
    def digests(self) -> dict[str, str]:
        return {self.name: Store(self.folder).digest} if self.card else {}

    def load(self, simulator: "SimWorld", gripper: Gripper, device: str) -> Policy:
        if self.kind == "teacher":
            from rollyard.platform.sim.teacher import Teacher

            return Teacher(simulator)
        if self.kind == "sys1":
            from rollyard.models.sys1.policy import Sys1Policy

            return Sys1Policy(self.folder, gripper, device)
        return self._users_policy()

    def _users_policy(self) -> Policy:
        module, _, name = self.name.partition(":")
        sys.path.insert(0, str(self.folder))
        try:
            policy = getattr(importlib.import_module(module), name)()
        except Exception as error:  # the user's code may raise anything
            raise RollyardError(
                f"Cannot make policy {self.name}: {error!r}. The module must be installed or in "
                f"{self.folder}, and the class must take no arguments."
            ) from None
        if not callable(getattr(policy, "decide", None)):
            raise RollyardError(f"Policy {self.name} has no decide(requests) method. Add one.")
        return policy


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
