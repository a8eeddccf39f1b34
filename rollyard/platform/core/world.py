"""The World interface, which the simulator, the world model and a real rig all have."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from rollyard.platform.core.case import Case
from rollyard.platform.core.episode import Origin, Outcome, TruthTrack
from rollyard.platform.core.observation import ArmState, Observation

type Motion = Sequence[ArmState]  # a plan as Sys0 passed it: one set-point a control period


@dataclass(frozen=True, slots=True)
class Verdict:
    """How a rollout ended in the world, whatever the policy claimed."""

    outcome: Outcome
    truth: TruthTrack | None = None
    collisions: int | None = None


class World(Protocol):
    origin: Origin

    def reset(self, cases: Sequence[Case]) -> Sequence[Observation]:
        """Begin one rollout for each case, ending any earlier ones."""

    def step(self, plans: Sequence[Motion]) -> Sequence[Sequence[Observation]]:
        """For each case, one observation after each set-point. An empty plan leaves it paused."""

    def score(self) -> Sequence[Verdict]:
        """For each case, the verdict on what has happened since the reset."""


class Live(Protocol):
    """What a world must add if it holds one case, and moves on while the policy thinks."""

    stopped: bool  # it has ended the trial by itself

    def expect(self, ahead: Motion) -> None:
        """What is to follow the next step's set-points, until a newer plan replaces it."""
