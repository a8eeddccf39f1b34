"""`tidy`: put each of many named objects in its own one of two bins."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, cast

from rollyard.platform.core.case import SceneCase, Split
from rollyard.platform.core.scene import Scene
from rollyard.platform.scenes.objects.assemblies import container
from rollyard.platform.skills.put import Put
from rollyard.platform.skills.skill import Skill
from rollyard.platform.skills.staged_task import Ask, StagedTask
from rollyard.platform.skills.table import Table, called

# The number of walls, and their height (m).
_BINS: dict[Split, dict[str, tuple[int, float]]] = {
    "train": {"round bin": (10, 0.04), "square bin": (4, 0.04)},
    "dev": {"octagonal bin": (8, 0.045)},
    "test": {"hexagonal bin": (6, 0.042)},
}
_RADIUS = 0.085  # m inside
_AREA = (0.37, -0.25), (0.69, 0.25)
_LEAST = 2  # named objects: one for each bin


class Tidy(StagedTask):
    rule = "Every named object rests in the bin named for it, released, for the final hold."
    wordings: ClassVar[Mapping[Split, Sequence[str]]] = {
        "train": (
            "Put {these} in {this}, and {those} in {that}",
            "Tidy up: {these} into {this}, and {those} into {that}",
            "Sort {these} into {this}, and {those} into {that}",
            "{this} is for {these}. Use {that} for {those}",
            "Clear {these} into {this}, and {those} into {that}",
            "Please move {these} to {this}, and {those} to {that}",
            "Fill {this} with {these}, and {that} with {those}",
            "I want {these} in {this}, and {those} in {that}",
            "Put away {these} in {this}. Put away {those} in {that}",
            "Into {this}, put {these}. Into {that}, put {those}",
        ),
        "dev": (
            "Store {these} in {this}, and {those} in {that}",
            "{this} takes {these}, while {that} takes {those}",
            "Collect {these} in {this}, and {those} in {that}",
        ),
        "test": (
            "Stow {these} in {this}, and {those} in {that}",
            "{this} should end up with {these}, and {that} with {those}",
            "Could you pack {these} into {this}, and {those} into {that}?",
            "The place for {these} is {this}, and for {those} it is {that}",
        ),
    }

    def scene(self, table: Table) -> Scene | None:
        bins = []
        for colour in table.colours(2):
            style, (sides, depth) = table.style(_BINS)
            bins.append(table.piece(style, container("bin", sides, _RADIUS, depth), colour))
        return table.scene(bins, area=_AREA)

    def asks(self, table: Table, scene: Scene) -> tuple[Ask, Ask] | None:
        radii, bins = table.catalogue.radii(scene), called(scene)
        fitting = [each for each in table.catalogue.graspable(scene) if radii[each] < _RADIUS]
        count = max(len(scene.objects) - len(bins) - 1, _LEAST)
        named = table.random.permutation(fitting)[:count].tolist()
        if len(named) < _LEAST:
            return None
        these, those = named[::2], named[1::2]

        def ask(this: int, that: int) -> Ask:
            words = {"these": table.names(scene, these), "those": table.names(scene, those)}
            words |= {"this": table.name(scene, this), "that": table.name(scene, that)}
            destinations = [this] * len(these) + [that] * len(those)
            return Ask((*these, *those, this, that), words, {"bins": [*destinations]})

        return ask(*bins), ask(*bins[::-1])

    def skills(self, case: SceneCase) -> Sequence[Skill]:
        bins = cast(list[int], case.details["bins"])
        return [Put(*pair) for pair in zip(case.goals[0].referents, bins, strict=False)]


TASK = Tidy
