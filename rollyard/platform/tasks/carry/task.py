"""`carry`: take a loaded tray to the named mark, with both arms."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from rollyard.platform.core.case import SceneCase, Split
from rollyard.platform.core.episode import ArmTrack, TruthTrack
from rollyard.platform.core.scene import Assembly, Part, Scene
from rollyard.platform.core.stage import Mishap
from rollyard.platform.scenes.objects.assemblies import block, mark
from rollyard.platform.skills.skill import Skill
from rollyard.platform.skills.staged_task import Ask, StagedTask
from rollyard.platform.skills.table import Table, called
from rollyard.platform.skills.two_arms.carry import CarryTray, is_loaded

# Half its length and width (m).
_TRAYS: dict[Split, dict[str, tuple[float, float]]] = {
    "train": {"long tray": (0.11, 0.055), "wide tray": (0.095, 0.065)},
    "dev": {"large tray": (0.11, 0.065)},
    "test": {"narrow tray": (0.1, 0.048), "short tray": (0.085, 0.058)},
}
# The number of sides, and half sizes (m).
_LOADS: dict[Split, dict[str, tuple[int, tuple[float, float, float]]]] = {
    "train": {"cubic load": (4, (0.019, 0.019, 0.019)), "tall load": (4, (0.015, 0.015, 0.03))},
    "dev": {"octagonal load": (8, (0.018, 0.018, 0.024))},
    "test": {"hexagonal load": (6, (0.017, 0.017, 0.027))},
}
_MARKS: dict[Split, dict[str, int]] = {
    "train": {"round mark": 0, "square mark": 4},
    "dev": {"octagonal mark": 8},
    "test": {"hexagonal mark": 6},
}
_FLOOR = 0.004  # m, half its thickness
_HANDLE = 0.028, 0.011, 0.01  # m, half sizes
_ROWS = (0.41, 0.45), (0.62, 0.66)  # m in front of the bases
_BESIDE = 0.37, 0.45  # m from the middle, where the other objects are


class Carry(StagedTask):
    rule = (
        "The tray rests with its centre on the named mark, released and with its load still on "
        "it, for the final hold."
    )
    wordings: ClassVar[Mapping[Split, Sequence[str]]] = {
        "train": (
            "Carry {tray} to {mark}",
            "Move {tray} onto {mark} without losing {load}",
            "With both hands, bring {tray} to {mark}",
            "Lift {tray} and set it down on {mark}",
            "{tray} goes on {mark}, with {load} still on it",
            "Please take {tray} over to {mark}",
            "Take {tray} by its handles and put it on {mark}",
            "I want {tray} and {load} on {mark}",
            "To {mark}, carry {tray}",
            "Keep {load} on {tray}, and get them to {mark}",
        ),
        "dev": (
            "Bear {tray} to {mark}",
            "Shift {tray} to {mark} and mind {load}",
            "{mark} is where {tray} goes",
        ),
        "test": (
            "Ferry {tray} across to {mark}",
            "Could you deliver {tray} to {mark}, {load} and all?",
            "{tray} belongs on {mark}. Do not spill {load}",
            "See that {tray} ends up on {mark}",
        ),
    }

    def scene(self, table: Table) -> Scene | None:
        random, colours = table.random, table.colours(4)
        start, goal = random.permutation(_ROWS)
        place = np.array([random.uniform(*start), random.uniform(-0.06, 0.06)])
        style, size = table.style(_TRAYS)
        yaw = np.pi / 2 + random.uniform(-0.15, 0.15)
        things = [table.piece(style, _tray(*size), colours[0], place, yaw)]

        style, (sides, half) = table.style(_LOADS)
        load = block("block", sides, half).model_copy(update={"height": half[2] + 2 * _FLOOR})
        things.append(
            table.piece(style, load, colours[1], place + random.uniform(-0.012, 0.012, 2))
        )

        for side, colour in zip((-1, 1), colours[2:], strict=True):
            style, sides = table.style(_MARKS)
            spot = random.uniform(*goal), side * random.uniform(0.065, 0.1)
            things.append(table.piece(style, mark("mark", sides, 0.04), colour, spot))
        near, far = sorted(random.choice((-1, 1)) * np.array(_BESIDE))
        return table.scene(standing=things, area=((0.39, near), (0.68, far)))

    def asks(self, table: Table, scene: Scene) -> tuple[Ask, Ask] | None:
        tray, load, *marks = called(scene)

        def ask(spot: int) -> Ask:
            named = {"tray": tray, "load": load, "mark": spot}
            return Ask([*named.values()], {gap: table.name(scene, x) for gap, x in named.items()})

        first, second = table.random.permutation(marks).tolist()
        return ask(first), ask(second)

    def skills(self, case: SceneCase) -> Sequence[Skill]:
        tray, load, spot = case.goals[0].referents
        return [CarryTray(tray, spot, load=load)]

    def mishap(self, case: SceneCase, measured: ArmTrack, truth: TruthTrack) -> Mishap | None:
        tray, load, _ = case.goals[0].referents
        if (loaded := is_loaded(case.scene, truth.object_poses, tray, load))[-1]:
            return None
        load_name, tray_name = (case.scene.objects[each].description for each in (load, tray))
        frame = int(np.flatnonzero(loaded)[-1]) + 1
        return Mishap(frame, f"The {load_name} came off the {tray_name}.", load)


def _tray(length: float, width: float) -> Assembly:
    """A floor with a low rim, and a handle at each end."""
    floor, rim, grip = Part(size=(length, width, _FLOOR)), 0.002, length + _HANDLE[0]
    parts = [floor]
    for side in (-1, 1):
        parts += [
            Part(size=(length, rim, rim), position=(0, side * (width - rim), _FLOOR + rim)),
            Part(size=(rim, width, rim), position=(side * (length - rim), 0, _FLOOR + rim)),
            Part(size=_HANDLE, position=(side * grip, 0, _HANDLE[2] - _FLOOR + 0.002)),
        ]
    grips = (-grip - 0.006, grip + 0.006)
    return Assembly(
        noun="tray", parts=tuple(parts), site=floor, height=_FLOOR, mount="free", grips=grips
    )


TASK = Carry
