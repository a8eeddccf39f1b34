"""A task that is a sequence of skills, which give it its stages, its teacher and its score."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import ClassVar

import numpy as np
from pydantic import JsonValue

from rollyard.platform.core.case import Case, SceneCase, Split
from rollyard.platform.core.episode import ArmTrack, Episode, Outcome, TruthTrack
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.observation import Observation
from rollyard.platform.core.policy import Decision, Request, Status
from rollyard.platform.core.scene import Scene
from rollyard.platform.core.stage import Stage, passed
from rollyard.platform.core.task import Draw, Marks, Task, Truth
from rollyard.platform.scenes.draw import SceneDraw
from rollyard.platform.skills.motion import Phase
from rollyard.platform.skills.put import Put
from rollyard.platform.skills.rivals import rivals_of
from rollyard.platform.skills.skill import Skill, holds
from rollyard.platform.skills.table import Table
from rollyard.platform.skills.two_arms.hands import TwoArmSkill

_TRIES = 300


@dataclass(frozen=True)
class Ask:
    """One thing that can be asked for in a scene."""

    referents: Sequence[int]  # the first is the object that the case is about
    words: Mapping[str, str]  # for the gaps of a wording
    details: Mapping[str, JsonValue] = field(default_factory=dict)


class StagedTask(Task, ABC):
    """A subclass gives `wordings`, `scene`, `asks` and `skills`."""

    wordings: ClassVar[Mapping[Split, Sequence[str]]]
    phases = tuple(Phase)

    @abstractmethod
    def scene(self, table: Table) -> Scene | None:
        """None to try again."""

    @abstractmethod
    def asks(self, table: Table, scene: Scene) -> tuple[Ask, Ask] | None:
        """A request, and another with its referents swapped. None to try another scene."""

    @abstractmethod
    def skills(self, case: SceneCase) -> Sequence[Skill]:
        """In the order in which a teacher uses them."""

    def draw(self, draw: Draw) -> SceneCase:
        assert isinstance(draw, SceneDraw)
        settings, table = draw.config.task, Table(draw)
        if draw.kit or settings.held_out.combinations:
            raise RollyardError(
                f"{settings.kind} has no `kit` and no `held_out.combinations`. Leave them out."
            )
        for _ in range(_TRIES):
            scene = self.scene(table)
            # Two objects of one description could not be told apart in words.
            if not scene or len({each.description for each in scene.objects}) < len(scene.objects):
                continue
            if asks := self.asks(table, scene):
                ask = asks[draw.variant.startswith("other_target")]
                wordings = self.wordings[settings.held_out.wordings or draw.split]
                wording = draw.random.permutation(wordings)[int(draw.variant.endswith("reworded"))]
                words = str(wording).format(**ask.words)
                return draw.case(scene, words[0].upper() + words[1:], ask.referents, **ask.details)
        raise RollyardError(
            f"No scene for {settings.kind} was found in {_TRIES} tries: its objects must fit the "
            "table, the hand and their destination. Change task.objects, or give more or smaller "
            "--objects."
        )

    def stages(self, case: SceneCase) -> tuple[Stage, ...]:
        return tuple(stage for skill in self.skills(case) for stage in skill.stages)

    def teach(self, request: Request, truth: Truth) -> Decision:
        now = request.observation
        if now.views and now.views.keys() <= truth.case.dropped_at(now.time):
            return Decision(Status.OBSERVE)

        skills = self.skills(truth.case)
        done = [each for each in skills if each.is_done(request, truth)]
        left = [each for each in skills if each not in done]
        skill = self.next_skill(request, truth, left) if left else None
        if not (skill and skill.is_at_work(request, truth)):
            for each in done:
                if way_out := each.leave(request, truth):
                    return way_out
        if not skill:
            return skills[-1].finish(request, truth) or Decision(
                Status.COMPLETE, None, Phase.VERIFY
            )
        return skill.decide(request, truth)

    def next_skill(self, request: Request, truth: Truth, left: Sequence[Skill]) -> Skill:
        """The first of those that are left, once the hand has put down whatever else it holds."""
        if isinstance(left[0], TwoArmSkill):  # it sees to each hand itself
            return left[0]
        for index, each in enumerate(truth.case.scene.objects):
            if each.is_loose and holds(request, truth, index):
                if own := next((skill for skill in left if skill.object == index), None):
                    return own
                if truth.object_poses[index, 2] - truth.rest_heights[index] > 0.01:
                    return Put(index)
        return left[0]

    def score(self, case: SceneCase, measured: ArmTrack, truth: TruthTrack) -> str:
        return _outcome(case, self.progress(case, measured, truth) >= 1)

    def marks(self, episode: Episode) -> Marks:
        """Of rival requests too. Asked only about its own, a judge learns to ignore the words."""
        if not (truth := episode.truth):
            return super().marks(episode)
        case = SceneCase.of(episode.info.case)
        done = {
            each.subject_words: passed(self.stages(each), each, episode.measured, truth).all(axis=1)
            for each in (case, *rivals_of(case))
        }
        return Marks((*done,), [(*compress(done, x),) for x in zip(*done.values(), strict=True)])

    def judged(
        self, case: Case, seen: Sequence[Observation], named: np.ndarray, other: np.ndarray
    ) -> str:
        return _outcome(case, named > 0)

    def facets(self, case: Case) -> dict[str, str]:
        assert case.subject
        return {
            "Task": case.task_kind,
            "Camera rig": f"{case.split}: {case.rig_name}",
            "Target family": case.subject.asset,
        }


def _outcome(case: Case, done: np.ndarray) -> str:
    """A success is done throughout the final hold."""
    lasted = len(done) > case.hold_steps and done[-case.hold_steps - 1 :].all()
    return Outcome.SUCCESS if lasted else Outcome.FAILED
