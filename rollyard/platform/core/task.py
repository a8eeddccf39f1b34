"""The Task interface: how a case in one of Rollyard's scenes is drawn, taught and scored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Protocol

import numpy as np

from rollyard.platform.core.case import Case, SceneCase, Split
from rollyard.platform.core.episode import SUCCESS_CHANNEL, ArmTrack, Episode, Outcome, TruthTrack
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.observation import Observation
from rollyard.platform.core.plugins import task_module, task_names
from rollyard.platform.core.policy import Decision, Request
from rollyard.platform.core.scene import Rig, Scene
from rollyard.platform.core.stage import Mishap, Stage, passed


@dataclass(frozen=True, slots=True)
class Truth:
    """Privileged state at one moment: what the teacher may know and a student may not."""

    case: SceneCase
    assets: Sequence[Any]  # the shape of each of the scene's objects
    object_poses: np.ndarray  # [N, 7]
    rest_heights: np.ndarray  # [N]
    held: np.ndarray  # bool [N]: both fingers of a hand touch the object
    held_by: np.ndarray | None = None  # bool [E, N], where there are several hands


class Oracle(Protocol):
    def truth(self, rollout: str) -> Truth:
        """The present state of the rollout that a request names."""


class Draw(Protocol):
    """What a task is given to make one case of. Using no other chance keeps cases repeatable."""

    @property
    def random(self) -> np.random.Generator: ...

    @property
    def split(self) -> Split: ...

    def scene(self) -> Scene:
        """A table with objects, cameras and an arm, as the settings and the split allow."""

    def case(
        self, scene: Scene, instruction: str, referents: Sequence[int] = (), **details: Any
    ) -> SceneCase:
        """`referents` are the objects that the words are about. `details` are plain values."""


@dataclass(frozen=True)
class Marks:
    """What a learned judge should say of each frame of an episode."""

    subjects: tuple[str, ...]  # all that it may be asked about
    done: list[tuple[str, ...]]  # for each frame, the subjects that it should say yes to
    known: np.ndarray | None = None  # bool [T]; None if every frame is


class Task:
    """A subclass gives `draw`, `progress` and usually `teach`. All else has a default.

    The defaults also serve episodes of environments and recordings, which have no such class.
    """

    rule: ClassVar[str] = "Its progress is 1 throughout the final hold."
    """What counts as success, in a sentence."""

    def draw(self, draw: Draw) -> SceneCase:
        raise RollyardError(f"{type(self).__name__} cannot make a case. Give it a `draw` method.")

    def teach(self, request: Request, truth: Truth) -> Decision:
        raise RollyardError(
            f"{type(self).__name__} has no teacher. Give it a `teach` method, or give --policy "
            "another policy."
        )

    def stages(self, case: SceneCase) -> Sequence[Stage]:
        """In their order. A task need have none."""
        return ()

    def progress(self, case: SceneCase, measured: ArmTrack, truth: TruthTrack) -> np.ndarray:
        """For each frame, how far the task has come, from 0 to 1: the share of stages passed."""
        if stages := self.stages(case):
            return passed(stages, case, measured, truth).mean(axis=1)
        raise RollyardError(f"{type(self).__name__} cannot be scored. Give it a `progress` method.")

    def score(self, case: SceneCase, measured: ArmTrack, truth: TruthTrack) -> str:
        """`success`, or a word for the kind of failure. By default, done for the whole hold."""
        held = self.progress(case, measured, truth)[-case.hold_steps - 1 :]
        return Outcome.SUCCESS if (held >= 1).all() else Outcome.FAILED

    def score_replay(
        self, case: SceneCase, measured: ArmTrack, truth: TruthTrack, threshold: float
    ) -> str:
        """As `score`, where an object that moves by less than `threshold` (m) was missed."""
        return self.score(case, measured, truth)

    def mishap(self, case: SceneCase, measured: ArmTrack, truth: TruthTrack) -> Mishap | None:
        """A breach of its rule that no stage shows."""
        return None

    def names_places(self, case: SceneCase) -> bool:
        """Whether moving an object could make the instruction untrue."""
        return False

    def rule_for(self, case: Case) -> str:
        return self.rule

    def seen_through(self, case: SceneCase, rig: Rig) -> SceneCase:
        """The case as it is put to a policy that has these cameras in place of its own."""
        return case.model_copy(update={"scene": case.scene.model_copy(update={"rig": rig})})

    # The methods below read stored episodes. Stored data never names code to load, so only those
    # of a built-in task are called.

    outcomes: ClassVar[tuple[str, ...]] = ()
    """Its own kinds of failure."""
    phases: ClassVar[tuple[str, ...]] = ()
    """Those that its teacher tells apart."""
    verdicts: ClassVar[Mapping[str, str]] = {"success": "Success", "failed": "Failure"}
    """The outcomes that a person chooses among, each with its words."""
    measure_labels: ClassVar[Mapping[str, tuple[str, str]]] = {}
    """For each of its measures, the words and the format that a report gives it."""
    marks_every_frame: ClassVar[bool] = False
    """Whether a judge learns it from the truth, and so needs no failed episodes for it."""

    def events(self, case: Case, truth: TruthTrack) -> dict[str, np.ndarray]:
        """For each kind of event of its own, flags `[T]` that rise when it happens."""
        return {}

    def measures(self, episode: Episode) -> dict[str, float | None]:
        """Figures of one rollout, which a run averages. None is one that it cannot tell."""
        return {}

    def facets(self, case: Case) -> dict[str, str]:
        """The ways in which its cases differ, for a report to count."""
        return {"Task": case.task}

    def marks(self, episode: Episode) -> Marks:
        """A failure is done in no frame. A success is done wherever its environment said so, or
        else in its last frame, with the rest unknown."""
        info, count = episode.info, len(episode)
        said = np.asarray(episode.channels.get(SUCCESS_CHANNEL, ()), bool).ravel()
        if not info.success:
            done, known = np.zeros(count, bool), np.full(count, info.failed)
        elif said.any():
            done, known = said, np.ones(count, bool)
        else:
            done = known = np.arange(count) == count - 1
        subjects = (info.case.subject_words,)
        return Marks(subjects, [subjects if each else () for each in done], known)

    def hint(self, case: Case) -> str:
        """What a person must know, beyond the instruction, to judge a video."""
        return ""

    def captions(self, episode: Episode) -> list[str]:
        """For each frame, what the robot's own senses add to the video."""
        return [""] * len(episode)

    def violation(self, case: Case, times: np.ndarray, tcp: np.ndarray) -> str | None:
        """The outcome of a path `[T, 7]` that breaks a rule, whatever a judge has seen."""
        return None

    def judged_as(self, case: Case) -> str:
        """What a judge must have learned, to score this case."""
        return case.task_kind

    def judged(
        self, case: Case, seen: Sequence[Observation], named: np.ndarray, other: np.ndarray
    ) -> str:
        """From a judge's logits over the frames that count, for the subject and any other."""
        best = named.max() if case.at_any_step else named[-1]
        return Outcome.SUCCESS if best > 0 else Outcome.FAILED


@cache
def built_in_task(kind: str) -> Task:
    """For any other name, a task with only the defaults."""
    module = task_module(kind, "task")
    return module.TASK() if module else Task()


def task_of(case: Case) -> Task:
    return built_in_task(case.task_kind if isinstance(case, SceneCase) else "")


def rule_of(case: Case) -> str:
    if case.rule or not isinstance(case, SceneCase):
        return case.rule
    return task_of(case).rule_for(case)


def known_outcomes() -> set[str]:
    return {*Outcome, *(each for name in task_names() for each in built_in_task(name).outcomes)}
