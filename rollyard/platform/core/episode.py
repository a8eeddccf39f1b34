"""The Episode interface: what collection, replay, import and every rollout write."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, SerializeAsAny

from rollyard.platform.core.case import Case, Domain, SceneCase
from rollyard.platform.core.config import Config
from rollyard.platform.core.embodiment import Channel, Embodiment
from rollyard.platform.core.mapping import Imported
from rollyard.platform.core.observation import ArmState, Observation
from rollyard.platform.core.plugins import task_module
from rollyard.platform.core.policy import Rejection, Status

type DrawnBy = Literal["opengl", "warp"]
type Origin = Literal["simulated", "replayed", "imported", "real", "twin", "generated"]

OWN_LICENCE = "generated with Rollyard"
SUCCESS_CHANNEL = "env.success"  # for each frame, whether an environment called its task done
SIMULATOR = "sim"  # Rollyard's own
ROBOSUITE = "robosuite-demo:"  # and the task, for a demonstration that brings its states and scene


class Outcome(StrEnum):
    """How any rollout can end. A task may name its own kinds of failure besides."""

    SUCCESS = "success"
    FAILED = "failed"  # for a reason that the task does not name
    TIMEOUT = "timeout"
    ESCALATED = "escalated"
    WENT_AHEAD = "went_ahead"  # with a request that it should have refused
    REJECTED = "rejected"  # by Sys0, three times in a row
    MALFORMED = "malformed"  # NaN, the wrong shape, or text that is not a plan
    CRASHED = "crashed"
    HUNG = "hung"
    REFUSED = "refused"
    OVER_BUDGET = "over_budget"
    STOPPED = "stopped"  # by a rig's watchdog or limits
    UNJUDGED = "unjudged"  # nothing and nobody has said whether it succeeded


# The policy gave no usable reply.
FAULTS = (Outcome.MALFORMED, Outcome.CRASHED, Outcome.HUNG, Outcome.REFUSED, Outcome.OVER_BUDGET)
# The rollout loop ended the trial, whatever the world held.
CUT_SHORT = (
    Outcome.TIMEOUT,
    Outcome.ESCALATED,
    Outcome.WENT_AHEAD,
    Outcome.REJECTED,
    Outcome.STOPPED,
    *FAULTS,
)


class Event(Config):
    frame: int
    kind: str
    """close, open, grasp, release, goal, trouble, or one of its task's own."""


class Round(Config):
    """One decision of the policy."""

    frame: int
    """The frame that it observed."""
    plan_start: float
    status: Status
    phase: str | None
    rejection: Rejection | None
    waypoints: int
    """How many rows of the requested track are its own."""
    disturbed: bool = False
    """Whether a staged error or injected noise moved the arm off this plan."""


class Perturbation(Config):
    """How a replay differs from its source, and what came of it."""

    source: str
    family: str
    start_frame: int
    """The last frame that is the same as the source's."""
    verified: bool
    """Whether it is a failure that passed its family's physical test."""
    pair: str | None = None
    """Shared by the two episodes on either side of a boundary."""
    offset: tuple[float, ...] = ()
    """By which the hand or an object was moved (m)."""
    figures: dict[str, float] = {}
    """Whatever else its family set or measured."""


class Failure(Config):
    """Where and when an episode visibly went wrong."""

    stage: str
    frame: int
    time: float
    explanation: str
    """One sentence. Its directions are as the robot sees them from its base."""
    object: int | None = None
    """The one of the scene that went wrong."""


class Correction(Config):
    """Of an episode that is a failure up to a frame, and the teacher's recovery from there."""

    of: str
    """The id of the episode that failed."""
    frame: int
    """The last frame that is the same as that one's. The actions after it are the teacher's."""
    time: float


class Annotation(Config):
    """Of an episode that a person has labelled."""

    by: str
    note: str = ""


def _typed_case(stored: Any) -> Any:
    if not isinstance(stored, Mapping) or "scene" not in stored:
        return stored
    module = task_module(stored["task_kind"], "case")
    return (module.CASE if module else SceneCase).model_validate(stored)


class EpisodeInfo(Config):
    id: str
    origin: Origin
    policy: str
    case: Annotated[SerializeAsAny[Case], BeforeValidator(_typed_case)]
    outcome: Annotated[Outcome | str, Field(union_mode="left_to_right")]
    events: tuple[Event, ...] = ()
    rounds: tuple[Round, ...] = ()
    perturbation: Perturbation | None = None
    failure: Failure | None = Field(None, exclude_if=lambda failure: failure is None)
    """Of a failed episode, or of the failure that a correction recovers from."""
    correction: Correction | None = Field(None, exclude_if=lambda correction: correction is None)
    annotation: Annotation | None = Field(None, exclude_if=lambda annotation: annotation is None)
    collisions: int | None = None
    """Times that the robot met the table or an object that its goal is not about, if known."""
    figures: dict[str, float] = {}
    """What its world measured, such as an environment's `return`."""
    simulator: str = ""
    """What can run it again: `sim`, an environment's name, or a demonstration's simulator."""
    domain: Domain | None = "sim"
    credit: str = ""
    """Who made it, if Rollyard did not."""
    licence: str = OWN_LICENCE
    sync_tolerance: float | None = None
    """How far a row may be from a camera's nearest frame (s), where they have two clocks."""
    imported: Imported | None = None
    """The source and the mapping that it was read with. Only `formats` looks at it."""

    @property
    def success(self) -> bool:
        return self.outcome == Outcome.SUCCESS

    @property
    def failed(self) -> bool:
        return self.outcome not in (Outcome.SUCCESS, Outcome.UNJUDGED)

    @property
    def source(self) -> str:
        """The id of the episode that this one derives from, or its own."""
        return self.perturbation.source if self.perturbation else self.id

    @property
    def name(self) -> str:
        """What its owner knows it by."""
        return self.imported.episode if self.imported else self.id

    def frames_of(self, kind: str) -> list[int]:
        return [event.frame for event in self.events if event.kind == kind]


MOST_PRINTED = 4000  # characters that a rollout keeps


class Conduct(Config):
    """How an episode was run. This differs from run to run, so no digest covers it."""

    latencies: tuple[float, ...] = ()
    """Of each reply, without any wait for its turn (s)."""
    batches: tuple[int, ...] = ()
    """How many requests were answered together with each."""
    usage: dict[str, int] = {}
    """Calls, tokens, format errors and retried connections."""
    restarts: tuple[str, ...] = ()
    """Why each earlier attempt was given up. None of these is charged to the policy."""
    detail: str = ""
    """Of a fault."""
    printed: str = Field("", exclude_if=lambda text: not text)
    """The end of what the policy's process printed, with any traceback."""
    rejections: tuple[str, ...] = Field((), exclude_if=lambda reasons: not reasons)
    """For each plan that Sys0 rejected, the limit that it broke and by how much."""
    drawn_by: DrawnBy = Field("opengl", exclude_if=lambda name: name == "opengl")
    """Of one of Rollyard's own scenes."""


@dataclass(frozen=True, slots=True)
class ArmTrack:
    """Arm states over T frames, for E end effectors. J and E may be 0."""

    joints: np.ndarray  # [T, J]
    tcp: np.ndarray  # [T, E, 7]
    gripper: np.ndarray  # [T, E]
    via: np.ndarray | None = None  # [T, K, J + E]
    vector: np.ndarray | None = None  # [T, S], the embodiment's other channels

    @classmethod
    def of(cls, states: Sequence[ArmState]) -> Self:
        via = None
        if states[-1].via is not None:
            rows = (state.knot if state.via is None else state.via for state in states)
            via = np.array([np.broadcast_to(row, states[-1].via.shape) for row in rows])
        hands, own = states[0].tcp.size // 7, states[0].vector is not None
        return cls(
            joints=np.array([state.joints for state in states]),
            tcp=np.array([state.tcp for state in states]).reshape(len(states), hands, 7),
            gripper=np.array([x.gripper for x in states]).reshape(len(states), -1)[:, :hands],
            via=via,
            vector=np.array([state.vector for state in states]) if own else None,
        )

    def taken(self, frames: np.ndarray) -> "ArmTrack":
        """Without the set-points between frames."""
        vector = None if self.vector is None else self.vector[frames]
        return ArmTrack(self.joints[frames], self.tcp[frames], self.gripper[frames], None, vector)

    def by_channel(self, channels: Sequence[Channel]) -> Iterator[tuple[Channel, np.ndarray]]:
        """Each with its numbers `[T, size]`."""
        used = dict.fromkeys(("vector", "joints", "tcp", "gripper"), 0)
        for each in channels:
            start, used[each.track] = used[each.track], used[each.track] + each.size
            numbers = getattr(self, each.track).reshape(len(self.tcp), -1)
            yield each, numbers[:, start : start + each.size]

    def at(self, frame: int) -> ArmState:
        via = None if self.via is None else self.via[frame]
        vector = None if self.vector is None else self.vector[frame]
        if not self.tcp.shape[1]:
            return ArmState(self.joints[frame], np.empty(0), 0.0, via, vector)
        if self.tcp.shape[1] > 1:
            return ArmState(self.joints[frame], self.tcp[frame], self.gripper[frame], via, vector)
        opening = float(self.gripper[frame, 0])
        return ArmState(self.joints[frame], self.tcp[frame, 0], opening, via, vector)


@dataclass(frozen=True, slots=True)
class WaypointTrack:
    """The W waypoints of every plan, end to end, whether or not Sys0 passed them."""

    times: np.ndarray  # [W], s after their plan's start
    tcp: np.ndarray  # [W, E, 7]
    gripper: np.ndarray  # [W, E]


@dataclass(frozen=True, slots=True)
class ViewTrack:
    """A camera's frames with their own times. There need not be one for each row."""

    times: np.ndarray  # [F], s
    frames: np.ndarray  # uint8 [F, H, W, 3]

    def nearest(self, time: float) -> np.ndarray:
        return self.frames[np.abs(self.times - time).argmin()]


@dataclass(frozen=True, slots=True)
class TruthTrack:
    """Privileged state of N objects. It makes labels and replays, and never a student's input."""

    object_poses: np.ndarray  # [T, N, 7]
    held: np.ndarray  # bool [T, N]: both fingers of a hand touch the object
    integration_state: np.ndarray  # [T, S], enough to continue exactly from any frame
    held_by: np.ndarray | None = None  # bool [T, E, N], where there are several hands

    def holding(self, arms: Sequence[int]) -> np.ndarray:
        """Flags `[T, N]`: whether each of these arms holds the object."""
        return self.held if self.held_by is None else self.held_by[:, arms].all(axis=1)


@dataclass(frozen=True, slots=True)
class Episode:
    info: EpisodeInfo
    times: np.ndarray  # [T], s
    views: Mapping[str, ViewTrack]
    measured: ArmTrack
    executed: ArmTrack  # row t is the set-point that led to frame t; row 0 is the start
    requested: WaypointTrack | None = None
    truth: TruthTrack | None = None
    reference: np.ndarray | None = None  # uint8 [H, W, 3]
    conduct: Conduct = field(default_factory=Conduct)
    channels: Mapping[str, np.ndarray] = field(
        default_factory=dict
    )  # privileged, or a source's own
    attachments: Mapping[str, str] = field(default_factory=dict)  # its scene and settings
    progress: np.ndarray | None = None  # [T], from 0 to 1, if its task can tell

    def __len__(self) -> int:
        return len(self.times)

    @property
    def embodiment(self) -> Embodiment:
        return self.info.case.embodiment

    def drawn_by(self, renderer: DrawnBy) -> Self:
        return replace(self, conduct=self.conduct.model_copy(update={"drawn_by": renderer}))

    def observation(self, frame: int) -> Observation:
        time = float(self.times[frame])
        return Observation(
            time=time,
            views={
                name: view.frames[frame] if len(view.frames) == len(self) else view.nearest(time)
                for name, view in self.views.items()
            },
            state=self.measured.at(frame),
            commanded=self.executed.at(frame),
            reference=self.reference,
        )

    @classmethod
    def recorded(
        cls,
        info: EpisodeInfo,
        observations: Sequence[Observation],
        requested: WaypointTrack | None,
        truth: TruthTrack | None,
        conduct: Conduct,
    ) -> Self:
        times = np.array([each.time for each in observations])
        views = {}
        for name in observations[0].views:
            rows = [row for row, each in enumerate(observations) if name in each.views]
            frames = np.stack([observations[row].views[name] for row in rows])
            views[name] = ViewTrack(times[rows], frames)
        measured = ArmTrack.of([each.state for each in observations])
        executed = ArmTrack.of([each.commanded for each in observations])
        reference = observations[0].reference
        return cls(info, times, views, measured, executed, requested, truth, reference, conduct)
