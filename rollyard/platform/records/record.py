"""The rows of a shard's tables. An integer that names a frame or picture is a row of its arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rollyard.platform.core.config import Config
from rollyard.platform.core.episode import OWN_LICENCE
from rollyard.platform.core.policy import WAYPOINT_SPACING, Plan

type RecordKind = Literal["T", "B", "G"]

KINDS: tuple[RecordKind, ...] = ("T", "B", "G")
UNKNOWN = "unknown"


class Group(Config):
    """Records that share any of these are not independent."""

    episode: str
    family: str = ""
    rig: str = ""


class Step(Config):
    """One earlier round. Each arm state is x, y, z, yaw and the gripper's opening."""

    time: float
    state: tuple[float, ...]
    requested: tuple[float, ...] | None
    """Where the policy's plan ended; None without a plan."""
    executed: tuple[float, ...]
    """The set-point at the round's end."""
    result: tuple[float, ...]


class Inputs(Config):
    """All that a student sees. None of it is privileged or from after `observed_until`."""

    observed_until: float = 0.0
    plan_start: float = 0.0
    frame: int | None = None
    picture: int | None = None
    reference: int | None = None
    embodiment: str = ""
    """Its key."""
    instruction: str = ""
    notes: tuple[str, ...] = ()
    history: tuple[Step, ...] = ()
    question: str = ""
    candidates: tuple[str, ...] = ()
    output_schema: Literal["trajectory", "choice"]


class Mask(Config):
    """Which targets may be trained on."""

    path: bool = False
    phase: bool = False
    timing: bool = False
    """The plan's actual start is known, so the path may teach how to meet a delay."""


class ObjectTruth(Config):
    """Privileged: one object as the simulator knows it."""

    noun: str
    colour: str
    role: str
    """`target`; `partner` for the other of a moved object and its destination; `avoid` for the
    middle of a keep-out zone; or empty."""
    position: tuple[float, float, float]
    radius: float
    grasp: tuple[float, ...]
    """The teacher's: x, y, z and yaw of the TCP. For what cannot be picked up, its site, and the
    way that this leans."""
    held: bool
    spots: tuple[tuple[float, ...], ...]
    """In the order of `VIEWS`: its centre's column and row and its radius, as image fractions."""

    @property
    def description(self) -> str:
        return f"{self.colour} {self.noun}".strip()


class Targets(Config):
    tcp: tuple[tuple[float, ...], ...] = ()
    """Poses at 0.1 s, 0.2 s and so on after the plan's start. Those of two hands share a row."""
    gripper: tuple[float, ...] = ()
    """For each pose."""
    actions: tuple[tuple[float, ...], ...] = ()
    """The robot's own, at its own rate. There are fewer near an episode's end."""
    phase: str | None = None
    status: str | None = None
    answers: tuple[int, ...] = ()
    """The valid candidates."""
    objects: tuple[ObjectTruth, ...] = ()
    mask: Mask = Mask()

    @property
    def plan(self) -> Plan:
        """Of a record that has a path."""
        hands = np.column_stack([np.reshape(self.tcp, (-1, 7)), self.gripper])
        times = WAYPOINT_SPACING * np.arange(1, len(self.tcp) + 1)
        return Plan.of_rows(times, hands.reshape(len(times), -1))


class Provenance(Config):
    teacher: str
    """Where the label came from."""
    verifier: str
    split: str
    source: str
    licence: str = OWN_LICENCE


class Pair(Config):
    id: str
    kind: str
    """What differs between the two, in its task's own word."""


class Record(Config):
    kind: RecordKind
    topic: str = ""
    """The sort of question, for B and G."""
    group: Group
    inputs: Inputs
    targets: Targets
    provenance: Provenance
    pair: Pair | None = None


class Clip(Config):
    """A stretch of video for the world model: context up to a start frame, then the future."""

    group: Group
    provenance: Provenance
    text: str
    """The instruction, with the recording's metadata as JSON."""
    objects: tuple[str, ...]
    target: str
    failure: bool
    first: int
    """The episode's first frame."""
    context: tuple[int, ...]
    future: tuple[int, ...]
    raised: tuple[tuple[str, ...], ...]
    """For each future frame, those of `objects` with which the task is done."""
    known: tuple[bool, ...] | None = None
    """Without object poses: the future frames for which a verdict tells that."""
    body: str | None = None
    """The key of its embodiment."""

    @property
    def frames(self) -> tuple[int, ...]:
        return self.first, *self.context, *self.future


@dataclass(frozen=True)
class Choice:
    topic: str
    question: str
    candidates: Sequence[str]
    answers: Sequence[str]

    def shuffled(self, random: np.random.Generator) -> tuple[tuple[str, ...], tuple[int, ...]]:
        """The candidates in a random order, and the places of the valid ones."""
        candidates = tuple(self.candidates[i] for i in random.permutation(len(self.candidates)))
        return candidates, tuple(i for i, text in enumerate(candidates) if text in self.answers)
