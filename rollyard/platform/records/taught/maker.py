"""All the records of one episode. A task may add to them in its `records.RECORDS`."""

from collections import Counter
from functools import cached_property
from itertools import compress

import numpy as np

from rollyard.platform.core.case import Case, Goal, SceneCase
from rollyard.platform.core.episode import CUT_SHORT, Episode, Round
from rollyard.platform.core.plugins import task_module, task_names
from rollyard.platform.core.policy import Status
from rollyard.platform.core.seeding import pick, random_stream
from rollyard.platform.core.stage import Stage, is_last
from rollyard.platform.core.task import task_of
from rollyard.platform.records.config import RecordConfig
from rollyard.platform.records.labels import (
    is_clean,
    measured_future,
    planned_future,
    recorded_decision,
)
from rollyard.platform.records.moment import (
    decision_frames,
    group_of,
    inputs_at,
    is_blank,
    provenance_of,
)
from rollyard.platform.records.quality import record_fault, sound_records
from rollyard.platform.records.record import Record, Targets
from rollyard.platform.records.taught.bridge import Questions
from rollyard.platform.records.taught.object_truth import object_truths, truth_at
from rollyard.platform.records.taught.refusals import Refusals
from rollyard.platform.records.taught.takeover import Takeover
from rollyard.platform.scenes.objects.catalogue import Catalogue

_OLD_NEWS = (
    "The lab closes at six.",
    "Yesterday the arm sorted red and blue parts.",
    "The table was cleaned this morning.",
    "A green box was delivered last week.",
)
_OLD_NEWS_SHARE = 0.1


class TaughtRecords:
    questions: type[Questions] = Questions
    takeover: type[Takeover] = Takeover

    def __init__(
        self,
        episode: Episode,
        catalogue: Catalogue,
        config: RecordConfig,
        random: np.random.Generator,
        counts: Counter[str],
    ) -> None:
        self._episode, self._case = episode, SceneCase.of(episode.info.case)
        self._catalogue, self._config = catalogue, config
        self._random, self._counts = random, counts
        self._takeover = self.takeover(episode, catalogue, config.paths)

    @staticmethod
    def flaw_of(episode: Episode) -> str | None:
        """Its outcome must be the one that physics gives."""
        info, case = episode.info, SceneCase.of(episode.info.case)
        if episode.truth is None:
            return None
        outcome = task_of(case).score(case, episode.measured, episode.truth)
        return None if info.outcome in (outcome, *CUT_SHORT) else "label"

    def records(self) -> list[Record]:
        episode, counts = self._episode, self._counts
        moments = sound_records(episode, self.own(), counts)
        asked = (self.questions(episode, moment, self._catalogue) for moment in moments)
        questions = [record for each in asked for record in each.records(self._random)]
        paths = self.with_pairs(moments)
        # The halves of a pair stand or fall together.
        if any(record_fault(episode, record) for record in paths if record.pair):
            counts["filtered_records.no_counterfactual"] += 1
            paths = moments
        random = random_stream("refusals", self._config.seed, episode.info.id)
        if random.random() < self._config.refusal_share:
            refusals = Refusals(self._case, self._catalogue, self.paraphrase, random)
            paths = paths + refusals.records(moments)
        return paths + questions

    def own(self) -> list[Record]:
        """One for each decision moment, under the instruction that was in force."""
        info = self._episode.info
        if info.correction:
            moments = ((each.frame, self._recorded(each)) for each in info.rounds)
            return [self._record(frame, x, "correction", "physics") for frame, x in moments if x]
        if info.perturbation:
            return self._corrections()
        if info.policy == "teacher" and not info.success:
            self._counts["filtered_records.teacher_failed"] += len(info.rounds)
            return []

        records, random = [], random_stream("relabel", self._config.seed, info.id)
        for decision in info.rounds:
            if info.policy == "teacher" and (targets := self._recorded(decision)):
                records.append(self._record(decision.frame, targets, "recording", "physics"))
            elif random.random() < self._config.relabel_share:
                records += self._taken_over(decision.frame, "relabel", to_the_end=False)
        return records

    def with_pairs(self, records: list[Record]) -> list[Record]:
        """The same records, perhaps with one marked as half of a pair, and its other halves."""
        return records

    def paraphrase(self, goal: Goal, random: np.random.Generator) -> Goal:
        """The same request in other words than the task's own, if it has any."""
        return goal

    def roles(self, frame: int, goal: Goal) -> dict[int, str]:
        """The target is where the hand goes next: to an object, and with it to its destination."""
        assert self._episode.truth
        left = [stage for stage, flags in self._last_stages if not flags[frame]]
        for stage in left:
            if self._episode.truth.held[frame, stage.object] and stage.destination is not None:
                return {stage.destination: "target", stage.object: "partner"}
        if left and left[0].destination is not None:
            return {left[0].object: "target", left[0].destination: "partner"}
        return {left[0].object: "target"} if left else {}

    @cached_property
    def _last_stages(self) -> list[tuple[Stage, np.ndarray]]:
        """That of each object, with the frames in which it holds."""
        case, episode = self._case, self._episode
        assert episode.truth
        stages = task_of(case).stages(case)
        last = compress(stages, is_last(stages))
        return [(each, each.holds(case, episode.measured, episode.truth)) for each in last]

    def _recorded(self, decision: Round) -> Targets | None:
        """Of the teacher's own decision. A push spoils what was measured, but not its plan."""
        episode = self._episode
        if self._config.paths == "measured":
            return measured_future(episode, decision) if is_clean(episode, decision) else None
        if decision.rejection or is_blank(episode, decision.frame):
            return None
        return planned_future(recorded_decision(episode, decision), episode.embodiment.stroke)

    def _corrections(self) -> list[Record]:
        """A replay's own motion is never a target: the teacher takes over where it goes wrong."""
        info = self._episode.info
        assert info.perturbation
        seen = info.failure.frame if info.failure else next(iter(info.frames_of("close")), 0)
        wrong = max(info.perturbation.start_frame + 4, seen - 10)
        frames = [each for each in decision_frames(self._episode) if 0 <= each - wrong < 24]

        chosen = sorted(self._random.permutation(frames)[: self._config.corrections].tolist())
        return [each for frame in chosen for each in self._taken_over(frame, "correction", True)]

    def _taken_over(self, frame: int, source: str, to_the_end: bool) -> list[Record]:
        if is_blank(self._episode, frame):
            return [self._record(frame, Targets(status=Status.OBSERVE), source, "blank views")]

        goal = self._case.goal_at(self._episode.times[frame])
        if targets := self._takeover.label(frame, goal, to_the_end):
            return [self._record(frame, targets, source, "physics" if to_the_end else "sys0")]
        self._counts["filtered_records.correction_failed"] += 1
        return []

    def _record(
        self,
        frame: int,
        targets: Targets,
        teacher: str,
        verifier: str,
        goal: Goal | None = None,
    ) -> Record:
        inputs = inputs_at(self._episode, frame)
        goal = goal or self._case.goal_at(inputs.observed_until)
        truth = truth_at(self._episode, frame, self._catalogue)
        objects = object_truths(
            truth, self._episode.measured.tcp[frame, 0], self.roles(frame, goal)
        )

        if self._random.random() < _OLD_NEWS_SHARE:
            notes = (pick(self._random, _OLD_NEWS), *inputs.notes)
            inputs = inputs.model_copy(update={"notes": notes})
        return Record(
            kind="T",
            group=group_of(self._episode),
            inputs=inputs,
            targets=targets.model_copy(update={"objects": objects}),
            provenance=provenance_of(self._episode, teacher, verifier),
        )


def maker_of(case: Case) -> type[TaughtRecords] | None:
    """None unless the case is of a built-in task, since stored data names no code to load."""
    if not (isinstance(case, SceneCase) and case.task_kind in task_names()):
        return None
    module = task_module(case.task_kind, "records")
    return module.RECORDS if module else TaughtRecords
