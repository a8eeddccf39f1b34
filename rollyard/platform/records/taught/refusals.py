"""T records that teach when to stop: an episode's own moments, under other words.

Each refusal has records of the same moment that go on, so that only the words tell them apart.
"""

from collections.abc import Callable

import numpy as np

from rollyard.platform.core.case import Goal, SceneCase
from rollyard.platform.core.policy import Status
from rollyard.platform.core.seeding import pick
from rollyard.platform.records.record import Record, Targets
from rollyard.platform.rollout.rewrites import redirected, rewritten
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.scenes.settings import Rewrite

type Paraphrase = Callable[[Goal, np.random.Generator], Goal]

_AFTER_A_REQUEST = 0.5  # of stops and bans that replace an instruction, which stays as a note
_PARAPHRASED = 0.6  # of the instructions that the other records start from
_PARAPHRASES = 3
_RULED_OUT: tuple[Rewrite, ...] = ("absent", "absent", "ambiguous")
_STOPS: tuple[Rewrite, ...] = ("empty", "stop", "stop", "stop")


class Refusals:
    def __init__(
        self,
        case: SceneCase,
        catalogue: Catalogue,
        paraphrase: Paraphrase,
        random: np.random.Generator,
    ) -> None:
        self._case, self._catalogue = case, catalogue
        self._paraphrase, self._random = paraphrase, random

    def records(self, moments: list[Record]) -> list[Record]:
        """What is there can be told only at the start, since the arm may hide an object later."""
        if not (going := [each for each in moments if each.targets.status == Status.EXECUTE]):
            return []
        made = []
        for first in (each for each in going if not each.inputs.observed_until):
            made += [self._rewritten(first, kind) for kind in _RULED_OUT]
            made += [self._redirected(first) for _ in _RULED_OUT]
        kinds: list[Rewrite] = ["forbidden", "caveat"] * 3
        kinds.append(pick(self._random, _STOPS))
        made += [self._rewritten(pick(self._random, going), kind) for kind in kinds]
        made += [self._paraphrased(pick(self._random, going)) for _ in range(_PARAPHRASES)]
        return [each for each in made if each]

    def _goal(self, moment: Record) -> Goal:
        goal = self._case.goal_at(moment.inputs.observed_until)
        is_kept = self._random.random() >= _PARAPHRASED
        return goal if is_kept else self._paraphrase(goal, self._random)

    def _paraphrased(self, moment: Record) -> Record | None:
        goal = self._case.goal_at(moment.inputs.observed_until)
        if (words := self._paraphrase(goal, self._random).instruction) == goal.instruction:
            return None
        return _changed(moment, "paraphrase", moment.targets, instruction=words)

    def _rewritten(self, moment: Record, kind: Rewrite) -> Record | None:
        case, inputs = self._case, moment.inputs
        goal = rewritten(case, self._goal(moment), kind, case.split, self._catalogue, self._random)
        if not goal:
            return None
        if not goal.refusal:
            return _changed(moment, kind, moment.targets, instruction=goal.instruction)

        replaces = inputs.observed_until and self._random.random() < _AFTER_A_REQUEST
        notes = (*inputs.notes, inputs.instruction) if replaces else inputs.notes
        targets = _without_path(moment, Status.ESCALATE, None)
        return _changed(
            moment, kind, targets, instruction=goal.instruction, notes=notes, reference=None
        )

    def _redirected(self, moment: Record) -> Record | None:
        """It asks for another object. The teacher has not been run, so there is no path."""
        goal, roles = self._goal(moment), [each.role for each in moment.targets.objects]
        graspable = self._catalogue.graspable(self._case.scene)
        free = [each for each in graspable if each not in goal.referents and not roles[each]]
        if not (free and goal.referents and roles[goal.referents[0]] == "target"):
            return None
        other = pick(self._random, free)
        words = redirected(self._case.scene, goal, other, self._random)
        targets = _without_path(moment, Status.EXECUTE, other)
        return _changed(moment, "redirected", targets, instruction=words, reference=None)


def _without_path(moment: Record, status: Status, target: int | None) -> Targets:
    def role(index: int, old: str) -> str:
        if index == target:
            return "target"
        return old if old == "partner" and target is not None else ""

    objects = (
        each.model_copy(update={"role": role(index, each.role)})
        for index, each in enumerate(moment.targets.objects)
    )
    return Targets(status=status, objects=tuple(objects))


def _changed(moment: Record, kind: str, targets: Targets, **inputs: object) -> Record:
    provenance = moment.provenance.model_copy(update={"teacher": kind, "verifier": "construction"})
    changes = {"inputs": moment.inputs.model_copy(update=inputs), "provenance": provenance}
    return moment.model_copy(update=changes | {"targets": targets})
