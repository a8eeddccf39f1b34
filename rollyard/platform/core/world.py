"""The World interface, which the simulator, an environment, a world model and a rig all have."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

import numpy as np

from rollyard.platform.core.case import Case
from rollyard.platform.core.embodiment import Embodiment
from rollyard.platform.core.episode import Origin, TruthTrack
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.observation import ArmState, Observation
from rollyard.platform.core.policy import Decision, Request
from rollyard.platform.core.task import Task

type Motion = Sequence[ArmState]  # one command for each step: a set-point, or an action
type Drawing = Literal["for_policy", "for_record", "nothing"]


@dataclass(frozen=True, slots=True)
class Verdict:
    """How a rollout ended in the world, whatever the policy claimed."""

    outcome: str  # success, failed, unjudged, or a word for the kind of failure
    truth: TruthTrack | None = None
    collisions: int | None = None
    progress: np.ndarray | None = None  # [T], from 0 to 1
    figures: Mapping[str, float] = field(default_factory=dict)  # such as `return`
    channels: Mapping[str, np.ndarray] = field(default_factory=dict)  # privileged, each [T, ...]
    task: Task | None = None  # that read the truth, and whose stages can explain a failure


class LostError(RollyardError):
    """A simulator has crashed or hung, and the rollouts in some slots with it."""

    slots: Sequence[int]
    rest: Mapping[int, Any]  # what the call gave for the others


class World(ABC):
    """It holds a rollout in each of its numbered slots. Each slot resets and ends on its own."""

    origin: Origin = "simulated"
    # Set before a reset. Unless it is `for_policy`, no one looks at the last views of a step, and
    # a world may draw only what it wants recorded. With `nothing`, no recording is kept either.
    drawing: Drawing = "for_policy"

    # A world that draws its own first states, from `case.seed`, also says what they are of.
    embodiment: Embodiment
    instruction: str = ""
    time_limit: float = 30.0  # s
    rule: str = "The world's own verdict is `success`."

    @abstractmethod
    def reset(self, cases: Mapping[int, Case]) -> Mapping[int, Observation]:
        """Begin a rollout in each of these slots, in place of any earlier one."""

    @abstractmethod
    def step(self, motions: Mapping[int, Motion]) -> Mapping[int, Sequence[Observation]]:
        """For each of these slots, one observation after each command, up to one that has `ended`.

        The other slots stay as they are.
        """

    @abstractmethod
    def score(self, slots: Sequence[int]) -> Mapping[int, Verdict]:
        """For each of these slots, the verdict on what has happened since its reset."""

    def close(self) -> None:  # noqa: B027 (most worlds hold nothing)
        """Free whatever it holds."""

    def teach(self, request: Request) -> Decision:
        """What `teacher` does. `request.rollout` is the id of a case in one of the slots."""
        raise RollyardError(
            f"{type(self).__name__} has no teacher. Give it a `teach` method, or give --policy "
            "another policy."
        )


class Teacher:
    """A Policy like any other, except that its world tells it what to do."""

    def __init__(self, world: World) -> None:
        self._world = world

    def decide(self, requests: Sequence[Request]) -> list[Decision]:
        return [self._world.teach(each) for each in requests]


class Live(Protocol):
    """What a world must add if it holds one case, and moves on while the policy thinks."""

    stopped: bool  # a limit or a watchdog has ended the trial

    def expect(self, ahead: Motion) -> None:
        """What is to follow the next step's set-points, until a newer plan replaces it."""
