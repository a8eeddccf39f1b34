"""The Policy interface: a batch of requests in, a batch of decisions out."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from rollyard.platform.contracts.observation import ArmState, Observation
from rollyard.platform.geometry.pose import top_down

HORIZON = 8  # waypoints in the plans of the teacher and Sys1
WAYPOINT_SPACING = 0.1  # s
HISTORY = 4  # rounds that a request remembers


class Status(StrEnum):
    EXECUTE = "execute"
    OBSERVE = "observe"
    COMPLETE = "complete"
    ESCALATE = "escalate"


class Phase(StrEnum):
    APPROACH = "approach"
    ALIGN = "align"
    CLOSE = "close"
    LIFT = "lift"
    VERIFY = "verify"
    RECOVER = "recover"


class Rejection(StrEnum):
    """Why Sys0 refused a plan."""

    MALFORMED = "malformed"
    VERSION = "version"
    AGE = "age"
    RANGE = "range"
    CONTINUITY = "continuity"
    IK = "ik"
    COLLISION = "collision"


@dataclass(frozen=True, slots=True)
class Plan:
    """Waypoints for the tool centre point, in the base frame."""

    times: np.ndarray  # [H], s after the plan's start
    tcp: np.ndarray  # [H, 7]
    gripper: np.ndarray  # [H], opening in m

    @classmethod
    def top_down(cls, positions: ArrayLike, yaws: ArrayLike, gripper: ArrayLike) -> Self:
        """Waypoints 0.1 s apart with the tool pointing down. A scalar serves every waypoint."""
        count = len(np.asarray(positions))
        return cls(
            times=WAYPOINT_SPACING * np.arange(1, count + 1),
            tcp=top_down(positions, np.full(count, yaws)),
            gripper=np.full(count, gripper, dtype=float),
        )


@dataclass(frozen=True, slots=True)
class Decision:
    """A policy's reply. `execute` needs a plan; any other status holds the arm."""

    status: Status
    plan: Plan | None = None
    phase: Phase | None = None


@dataclass(frozen=True, slots=True)
class Transition:
    """One earlier round: what was asked for, and what Sys0 really commanded."""

    time: float
    state: ArmState
    requested: Decision
    executed: Sequence[ArmState]
    rejection: Rejection | None


@dataclass(frozen=True, slots=True)
class Request:
    """All that a policy may know. It has no place for object poses or contacts."""

    rollout: str  # opaque, and constant through one rollout
    instruction: str
    version: int  # rises when the instruction changes
    observation: Observation
    plan_start: float  # s since the reset, when the reply will begin to move the arm
    history: Sequence[Transition] = ()  # the latest rounds, oldest first
    notes: Sequence[str] = ()  # earlier text, such as instructions since replaced
    reference: np.ndarray | None = None  # uint8 RGB: the picture that the instruction points to


class Policy(Protocol):
    def decide(self, requests: Sequence[Request]) -> Sequence[Decision]:
        """One decision for each request, in order."""
