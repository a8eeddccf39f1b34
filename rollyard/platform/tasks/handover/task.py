"""`handover`: pass the named baton from one arm to the other, and lay it on the named mat."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from rollyard.platform.core.case import SceneCase, Split
from rollyard.platform.core.scene import Assembly, Part, Scene
from rollyard.platform.scenes.objects.assemblies import mark
from rollyard.platform.skills.skill import Skill
from rollyard.platform.skills.staged_task import Ask, StagedTask
from rollyard.platform.skills.table import Table, called
from rollyard.platform.skills.two_arms.hand_over import HandOver

# Half sizes (m): long, wide and high.
_BATONS: dict[Split, dict[str, tuple[float, float, float]]] = {
    "train": {"square baton": (0.105, 0.011, 0.011), "tall baton": (0.1, 0.01, 0.014)},
    "dev": {"long baton": (0.115, 0.011, 0.012)},
    "test": {"flat baton": (0.105, 0.014, 0.01), "thick baton": (0.1, 0.013, 0.013)},
}
_MATS: dict[Split, dict[str, int]] = {
    "train": {"round mat": 0, "square mat": 4},
    "dev": {"octagonal mat": 8},
    "test": {"hexagonal mat": 6},
}
_END = 0.02  # m from a baton's end to its grip
_ROWS = (0.4, 0.47), (0.59, 0.65)  # m in front of the bases
_SIDE = 0.29, 0.34  # m from the middle, which is beyond the other arm's workspace
_MIDDLE = (0.39, -0.06), (0.68, 0.06)


class Handover(StagedTask):
    rule = (
        "The named baton, which only one arm can reach, rests with its centre on the named mat, "
        "which only the other can, released, for the final hold."
    )
    wordings: ClassVar[Mapping[Split, Sequence[str]]] = {
        "train": (
            "Hand {baton} over and put it on {mat}",
            "Pass {baton} to the other arm, and lay it on {mat}",
            "Move {baton} to {mat}",
            "Give {baton} to your other hand, then set it on {mat}",
            "{baton} goes on {mat}",
            "Please get {baton} across to {mat}",
            "Using both arms, bring {baton} to {mat}",
            "I want {baton} on {mat}",
            "On {mat}, put {baton}",
            "Transfer {baton} from one hand to the other, and leave it on {mat}",
        ),
        "dev": (
            "Send {baton} over to {mat}",
            "Change hands with {baton} and place it on {mat}",
            "{mat} is where {baton} goes",
        ),
        "test": (
            "Relay {baton} to {mat}",
            "{baton} belongs on {mat}, on the far side",
            "Could you hand {baton} across and rest it on {mat}?",
            "See that {baton} ends up on {mat}",
        ),
    }

    def scene(self, table: Table) -> Scene | None:
        random, things = table.random, []
        side, colours = random.choice((-1, 1)), table.colours(4)
        for row, colour, other in zip(_ROWS, colours[:2], colours[2:], strict=True):
            style, size = table.style(_BATONS)
            place = random.uniform(*row), side * random.uniform(*_SIDE)
            yaw = np.pi / 2 + random.uniform(-0.25, 0.25)
            things.append(table.piece(style, _baton(size), colour, place, yaw))

            style, sides = table.style(_MATS)
            place = random.uniform(*row), -side * random.uniform(*_SIDE)
            things.append(table.piece(style, mark("mat", sides, 0.05), other, place))
        return table.scene(standing=things, area=_MIDDLE)

    def asks(self, table: Table, scene: Scene) -> tuple[Ask, Ask] | None:
        def ask(baton: int, mat: int) -> Ask:
            words = {"baton": table.name(scene, baton), "mat": table.name(scene, mat)}
            return Ask((baton, mat), words)

        batons, mats = (
            table.random.permutation(called(scene, x)).tolist() for x in ("baton", "mat")
        )
        return ask(batons[0], mats[0]), ask(batons[1], mats[1])

    def skills(self, case: SceneCase) -> Sequence[Skill]:
        baton, mat = case.goals[0].referents
        giver = int(case.scene.objects[baton].position[1] < 0)
        return [HandOver(baton, mat, (giver, 1 - giver))]


def _baton(size: tuple[float, float, float]) -> Assembly:
    part, grips = Part(size=size), (_END - size[0], size[0] - _END)
    return Assembly(
        noun="baton", parts=(part,), site=part, height=size[2], mount="free", grips=grips
    )


TASK = Handover
