"""What a staged task lays its scene out with, and names its objects by."""

from collections.abc import Mapping, Sequence

import numpy as np

from rollyard.platform.core.case import Split
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.scene import ANY_NOUN, Assembly, Scene, SceneObject
from rollyard.platform.core.seeding import pick
from rollyard.platform.scenes.draw import SceneDraw
from rollyard.platform.scenes.layouts import WIDE_AREA, Area
from rollyard.platform.scenes.objects.assemblies import asset_of
from rollyard.platform.scenes.scene_sampler import Furniture, SceneSampler, shade


class Table:
    def __init__(self, draw: SceneDraw) -> None:
        self.random, self.catalogue, self.settings = draw.random, draw.catalogue, draw.config.task
        self._split = self.settings.held_out.assets or draw.split
        self._scenes = SceneSampler(draw.config, draw.catalogue)

    def style[T](self, styles: Mapping[Split, Mapping[str, T]]) -> tuple[str, T]:
        """One of this split's own, with its name."""
        return pick(self.random, styles[self._split].items())

    def colours(self, count: int) -> list[str]:
        """No two alike."""
        if count > len(known := sorted(self.settings.colours)):
            raise RollyardError(f"{self.settings.kind} needs {count} colours in task.colours.")
        return self.random.permutation(known)[:count].tolist()

    def piece(
        self,
        style: str,
        assembly: Assembly,
        colour: str | None,
        position: tuple[float, float] | np.ndarray = (0, 0),
        yaw: float | None = None,
    ) -> SceneObject:
        random, settings = self.random, self.settings
        return SceneObject(
            asset=style,
            colour=colour,
            rgb=shade(random, settings.colours[colour]) if colour else None,
            mass=asset_of(assembly).mass * random.uniform(*settings.mass_factor),
            friction=random.uniform(*settings.friction),
            position=tuple(position),
            yaw=random.uniform(-np.pi, np.pi) if yaw is None else yaw,
            assembly=assembly,
        )

    def scene(
        self,
        laid_out: Sequence[SceneObject] = (),
        standing: Sequence[SceneObject] = (),
        area: Area = WIDE_AREA,
    ) -> Scene | None:
        """The catalogue's objects, then these in their order. None if they did not fit."""
        return self._scenes.sample(self.random, False, Furniture(laid_out, standing, area))

    def name(self, scene: Scene, index: int) -> str:
        """Words that fit this object and no other."""
        known = scene.names_of(index)
        names = [known["description"]] * 2
        if "noun" in known:
            names.append(known["noun"])
        if "thing" in known:
            names.append(known[pick(self.random, ANY_NOUN)])
        return f"the {pick(self.random, names)}"

    def names(self, scene: Scene, indexes: Sequence[int]) -> str:
        *first, last = (self.name(scene, each) for each in indexes)
        return f"{', '.join(first)} and {last}" if first else last


def called(scene: Scene, *nouns: str) -> list[int]:
    """The scene's assemblies, or only those with one of these nouns."""
    objects = enumerate(scene.objects)
    return [i for i, each in objects if each.assembly and (not nouns or each.noun in nouns)]
