"""What a world's name on the command line stands for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

from rollyard.models.card import Cameras, Card, checkpoint_folder, read_card
from rollyard.platform.core.case import Case
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.world import World
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.starts import Starts
from rollyard.platform.storage.store import Store

if TYPE_CHECKING:
    from rollyard.models.world.imagination import Imagination
    from rollyard.platform.worlds.mujoco.world import SimWorld


@dataclass(frozen=True)
class WorldSpec:
    checkpoint: Location | None = None  # None for the simulator
    judge: Location | None = None
    starts: Location | None = None  # a store of first frames, in place of the simulator's

    @classmethod
    def parse(cls, name: str, judge: Location | None, starts: Location | None = None) -> Self:
        if name.startswith("world:"):
            return cls(checkpoint_folder(name.removeprefix("world:"), "world"), judge, starts)
        if name != "sim":
            raise RollyardError(
                f"Unknown environment '{name}'. Give sim, world:DIR or real:RIG.yaml."
            )
        return cls()

    @property
    def card(self) -> Card | None:
        return read_card(self.checkpoint, "world") if self.checkpoint else None

    @property
    def digests(self) -> dict[str, str]:
        folders = {"world": self.checkpoint, "judge": self.judge}
        return {name: Store(folder).digest for name, folder in folders.items() if folder}

    def require_cameras(self, wanted: Sequence[Cameras]) -> None:
        """The model and its judge must have been trained on them."""
        judge = read_card(self.judge, "judge") if self.judge else None
        for folder, card in ((self.checkpoint, self.card), (self.judge, judge)):
            if card and (unknown := {*wanted} - {*card.cameras}):
                raise RollyardError(
                    f"{folder} knows {' and '.join(map(str, card.cameras))}, not {unknown.pop()}. "
                    "Use those cameras, or train it further on the others with --init."
                )

    def require_robot(self, cases: Sequence[Case]) -> None:
        """One robot, which the model has been trained on."""
        card, robots = self.card, {each.scene.body: each.scene.robot for each in cases}
        names = [str(robot.body) if robot else "Rollyard's own arms" for robot in robots.values()]
        if len(names) > 1:
            raise RollyardError(f"Episodes of {names[0]} and {names[1]} are mixed. Give one kind.")
        if card and not card.knows(*robots):
            raise RollyardError(
                f"{self.checkpoint} has not learned {names[0]}. Train it further on such episodes "
                "with --init."
            )

    def image_size(self, case: Case) -> int:
        """An imported robot's frames are resized to what the model knows of its cameras."""
        rig = case.scene.rig
        if not case.scene.robot:
            return rig.image_size
        names = {camera.name for camera in rig.cameras}
        sizes = [x.image_size for x in self._cameras if {*x.views} == names] or [rig.image_size]
        return rig.image_size if rig.image_size in sizes else sizes[0]

    @cached_property
    def _cameras(self) -> Sequence[Cameras]:
        return card.cameras if (card := self.card) else ()

    def imagination(self, device: str) -> "Imagination":
        from rollyard.models.world.imagination import Imagination

        assert self.checkpoint
        return Imagination(self.checkpoint, self.judge, device)

    def load(self, simulator: "SimWorld", device: str) -> World:
        if not self.checkpoint:
            return simulator

        from rollyard.models.world.world import LearnedWorld

        if not self.starts:
            return LearnedWorld(self.imagination(device), simulator.reset)
        starts = Starts(self.starts, self.image_size)
        return LearnedWorld(self.imagination(device), starts.first_frames, starts.origin)
