"""`place`: put the named object in or on the named container."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from rollyard.platform.core.case import SceneCase, Split
from rollyard.platform.core.scene import Scene
from rollyard.platform.scenes.objects.assemblies import container
from rollyard.platform.skills.put import Put
from rollyard.platform.skills.skill import Skill
from rollyard.platform.skills.staged_task import Ask, StagedTask
from rollyard.platform.skills.table import Table, called

# The number of walls, their height (m), and whether things go in it or on it.
_CONTAINERS: dict[Split, dict[str, tuple[int, float, str]]] = {
    "train": {
        "bowl": (10, 0.03, "in"),
        "box": (4, 0.035, "in"),
        "plate": (10, 0.008, "on"),
        "tray": (4, 0.01, "on"),
    },
    "dev": {"dish": (8, 0.018, "in"), "platter": (6, 0.009, "on")},
    "test": {"basket": (6, 0.035, "in"), "pan": (12, 0.022, "in"), "saucer": (8, 0.008, "on")},
}
_PREPOSITIONS = {noun: x[2] for each in _CONTAINERS.values() for noun, x in each.items()}
_RADIUS = 0.074, 0.084  # m inside, which the open hand fits
_OVERHANG = 0.03  # m by which an object may be wider than that


class Place(StagedTask):
    rule = "The named object rests in or on the named container, released, for the final hold."
    wordings: ClassVar[Mapping[Split, Sequence[str]]] = {
        "train": (
            "Put {object} {on} {container}",
            "Place {object} {on} {container}",
            "Move {object} {on}to {container}",
            "Pick up {object} and put it {on} {container}",
            "Set {object} down {on} {container}",
            "{object} goes {on} {container}",
            "Please leave {object} {on} {container}",
            "Take {object} to {container} and let go",
            "I want {object} {on} {container}",
            "{on} {container}, put {object}",
            "Transfer {object} to {container}",
            "Grab {object} and release it {on} {container}",
        ),
        "dev": (
            "Lay {object} {on} {container}",
            "Carry {object} over and leave it {on} {container}",
            "{container} is where {object} goes",
        ),
        "test": (
            "Deposit {object} {on} {container}",
            "{object} belongs {on} {container}",
            "Could you get {object} {on}to {container}?",
            "See that {object} ends up {on} {container}",
            "Lift {object} and lower it {on}to {container}",
        ),
    }

    def scene(self, table: Table) -> Scene | None:
        containers = []
        for colour in table.colours(2):
            noun, (sides, depth, _) = table.style(_CONTAINERS)
            assembly = container(noun, sides, table.random.uniform(*_RADIUS), depth)
            containers.append(table.piece(noun, assembly, colour))
        return table.scene(containers)

    def asks(self, table: Table, scene: Scene) -> tuple[Ask, Ask] | None:
        radii, containers = table.catalogue.radii(scene), called(scene)
        fitting = [x for x in table.catalogue.graspable(scene) if radii[x] < _RADIUS[0] + _OVERHANG]
        if not fitting:
            return None

        def ask(target: int, destination: int) -> Ask:
            words = {
                "object": table.name(scene, target),
                "container": table.name(scene, destination),
                "on": _PREPOSITIONS[scene.objects[destination].noun],
            }
            return Ask((target, destination), words)

        targets = table.random.permutation(fitting).tolist()
        return ask(targets[0], containers[0]), ask(targets[-1], containers[1])

    def skills(self, case: SceneCase) -> Sequence[Skill]:
        target, destination = case.goals[0].referents
        return [Put(target, destination)]


TASK = Place
