"""`sweep`: push the named pieces into the named area, without lifting them."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from rollyard.platform.core.case import SceneCase, Split
from rollyard.platform.core.episode import ArmTrack, TruthTrack
from rollyard.platform.core.scene import Scene
from rollyard.platform.core.stage import Mishap
from rollyard.platform.scenes.objects.assemblies import block, mark
from rollyard.platform.skills.push import RUN_UP, PushInto, was_lifted
from rollyard.platform.skills.skill import Skill
from rollyard.platform.skills.staged_task import Ask, StagedTask
from rollyard.platform.skills.table import Table, called

# The number of sides, and half sizes (m). None is round: in MuJoCo, two discs that touch can jump.
_PIECES: dict[Split, dict[str, tuple[int, tuple[float, float, float]]]] = {
    "train": {
        "twelve-sided piece": (12, (0.017, 0.017, 0.009)),
        "square piece": (4, (0.015, 0.015, 0.009)),
    },
    "dev": {"octagonal piece": (8, (0.016, 0.016, 0.01))},
    "test": {
        "hexagonal piece": (6, (0.016, 0.016, 0.009)),
        "ten-sided piece": (10, (0.018, 0.018, 0.008)),
    },
}
_AREAS: dict[Split, dict[str, int]] = {
    "train": {"round area": 0, "square area": 4},
    "dev": {"octagonal area": 8},
    "test": {"hexagonal area": 6},
}
_COUNT, _NAMED = 4, 2
_BERTH = 0.028, 0.07  # m from a piece's way to the outline of another piece, and of a taller object


class Sweep(StagedTask):
    rule = (
        "The named pieces lie with their centres in the named area for the final hold, and none "
        "of them was ever lifted."
    )
    outcomes = ("lifted",)
    wordings: ClassVar[Mapping[Split, Sequence[str]]] = {
        "train": (
            "Sweep {pieces} into {area}",
            "Push {pieces} into {area}",
            "Slide {pieces} onto {area}",
            "Without lifting them, move {pieces} to {area}",
            "Nudge {pieces} over to {area}",
            "Please push {pieces} until they are in {area}",
            "{pieces} go in {area}. Do not pick them up",
            "Into {area}, sweep {pieces}",
            "Shove {pieces} across the table to {area}",
            "Keep {pieces} on the table, and get them into {area}",
        ),
        "dev": (
            "Brush {pieces} into {area}",
            "Gather {pieces} in {area} by pushing",
            "I want {pieces} slid to {area}",
        ),
        "test": (
            "Herd {pieces} into {area} without raising them",
            "Scoot {pieces} along the table into {area}",
            "{area} is where {pieces} must be pushed",
            "Could you slide {pieces} inside {area}?",
        ),
    }

    def scene(self, table: Table) -> Scene | None:
        things, colours = [], table.colours(_COUNT + 2)
        for colour in colours[:_COUNT]:
            style, (sides, size) = table.style(_PIECES)
            things.append(table.piece(style, block("piece", sides, size), colour))
        for colour in colours[_COUNT:]:
            style, sides = table.style(_AREAS)
            area = mark("area", sides, table.random.uniform(0.06, 0.068))
            things.append(table.piece(style, area, colour))
        return table.scene(things)

    def asks(self, table: Table, scene: Scene) -> tuple[Ask, Ask] | None:
        asks = []
        for area in called(scene, "area"):
            free = [x for x in called(scene, "piece") if _has_way(table, scene, x, area)]
            if len(free) < _NAMED:
                return None
            pieces = table.random.permutation(free)[:_NAMED].tolist()
            words = {"pieces": table.names(scene, pieces), "area": table.name(scene, area)}
            asks.append(Ask((*pieces, area), words))
        return asks[0], asks[1]

    def skills(self, case: SceneCase) -> Sequence[Skill]:
        *pieces, area = case.goals[0].referents
        return [PushInto(piece, area) for piece in pieces]

    def score(self, case: SceneCase, measured: ArmTrack, truth: TruthTrack) -> str:
        if any(was_lifted(truth, piece)[-1] for piece in case.goals[0].referents[:-1]):
            return "lifted"
        return super().score(case, measured, truth)

    def mishap(self, case: SceneCase, measured: ArmTrack, truth: TruthTrack) -> Mishap | None:
        lifts = ((was_lifted(truth, piece), piece) for piece in case.goals[0].referents[:-1])
        if not (firsts := [(int(flags.argmax()), piece) for flags, piece in lifts if flags[-1]]):
            return None
        frame, piece = min(firsts)
        words = f"The {case.scene.objects[piece].description} was lifted off the table."
        return Mishap(frame, words, piece, final=True)


def _has_way(table: Table, scene: Scene, piece: int, area: int) -> bool:
    """Whether the straight way from behind the piece to the area's middle is clear."""
    places, radii = np.array([x.position for x in scene.objects]), table.catalogue.radii(scene)
    heading = (way := places[area] - places[piece]) / np.linalg.norm(way)
    line = np.linspace(places[piece] - (radii[piece] + RUN_UP) * heading, places[area], 30)
    gaps = np.linalg.norm(line[:, None] - places, axis=-1).min(axis=0) - radii
    return all(
        gap > _BERTH[not each.assembly]
        for index, (gap, each) in enumerate(zip(gaps, scene.objects, strict=True))
        if each.is_loose and index != piece
    )


TASK = Sweep
