"""The Policy interface: a batch of requests in, a batch of decisions out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from rollyard.platform.core.embodiment import Camera, Embodiment
from rollyard.platform.core.geometry.pose import top_down
from rollyard.platform.core.observation import ArmState, Observation

HORIZON = 8  # waypoints in the plans of the teacher and Sys1
WAYPOINT_SPACING = 0.1  # s
HISTORY = 4  # rounds that a request remembers
WAYPOINT_SIZE = 8  # numbers for each hand: a pose and an opening
NOT_FINITE = "holds NaN or infinity"


class Status(StrEnum):
    EXECUTE = "execute"
    OBSERVE = "observe"
    COMPLETE = "complete"
    ESCALATE = "escalate"


class Rejection(StrEnum):
    """Why Sys0 refused a plan."""

    MALFORMED = "malformed"
    VERSION = "version"
    AGE = "age"
    DRIFT = "drift"
    RANGE = "range"
    CONTINUITY = "continuity"
    IK = "ik"
    COLLISION = "collision"


@dataclass(frozen=True, slots=True)
class Plan:
    """Waypoints for the tool centre point, in the base frame.

    For E arms, `tcp` is `[H, E, 7]` and `gripper` is `[H, E]`.
    """

    times: np.ndarray  # [H], s after the plan's start
    tcp: np.ndarray  # [H, 7]
    gripper: np.ndarray  # [H], opening in m
    actions: np.ndarray | None = None  # [H, A], in place of waypoints

    @classmethod
    def of_actions(cls, actions: ArrayLike) -> Self:
        """Rows `[H, A]` of the embodiment's own actions, at its rate."""
        rows = np.array(actions)
        rows = rows if rows.dtype.kind == "f" else rows.astype(float)
        return cls(np.empty(0), np.empty((0, 7)), np.empty(0), rows)

    @classmethod
    def of_rows(cls, times: np.ndarray, rows: np.ndarray) -> Self:
        """Each row holds a pose and an opening, for one hand after another."""
        if rows.shape[1] > WAYPOINT_SIZE and not rows.shape[1] % WAYPOINT_SIZE:
            rows = rows.reshape(len(rows), -1, WAYPOINT_SIZE)
        return cls(times, rows[..., :-1], rows[..., -1])

    @classmethod
    def together(cls, plans: Sequence["Plan"]) -> Self:
        """One plan for several arms, from one for each. They must have the same times."""
        if any(not np.array_equal(each.times, plans[0].times) for each in plans):
            raise ValueError("give every arm's plan the same times")
        return cls.of_rows(plans[0].times, np.hstack([each.rows for each in plans]))

    @classmethod
    def top_down(cls, positions: ArrayLike, yaws: ArrayLike, gripper: ArrayLike) -> Self:
        """Waypoints 0.1 s apart with the tool pointing down. A scalar serves every waypoint."""
        count = len(np.asarray(positions))
        return cls(
            times=WAYPOINT_SPACING * np.arange(1, count + 1),
            tcp=top_down(positions, np.full(count, yaws)),
            gripper=np.full(count, gripper, dtype=float),
        )

    @property
    def rows(self) -> np.ndarray:
        """As `of_rows` takes them."""
        return np.concatenate([self.tcp, self.gripper[..., None]], -1).reshape(len(self.times), -1)

    @property
    def hands(self) -> int:
        return self.tcp.shape[1] if self.tcp.ndim == 3 else 1

    def shifted(self, offset: ArrayLike) -> Self:
        """The same plan with `[3]` or `[H, 3]` metres added to its positions."""
        tcp = self.tcp.copy()
        tcp.swapaxes(0, -2)[..., :3] += offset
        return replace(self, tcp=tcp)

    def turned(self, angles: np.ndarray) -> Self:
        """The same plan with the tool turned about the vertical by `[H]` radians."""
        tcp, (w, x, y, z) = self.tcp.copy(), self.tcp.T[3:]
        tcp.T[3:] = np.cos(angles / 2) * self.tcp.T[3:] + np.sin(angles / 2) * [-z, -y, x, w]
        return replace(self, tcp=tcp)

    def flaw(self) -> str | None:
        """Why this is no plan at all, if it is not."""
        if (actions := self.actions) is not None:
            if actions.ndim != 2 or not actions.size:
                return f"actions must have shape [H, A], not {list(actions.shape)}"
            return None if np.isfinite(actions).all() else f"the plan {NOT_FINITE}"
        count, arrays = self.times.size, (self.times, self.tcp, self.gripper)
        shapes = [array.shape for array in arrays]
        lead = (count, self.hands) if self.hands > 1 else (count,)
        if not count or shapes != [(count,), (*lead, 7), lead]:
            return f"times, tcp and gripper must have shapes [H], [H, 7] and [H], not {shapes}"
        if not all(np.isfinite(array).all() for array in arrays):
            return f"the plan {NOT_FINITE}"
        if (np.diff(self.times, prepend=0.0) <= 0).any():
            return "the plan's times must be above 0 and rise"
        if np.abs(np.linalg.norm(self.tcp[..., 3:], axis=-1) - 1).max() > 1e-3:
            return "the plan's quaternions must have length 1"
        return None


@dataclass(frozen=True, slots=True)
class Decision:
    """A policy's reply. `execute` needs a plan; any other status holds the arm."""

    status: Status
    plan: Plan | None = None
    phase: str | None = None  # of the task, if the policy tells them apart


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
    history: Sequence[Transition] = ()  # the latest rounds, oldest first; empty at the start
    notes: Sequence[str] = ()  # earlier text, such as instructions since replaced
    reference: np.ndarray | None = None  # uint8 RGB: the picture that the instruction points to
    cameras: Sequence[Camera] = ()  # calibration, under geometry condition G1 only
    embodiment: Embodiment | None = None  # None only from a client that does not say
    lasts: float = 0.0  # s until the next request, in a world that does not wait for a plan's end


class Policy(Protocol):
    def decide(self, requests: Sequence[Request]) -> Sequence[Decision]:
        """One decision for each request, in order."""
