"""The T records of one episode, with its counterfactual and history pairs."""

from collections import Counter

import numpy as np

from rollyard.platform.core.episode import Episode
from rollyard.platform.core.policy import Status
from rollyard.platform.core.seeding import pick, stable_id
from rollyard.platform.records.config import RecordConfig
from rollyard.platform.records.labels import is_clean, measured_future
from rollyard.platform.records.moment import (
    decision_frames,
    group_of,
    inputs_at,
    is_blank,
    provenance_of,
)
from rollyard.platform.records.record import Pair, Record, Targets
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.skills.motion import Phase
from rollyard.platform.tasks.pick.case import SIDES, PickCase, PickGoal
from rollyard.platform.tasks.pick.instructions import (
    CARRY_ON,
    is_held_out,
    keep_out_zone,
    plain_naming,
    write_goal,
)
from rollyard.platform.tasks.pick.records.object_truth import object_truths, truth_at
from rollyard.platform.tasks.pick.records.takeover import Takeover

_OLD_NEWS = (
    "The lab closes at six.",
    "Yesterday the arm sorted red and blue parts.",
    "The table was cleaned this morning.",
    "A green box was delivered last week.",
)
_OLD_NEWS_SHARE = 0.1
_CHANGES = ("target", "target", "approach", "keep_out")


class TrajectoryRecords:
    def __init__(
        self,
        episode: Episode,
        catalogue: Catalogue,
        config: RecordConfig,
        random: np.random.Generator,
        counts: Counter[str],
    ) -> None:
        self._episode, self._case = episode, PickCase.of(episode.info.case)
        self._catalogue, self._config = catalogue, config
        self._random, self._counts = random, counts
        self._takeover = Takeover(episode, catalogue)

    def own(self) -> list[Record]:
        """One for each decision moment, under the instruction that was in force."""
        info = self._episode.info
        if info.perturbation:
            return self._corrections()
        if info.policy == "teacher" and not info.success:
            self._counts["filtered_records.teacher_failed"] += len(info.rounds)
            return []

        records = []
        for decision in info.rounds:
            if info.policy == "teacher" and is_clean(self._episode, decision):
                targets = measured_future(self._episode, decision)
                records.append(self._record(decision.frame, targets, "recording", "physics"))
            else:
                records += self._taken_over(decision.frame, "relabel", to_the_end=False)
        return records

    def with_pairs(self, records: list[Record]) -> list[Record]:
        """The same records, perhaps with one marked as half of a pair, and its other halves."""
        early = [
            index
            for index, record in enumerate(records[:3])
            if record.targets.phase == Phase.APPROACH
            and record.provenance.teacher == "recording"
            and record.inputs.reference is None
            and record.inputs.instruction not in CARRY_ON
        ]
        if not early or self._random.random() >= self._config.pair_share:
            return records

        index = pick(self._random, early)
        first, frame = records[index], records[index].inputs.frame
        assert frame is not None
        kind = pick(self._random, _CHANGES)
        goal = self._other_goal(frame, kind)
        if not goal or not (targets := self._takeover.label(frame, goal, to_the_end=True)):
            self._counts["filtered_records.no_counterfactual"] += 1
            return records

        second = self._record(frame, targets, "counterfactual", "physics", goal)
        pair = Pair(id=stable_id(self._episode.info.id, kind), kind=kind)
        halves = [
            _reworded(first, pair, first.inputs.instruction, first.inputs.notes),
            _reworded(second, pair, goal.instruction, first.inputs.notes),
        ]
        if kind == "target":
            # The same picture and the same words now; only what was said earlier differs.
            pair = Pair(id=stable_id(self._episode.info.id, "history"), kind="history")
            words = pick(self._random, CARRY_ON)
            halves += [
                _reworded(half, pair, words, (*half.inputs.notes, half.inputs.instruction))
                for half in halves
            ]
        return [*records[:index], *records[index + 1 :], *halves]

    def _corrections(self) -> list[Record]:
        """A replay's own motion is never a target: the teacher takes over where it goes wrong."""
        info = self._episode.info
        assert info.perturbation
        closing = next(iter(info.frames_of("close")), 0)
        wrong = max(info.perturbation.start_frame + 4, closing - 8)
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
        goal: PickGoal | None = None,
    ) -> Record:
        inputs = inputs_at(self._episode, frame)
        goal = goal or self._case.goal_at(inputs.observed_until)
        truth = truth_at(self._episode, frame, self._catalogue)
        objects = object_truths(truth, self._episode.measured.tcp[frame, 0], goal)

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

    def _other_goal(self, frame: int, kind: str) -> PickGoal | None:
        """The goal in force with one thing changed."""
        scene, random = self._case.scene, self._random
        goal = self._case.goal_at(self._episode.times[frame])
        naming, target, side, zone = goal.naming, goal.target, goal.approach, goal.keep_out

        if kind == "target":
            taken = (target, zone and zone.anchor)
            others = [each for each in self._catalogue.graspable(scene) if each not in taken]
            if not others:
                return None
            target = pick(random, others)
            naming = plain_naming(scene.objects[target])
        elif kind == "approach":
            sides = [each for each in SIDES if each != side]
            side, zone = pick(random, sides), None
        elif zone:
            zone = None
        elif zone := keep_out_zone(scene, target, self._episode.measured.tcp[frame, 0]):
            side = None
        else:
            return None

        constraint = "approach" if side else "keep_out" if zone else ""
        if is_held_out(naming, constraint, self._case.split):
            return None
        return write_goal(random, scene, naming, target, [goal.wording], side, zone)


def _reworded(record: Record, pair: Pair, instruction: str, notes: tuple[str, ...]) -> Record:
    inputs = record.inputs.model_copy(update={"instruction": instruction, "notes": notes})
    return record.model_copy(update={"inputs": inputs, "pair": pair})
