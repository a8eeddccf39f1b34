"""`stack`: build a tower of the named blocks, in the named order."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import ClassVar

import numpy as np

from rollyard.platform.core.case import SceneCase, Split
from rollyard.platform.core.policy import Request
from rollyard.platform.core.scene import Scene
from rollyard.platform.core.task import Truth
from rollyard.platform.scenes.objects.assemblies import block
from rollyard.platform.skills.put import Put
from rollyard.platform.skills.skill import Skill, holds
from rollyard.platform.skills.staged_task import Ask, StagedTask
from rollyard.platform.skills.table import Table, called

# The number of sides, and half sizes (m). None is round: in MuJoCo a loaded cylinder chatters.
_BLOCKS: dict[Split, dict[str, tuple[int, tuple[float, float, float]]]] = {
    "train": {
        "cube block": (4, (0.019, 0.019, 0.019)),
        "tall block": (4, (0.018, 0.018, 0.023)),
        "oblong block": (4, (0.028, 0.019, 0.015)),
    },
    "dev": {"octagonal block": (8, (0.021, 0.021, 0.017))},
    "test": {
        "hexagonal block": (6, (0.021, 0.021, 0.016)),
        "flat block": (4, (0.023, 0.023, 0.012)),
    },
}
_NAMED = 3  # of four blocks
_ON = 0.01, 0.035  # m above another's centre and across from it, for an object that lies on it


class Stack(StagedTask):
    rule = "The named blocks stand on one another in the named order, released, for the final hold."
    wordings: ClassVar[Mapping[Split, Sequence[str]]] = {
        "train": (
            "Stack {middle} on {bottom}, then {top} on top",
            "Put {middle} on {bottom} and {top} on that",
            "Build a tower: {bottom} at the bottom, then {middle}, then {top}",
            "From the bottom up, stack {bottom}, {middle} and {top}",
            "From the top down, the tower is {top}, {middle} and {bottom}",
            "Make a stack with {top} on {middle} on {bottom}",
            "Place {middle} on {bottom}, and finish with {top}",
            "{bottom} is the base, {middle} comes next, and {top} is last",
            "Please pile {middle} and then {top} on {bottom}",
            "Stack three blocks, with {top} highest, {middle} in the middle and {bottom} lowest",
        ),
        "dev": (
            "Set {middle} on {bottom}, and {top} above both",
            "I want {bottom} under {middle}, and {top} on top",
            "Starting with {bottom}, add {middle} and then {top}",
        ),
        "test": (
            "Erect a column of {bottom}, {middle} and {top}, lowest first",
            "{middle} goes between {bottom} below and {top} above",
            "Rest {middle} upon {bottom}, and crown it with {top}",
            "Could you get {top} onto {middle}, once that stands on {bottom}?",
        ),
    }

    def scene(self, table: Table) -> Scene | None:
        blocks = []
        for colour in table.colours(_NAMED + 1):
            style, (sides, size) = table.style(_BLOCKS)
            x, y, z = np.multiply(size, table.random.uniform(0.9, 1.1)).tolist()
            blocks.append(table.piece(style, block("block", sides, (x, y, z)), colour))
        return table.scene(blocks)

    def asks(self, table: Table, scene: Scene) -> tuple[Ask, Ask] | None:
        def ask(order: Sequence[int]) -> Ask:
            names = (table.name(scene, each) for each in order)
            return Ask(order, dict(zip(("bottom", "middle", "top"), names, strict=True)))

        order = table.random.permutation(called(scene))[:_NAMED].tolist()
        return ask(order), ask(order[::-1])

    def skills(self, case: SceneCase) -> Sequence[Skill]:
        return [Put(upper, lower) for lower, upper in pairwise(case.goals[0].referents)]

    def next_skill(self, request: Request, truth: Truth, left: Sequence[Skill]) -> Skill:
        """A tower rises from the table in order, so whatever is in the way goes aside first."""
        skill = super().next_skill(request, truth, left[:1])
        if holds(request, truth, skill.object):
            return skill

        base, places = truth.case.goals[0].referents[0], truth.object_poses[:, :3]
        above = places[:, None] - places  # [upper, lower, 3]
        lies_on = (above[..., 2] > _ON[0]) & (np.linalg.norm(above[..., :2], axis=-1) < _ON[1])
        in_the_way = lies_on[:, skill.object] | lies_on[:, skill.destination]
        if lies_on[base].any():
            in_the_way |= lies_on[:, base]
            in_the_way[base] = True
        highest = int(np.where(in_the_way, places[:, 2], -1).argmax())
        return Put(highest) if in_the_way.any() and highest != skill.object else skill


TASK = Stack
