"""`insert`: seat the peg in the named one of the tilted sockets."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from rollyard.platform.core.case import SceneCase, Split
from rollyard.platform.core.geometry.pose import compose, turn_about
from rollyard.platform.core.scene import Assembly, Part, Scene
from rollyard.platform.scenes.objects.assemblies import block, prism, walls
from rollyard.platform.skills.insert import InsertPeg
from rollyard.platform.skills.skill import Skill
from rollyard.platform.skills.staged_task import Ask, StagedTask
from rollyard.platform.skills.table import Table, called

# The number of sides, and half sizes across (m).
_PEGS: dict[Split, dict[str, tuple[int, float, float]]] = {
    "train": {
        "round peg": (12, 0.013, 0.013),  # a true cylinder swivels between flat fingers
        "square peg": (4, 0.012, 0.012),
        "flat peg": (4, 0.016, 0.011),
    },
    "dev": {"octagonal peg": (8, 0.013, 0.013)},
    "test": {"hexagonal peg": (6, 0.013, 0.013), "ten-sided peg": (10, 0.014, 0.014)},
}
_LENGTH, _DEPTH = 0.1, 0.025  # m, of the peg and of the hole
_PLAY, _WALL = 0.001, 0.008  # m on each side of the peg, and round that
_TILT = np.radians((20, 35))
_HEIGHT = 0.03  # m, of the bottom of the hole
_AREA = (0.42, -0.2), (0.64, 0.2)


class Insert(StagedTask):
    rule = "For the final hold, the peg's end is within 4 mm of the bottom of the named socket."
    wordings: ClassVar[Mapping[Split, Sequence[str]]] = {
        "train": (
            "Insert {peg} into {socket}",
            "Put {peg} in {socket}",
            "Seat {peg} in {socket}",
            "Pick up {peg} and push it into {socket}",
            "Fit {peg} into {socket}",
            "{peg} goes in {socket}",
            "Please slide {peg} down into {socket}",
            "Into {socket}, insert {peg}",
            "Plug {peg} into {socket}",
            "I want {peg} all the way in {socket}",
        ),
        "dev": (
            "Slot {peg} into {socket}",
            "Line {peg} up with {socket} and push it home",
            "{socket} takes {peg}",
        ),
        "test": (
            "Guide {peg} to the bottom of {socket}",
            "Could you mount {peg} in {socket}?",
            "{peg} belongs inside {socket}",
            "Sink {peg} fully into {socket}",
        ),
    }

    def scene(self, table: Table) -> Scene | None:
        style, (sides, x, y) = table.style(_PEGS)
        own, *colours = table.colours(int(table.random.integers(3, 5)))
        things = [table.piece(style, block("peg", sides, (x, y, _LENGTH / 2)), own)]
        for colour in colours:
            socket = _socket(sides, x + _PLAY, y + _PLAY, table.random.uniform(*_TILT))
            things.append(table.piece(f"socket for a {style}", socket, colour))
        return table.scene(things, area=_AREA)

    def asks(self, table: Table, scene: Scene) -> tuple[Ask, Ask] | None:
        peg, first, second, *_ = called(scene)

        def ask(socket: int) -> Ask:
            words = {"peg": table.name(scene, peg), "socket": table.name(scene, socket)}
            return Ask((peg, socket), words)

        return ask(first), ask(second)

    def skills(self, case: SceneCase) -> Sequence[Skill]:
        peg, socket = case.goals[0].referents
        return [InsertPeg(peg, socket)]


def _socket(sides: int, x: float, y: float, tilt: float) -> Assembly:
    """A cup that leans on an upright foot. Its origin is at the bottom of the hole."""
    lean, inside = (0, 0, 0, *turn_about((0, 1, 0), tilt)), (x, y, _DEPTH / 2)

    def leaning(part: Part) -> Part:
        pose = compose(lean, part.pose).tolist()
        return Part(size=part.size, position=pose[:3], quaternion=pose[3:], round=part.round)

    floor = (part.moved((0, 0, -0.006)) for part in prism(sides, (x + _WALL, y + _WALL, 0.006)))
    foot = Part(size=(0.028, 0.028, 0.008), position=(0, 0, 0.008 - _HEIGHT))
    return Assembly(
        noun="socket",
        parts=(foot, *map(leaning, (*floor, *walls(sides, inside, _WALL)))),
        site=leaning(Part(size=inside, position=(0, 0, _DEPTH / 2), round=sides > 4)),
        height=_HEIGHT,
        mount="fixed",
    )


TASK = Insert
