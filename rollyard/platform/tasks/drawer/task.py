"""`drawer`: open the named drawer of a cabinet, or shut it."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from rollyard.platform.core.case import SceneCase, Split
from rollyard.platform.core.scene import Assembly, Part, Scene
from rollyard.platform.skills.sites import assembly_of
from rollyard.platform.skills.skill import Skill
from rollyard.platform.skills.slide import SlideDrawer
from rollyard.platform.skills.staged_task import Ask, StagedTask
from rollyard.platform.skills.table import Table, called

_HALF = 0.06, 0.052, 0.028  # m, of a drawer: deep, wide and high
_BOARD, _PLAY = 0.002, 0.002  # m: half a board's thickness, and the gap round a drawer
_PITCH = 2 * (_HALF[1] + _PLAY + _BOARD)
_TRAVEL = 0.09
_GRIP = _HALF[0] + 0.028  # m from a drawer's middle to that of its handle
_UNDER = 0.085  # m from the drawers' middle down to the tallest object that the arm passes over


def _post(y: float) -> Part:
    return Part(size=(0.014, 0.003, 0.003), position=(_GRIP - 0.014, y, 0))


def _grip(x: float, y: float, z: float) -> Part:
    return Part(size=(x, y, z), position=(_GRIP, 0, 0))


# The last part is what the fingers close on.
_HANDLES: dict[Split, dict[str, tuple[Part, ...]]] = {
    "train": {
        "drawer with a bar": (_post(-0.028), _post(0.028), _grip(0.006, 0.034, 0.006)),
        "drawer with a knob": (_post(0), _grip(0.01, 0.011, 0.011)),
    },
    "dev": {"drawer with a tab": (_post(0), _grip(0.014, 0.022, 0.004))},
    "test": {
        "drawer with a pad": (_post(0), _grip(0.012, 0.014, 0.006)),
        "drawer with a T": (_post(0), _grip(0.006, 0.022, 0.008)),
    },
}
_VERBS = {
    True: {"open": "open", "pull": "pull", "out": "out", "opened": "open"},
    False: {"open": "close", "pull": "push", "out": "in", "opened": "shut"},
}


class Drawer(StagedTask):
    rule = (
        "For the final hold, the named drawer is within 20 mm of fully open, or within 5 mm of "
        "shut, as asked."
    )
    wordings: ClassVar[Mapping[Split, Sequence[str]]] = {
        "train": (
            "{open} {drawer}",
            "Please {open} {drawer}",
            "{pull} {drawer} {opened}",
            "Slide {drawer} {out}",
            "{pull} {drawer} all the way {out}",
            "I want {drawer} {opened}",
            "Take the handle of {drawer} and {pull} it {out}",
            "{drawer} must be {opened}",
            "Go to the cabinet and {open} {drawer}",
            "Slide {drawer} {opened}",
        ),
        "dev": ("Get {drawer} {opened}", "Fully {open} {drawer}", "Move {drawer} right {out}"),
        "test": (
            "Could you {open} {drawer}?",
            "See that {drawer} ends up {opened}",
            "Run {drawer} {out} as far as it goes",
            "The one to {open} is {drawer}",
        ),
    }

    def scene(self, table: Table) -> Scene | None:
        random = table.random
        side, count = random.choice((-1, 1)), int(random.integers(2, 4))
        yaw, height = -side * np.pi / 2 + random.uniform(-0.1, 0.1), random.uniform(0.17, 0.2)
        middle = np.array([random.uniform(0.51, 0.55), side * random.uniform(0.23, 0.26)])
        out, along = np.array([[np.cos(yaw), np.sin(yaw)], [-np.sin(yaw), np.cos(yaw)]])

        things = [table.piece("cabinet", _cabinet(count, height), None, middle, yaw)]
        style, handle = table.style(_HANDLES)
        for index, colour in enumerate(table.colours(count)):
            drawn = _TRAVEL * random.integers(2)
            place = middle + drawn * out + (index - (count - 1) / 2) * _PITCH * along
            things.append(table.piece(style, _drawer(handle, height, drawn), colour, place, yaw))
        near, far = sorted((-0.235 * side, 0.04 * side))
        return table.scene(standing=things, area=((0.39, near), (0.68, far)))

    def asks(self, table: Table, scene: Scene) -> tuple[Ask, Ask] | None:
        drawers = table.random.permutation(called(scene, "drawer")).tolist()
        cabinet = scene.objects[called(scene, "cabinet")[0]]
        shapes = zip(table.catalogue.assets(scene), scene.objects, strict=True)
        tallest = max((a.rest_height + a.top) * x.scale for a, x in shapes if x.is_loose)
        if tallest > assembly_of(scene, drawers[0]).height - _UNDER:
            return None
        # From its own side of the table, a camera would see only the cabinet's back.
        camera = next(each for each in scene.rig.cameras if each.mount == "base")
        if camera.T_mount_camera[1] * np.sign(cabinet.position[1]) > 0.03:
            return None

        def ask(drawer: int) -> Ask:
            outward = assembly_of(scene, drawer).travel[1] > 0
            words = {"drawer": table.name(scene, drawer)} | _VERBS[outward]
            return Ask((drawer,), words, {"open": outward})

        return ask(drawers[0]), ask(drawers[1])

    def skills(self, case: SceneCase) -> Sequence[Skill]:
        return [SlideDrawer(case.goals[0].referents[0], outward=bool(case.details["open"]))]


def _drawer(handle: tuple[Part, ...], height: float, drawn: float) -> Assembly:
    x, y, z = _HALF
    boards = (
        Part(size=(x, y, _BOARD), position=(0, 0, _BOARD - z)),
        *(Part(size=(_BOARD, y, z), position=(at * (x - _BOARD), 0, 0)) for at in (-1, 1)),
        *(Part(size=(x, _BOARD, z), position=(0, at * (y - _BOARD), 0)) for at in (-1, 1)),
    )
    return Assembly(
        noun="drawer",
        parts=(*boards, *handle),
        site=handle[-1],
        height=height,
        mount="slide",
        travel=(-drawn, _TRAVEL - drawn),
    )


def _cabinet(count: int, height: float) -> Assembly:
    """Its origin is in the middle of its row of shut drawers."""
    x, y, z = _HALF[0], count * _PITCH / 2 + _BOARD, _HALF[2] + _PLAY
    places = (np.arange(count + 1) - count / 2) * _PITCH
    parts = (
        Part(size=(x, y, (height - z) / 2), position=(0, 0, -(height + z) / 2)),
        Part(size=(x, y, 2 * _BOARD), position=(0, 0, z + 2 * _BOARD)),
        Part(size=(_BOARD, y, z), position=(-x - _PLAY - _BOARD, 0, 0)),
        *(Part(size=(x, _BOARD, z), position=(0, at, 0)) for at in places),
    )
    return Assembly(
        noun="cabinet", parts=parts, site=Part(size=(x, y, z)), height=height, mount="fixed"
    )


TASK = Drawer
