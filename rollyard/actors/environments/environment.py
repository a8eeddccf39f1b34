"""What every kind of `--env` must say, and the two kinds that need little more."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import ClassVar

from rollyard.platform.core.case import Case, Split
from rollyard.platform.core.plugins import UserClass
from rollyard.platform.core.seeding import stable_id
from rollyard.platform.core.world import World
from rollyard.platform.rollout.case_list import SeededCases, Stream
from rollyard.platform.rollout.guards import GuardedWorld
from rollyard.platform.storage.location import Location
from rollyard.platform.worlds.mujoco.render_backend import Backend


@dataclass(frozen=True)
class Opening:
    """What a worker has, to open a world with."""

    simulator: Callable[[], World] | None  # makes one for the job's scenes, if it has any
    backend: Backend
    device: str
    here: bool = False  # all in this process


class Environment:
    """Small and picklable."""

    lanes: ClassVar[int] = 2  # worlds on a worker, so that one moves while a policy thinks
    needs_gpu: ClassVar[bool] = False  # under `--device cuda`
    has_native: ClassVar[bool] = False  # an observation of its own, which `act` reads

    @property
    def is_large(self) -> bool:
        """Whether a GPU has room for only one of it."""
        return False

    @property
    def replays_as(self) -> str:
        """Its name, if that and a case's seed are enough to run the case again."""
        return ""

    @property
    def digests(self) -> dict[str, str]:
        """Of all that decides its rollouts."""
        return {}

    @property
    def native_is_privileged(self) -> bool:
        """Whether its own observation holds more than the robot senses."""
        return False

    @property
    def native_needs_drawing(self) -> bool:
        """Whether its own observation has its images only if the frame is drawn."""
        return False

    @property
    def packages(self) -> dict[str, str]:
        """The versions of any that it runs on, beside Rollyard's own."""
        return {}

    def slots(self, wanted: int) -> int:
        """How many rollouts a worker has under way."""
        return wanted

    @property
    def has_teacher(self) -> bool:
        """False if it is known to have none."""
        return True

    def require_teacher(self) -> None:
        """Raises an error that says what to do without one."""

    @property
    def reads(self) -> list[Location | None]:
        return []

    def seeded_cases(self, stream: Stream, seed: int, split: Split) -> SeededCases | None:
        """None if tasks draw its scenes."""
        return None

    def open(self, opening: Opening) -> World:
        raise NotImplementedError

    def controls(self, world: World, cases: Sequence[Case], units: range) -> Counter[str]:
        """Checks of the world itself, as counts to store with the rollouts of these cases."""
        return Counter()


class Simulator(Environment):
    def open(self, opening: Opening) -> World:
        assert opening.simulator
        return opening.simulator()


@dataclass(frozen=True)
class UserWorld(Environment):
    world: UserClass

    @property
    def replays_as(self) -> str:
        return self.world.name

    @property
    def digests(self) -> dict[str, str]:
        return {"env": stable_id(self.world.name, self.world.digest)}

    def seeded_cases(self, stream: Stream, seed: int, split: Split) -> SeededCases:
        with closing(GuardedWorld(self.world.make())) as world:
            cases = seeded_cases_of(world, self.world.name.partition(":")[2], stream, seed, split)
        return replace(cases, salt=self.digests["env"])

    def open(self, opening: Opening) -> World:
        return GuardedWorld(self.world.make())


def seeded_cases_of(
    world: World, name: str, stream: Stream, seed: int, split: Split
) -> SeededCases:
    return SeededCases(
        {name: world.instruction},
        world.embodiment,
        world.time_limit,
        world.rule,
        stream,
        seed,
        split,
    )
