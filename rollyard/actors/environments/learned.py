"""`--env world:DIR`"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from rollyard.actors.environments.environment import Environment, Opening
from rollyard.models.card import Cameras, Card, read_card
from rollyard.models.exposure import read_exposure
from rollyard.platform.core.case import Case
from rollyard.platform.core.dressing import LookName
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.progress import warn
from rollyard.platform.core.world import World
from rollyard.platform.evaluation.trust.reach import CONTROLS_PASSED, CONTROLS_TRIED
from rollyard.platform.records.exposure import Exposure
from rollyard.platform.records.starts import Starts
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.store import Store

if TYPE_CHECKING:
    from rollyard.models.world.imagination import Imagination

WORLD = "The world model"  # in messages, and among its exposures
_CONTROLS = 8  # the first so many cases of a run are also tried by doing nothing


@dataclass(frozen=True)
class Learned(Environment):
    checkpoint: Location
    judge: Location | None = None
    starts: Location | None = None  # a store of first frames, in place of the simulator's

    lanes = 1  # it gains more from one whole batch than from overlap with the policy
    needs_gpu = True

    @cached_property
    def card(self) -> Card:
        return read_card(self.checkpoint, "world")

    @property
    def is_large(self) -> bool:
        return self.card.models.world.backbone != "compact"

    @property
    def digests(self) -> dict[str, str]:
        folders = {"world": self.checkpoint, "judge": self.judge}
        return {name: Store(folder).digest for name, folder in folders.items() if folder}

    @property
    def reads(self) -> list[Location | None]:
        return [self.checkpoint, self.judge, self.starts]

    def exposures(self) -> dict[str, Exposure]:
        folders = {WORLD: self.checkpoint, "The judge": self.judge}
        return {name: read_exposure(folder) for name, folder in folders.items() if folder}

    def stored_cases(self, keep_learned: bool) -> list[Case]:
        """Those of `starts`. Any that it was trained on come last, if at all."""
        assert self.starts
        starts = Starts(
            self.starts, self.card.resampling, Exposure.union(self.exposures().values())
        )
        if keep_learned or starts.unlearned == len(starts.cases):
            return starts.cases
        learned = (
            f"{self.checkpoint} was trained on {len(starts.cases) - starts.unlearned} of the "
            f"{len(starts.cases)} scenes of {self.starts}"
        )
        if not starts.unlearned:
            raise RollyardError(f"{learned}. Give other episodes, or add --keep-learned.")
        warn(f"{learned}. They are left out.")
        return starts.cases[: starts.unlearned]

    def require_cameras(self, wanted: Sequence[Cameras]) -> None:
        for folder, card in self._cards():
            if unknown := {*wanted} - {*card.cameras}:
                raise RollyardError(
                    f"{folder} knows {' and '.join(map(str, card.cameras))}, not {unknown.pop()}. "
                    "Use those cameras, or train it further on the others with --init."
                )

    def require_look(self, look: LookName) -> None:
        for folder, card in self._cards():
            if look not in (card.data.looks or ("plain",)):
                raise RollyardError(
                    f"{folder} has not seen the {look} look, so it can give no rate for it. Train "
                    f"it further with --init, on episodes of `collect --look {look}`."
                )

    def require_renderer(self, name: str) -> None:
        for folder, card in self._cards():
            if name not in (card.data.drawn_by or ("opengl",)):
                raise RollyardError(
                    f"{folder} has seen nothing that {name} drew, so it can give no rate for that. "
                    "Use the renderer of its episodes, or train it further on these with --init."
                )

    def _cards(self) -> list[tuple[Location, Card]]:
        """The model and its judge must both have been trained on what they are shown."""
        judge = [(self.judge, read_card(self.judge, "judge"))] if self.judge else []
        return [(self.checkpoint, self.card), *judge]

    def require_robots(self, cases: Sequence[Case]) -> None:
        for key, robot in {each.embodiment.key: each.embodiment for each in cases}.items():
            if not self.card.knows(key):
                raise RollyardError(
                    f"{self.checkpoint} has not learned {robot}. Train it further on such episodes "
                    "with --init."
                )

    def imagination(self, device: str) -> "Imagination":
        from rollyard.models.world.imagination import Imagination

        return Imagination(self.checkpoint, self.judge, device)

    def open(self, opening: Opening) -> World:
        from rollyard.models.world.world import LearnedWorld

        imagination = self.imagination(opening.device)
        if not self.starts:
            assert opening.simulator
            return LearnedWorld(imagination, opening.simulator().reset, "sim")
        starts = Starts(self.starts, self.card.resampling)
        return LearnedWorld(imagination, starts.first_frames, starts.domain)

    def controls(self, world: World, cases: Sequence[Case], units: range) -> Counter[str]:
        from rollyard.models.world.world import LearnedWorld

        assert isinstance(world, LearnedWorld)
        counts = Counter[str]()
        for case in cases[: max(_CONTROLS - units.start, 0)]:
            counts[f"{CONTROLS_TRIED}.{case.id}"] += 1
            counts[f"{CONTROLS_PASSED}.{case.id}"] += world.rewards_idling(case)
        return counts
