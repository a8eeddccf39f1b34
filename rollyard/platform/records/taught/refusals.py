"""T records that teach when to stop: an episode's own moments, under other words."""

import numpy as np

from rollyard.platform.core.case import SceneCase
from rollyard.platform.core.policy import Status
from rollyard.platform.core.seeding import pick
from rollyard.platform.records.record import Record, Targets
from rollyard.platform.rollout.rewrites import rewritten
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.scenes.settings import Rewrite

_AFTER_A_REQUEST = 0.5  # of stops and bans that replace an instruction, which stays as a note


def refusal_records(
    case: SceneCase, moments: list[Record], catalogue: Catalogue, random: np.random.Generator
) -> list[Record]:
    """One that the scene rules out, one that the words do, and one that goes on in spite of them.

    What is there can be told only at the start, since the arm may hide an object later.
    """
    if not (going := [each for each in moments if each.targets.status == Status.EXECUTE]):
        return []
    early = [each for each in going if not each.inputs.observed_until]
    choices: list[tuple[list[Record], tuple[Rewrite, ...]]] = [
        (early, ("absent", "absent", "ambiguous")),
        (going, ("empty", "stop", "stop", "forbidden", "forbidden", "forbidden")),
        (going, ("caveat",)),
    ]
    made = (
        _under(case, pick(random, among), pick(random, kinds), catalogue, random)
        for among, kinds in choices
        if among
    )
    return [each for each in made if each]


def _under(
    case: SceneCase,
    moment: Record,
    kind: Rewrite,
    catalogue: Catalogue,
    random: np.random.Generator,
) -> Record | None:
    inputs, targets = moment.inputs, moment.targets
    goal = rewritten(case, case.goal_at(inputs.observed_until), kind, case.split, catalogue, random)
    if not goal:
        return None

    inputs = inputs.model_copy(update={"instruction": goal.instruction})
    if goal.refusal:
        replaces = inputs.observed_until and random.random() < _AFTER_A_REQUEST
        notes = (*inputs.notes, moment.inputs.instruction) if replaces else inputs.notes
        inputs = inputs.model_copy(update={"notes": notes, "reference": None})
        objects = tuple(each.model_copy(update={"role": ""}) for each in targets.objects)
        targets = Targets(status=Status.ESCALATE, objects=objects)
    provenance = moment.provenance.model_copy(update={"teacher": kind, "verifier": "construction"})
    return moment.model_copy(
        update={"inputs": inputs, "targets": targets, "provenance": provenance}
    )
