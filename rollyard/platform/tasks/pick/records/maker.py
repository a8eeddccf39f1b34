"""What `pick` adds to an episode's records: counterfactual and history pairs."""

import numpy as np

from rollyard.platform.core.case import Goal
from rollyard.platform.core.episode import CUT_SHORT, Episode
from rollyard.platform.core.seeding import pick, stable_id
from rollyard.platform.records.record import Pair, Record
from rollyard.platform.records.taught.maker import TaughtRecords
from rollyard.platform.rollout.sentences import sentence
from rollyard.platform.skills.motion import Phase
from rollyard.platform.tasks.pick.case import SIDES, PickCase, PickGoal
from rollyard.platform.tasks.pick.instructions import (
    CARRY_ON,
    WORDINGS,
    is_held_out,
    keep_out_zone,
    plain_naming,
    write_goal,
)
from rollyard.platform.tasks.pick.records.bridge import PickQuestions
from rollyard.platform.tasks.pick.records.takeover import PickTakeover
from rollyard.platform.tasks.pick.success import MISS_THRESHOLD, physical_outcome

_CHANGES = ("target", "target", "approach", "keep_out")


class PickRecords(TaughtRecords):
    questions, takeover = PickQuestions, PickTakeover

    @staticmethod
    def flaw_of(episode: Episode) -> str | None:
        """In a success the lift follows a closing, and every outcome is that of physics."""
        info = episode.info
        if episode.truth is None:
            return None
        closings, lifts = info.frames_of("close"), info.frames_of("lifted")
        if info.success and not (closings and lifts and closings[0] < lifts[-1]):
            return "event_order"

        threshold = info.perturbation.figures["threshold"] if info.perturbation else MISS_THRESHOLD
        case, tcp = PickCase.of(info.case), episode.measured.tcp[:, 0]
        outcome = physical_outcome(case, episode.times, tcp, episode.truth, threshold)
        return None if info.outcome in (outcome, *CUT_SHORT) else "label"

    def roles(self, frame: int, goal: Goal) -> dict[int, str]:
        assert isinstance(goal, PickGoal)
        return {goal.target: "target"} | ({goal.keep_out.anchor: "avoid"} if goal.keep_out else {})

    def paraphrase(self, goal: Goal, random: np.random.Generator) -> Goal:
        assert isinstance(goal, PickGoal)
        if goal.approach or goal.keep_out or goal.wording not in WORDINGS["train"]:
            return goal
        wording = sentence("ordinary", "train", False, random)
        if self._case.split != "train" or wording[:-1] in WORDINGS["dev"] + WORDINGS["test"]:
            return goal
        before, _, after = goal.wording.partition("{object}")
        words = wording.format(object=goal.instruction[len(before) : -len(after) - 1])
        return goal.model_copy(update={"instruction": words[0].upper() + words[1:]})

    def with_pairs(self, records: list[Record]) -> list[Record]:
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

    def _other_goal(self, frame: int, kind: str) -> PickGoal | None:
        """The goal in force with one thing changed."""
        scene, random = self._case.scene, self._random
        goal = PickCase.of(self._case).goal_at(self._episode.times[frame])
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
