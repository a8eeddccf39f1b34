"""Cases made of a fixed set of objects, as a real table's must be."""

from dataclasses import replace

import numpy as np

from rollyard.platform.core.scene import Scene
from rollyard.platform.robots.arm import arm_of
from rollyard.platform.scenes.draw import SceneDraw
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.scenes.objects.families import families_of
from rollyard.platform.scenes.objects.grasp import fits
from rollyard.platform.scenes.scene_sampler import SceneSampler
from rollyard.platform.scenes.settings import SceneConfig
from rollyard.platform.tasks.pick.sampler import CaseSampler


class _KitScenes(SceneSampler):
    """Each object keeps one colour and its own size, and every scene holds the `lead`."""

    def __init__(self, config: SceneConfig, catalogue: Catalogue, size: int, index: int) -> None:
        super().__init__(config, catalogue)
        if self.procedural and self.names == list(families_of("test")):
            self.names += families_of("dev")  # no model is trained on either
        gripper, colours = arm_of(config.engine).usual_gripper, sorted(config.task.colours)
        self.names = [name for name in self.names if fits(self.asset(name), gripper)][:size]
        self._colours = [colours[index % len(colours)] for index in range(len(self.names))]
        self.lead = index % max(len(self.names), 1)

    def _pick_objects(
        self, random: np.random.Generator, size_twins: bool
    ) -> tuple[list[str], list[str | None], np.ndarray]:
        count = random.integers(self._task.objects[0], self._task.objects[1] + 1)
        others = [each for each in random.permutation(len(self.names)) if each != self.lead]
        chosen = random.permutation([self.lead, *others[: count - 1]])
        colours = [self._colours[each] if self.procedural else None for each in chosen]
        return [self.names[each] for each in chosen], colours, np.ones(len(chosen))


class KitSampler(CaseSampler):
    """Scene i asks for object i of the kit, and after the last object the first comes again."""

    _scenes: _KitScenes

    def __init__(self, draw: SceneDraw, size: int) -> None:
        scenes = _KitScenes(draw.config, draw.catalogue, size, draw.index)
        if not scenes.procedural:  # such objects have a name, and no colour
            task = draw.config.task.model_copy(update={"naming": {"shape": 1}})
            draw = replace(draw, config=draw.config.model_copy(update={"task": task}))
        super().__init__(draw, scenes)

    def _targets(self, random: np.random.Generator, scene: Scene) -> list[int]:
        lead = self._scenes.names[self._scenes.lead]
        return [index for index, each in enumerate(scene.objects) if each.asset == lead]
