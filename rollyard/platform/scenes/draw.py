"""What a task is given to make case number i of a stream."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rollyard.platform.core.case import Goal, SceneCase, Split, Variant
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.scene import Scene
from rollyard.platform.core.seeding import random_stream, stable_id
from rollyard.platform.robots.arm import embodiment_of
from rollyard.platform.scenes.looks.sampler import STOCKS, UNSEEN, sample_dressing
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.scenes.pushes import steady_pushes
from rollyard.platform.scenes.scene_sampler import SceneSampler
from rollyard.platform.scenes.settings import SceneConfig

_TRIES = 300


@dataclass(frozen=True)
class SceneDraw:
    config: SceneConfig
    catalogue: Catalogue
    stream: str  # keeps data and suites apart
    salt: str  # enters the ids, and nothing else
    index: int
    variant: Variant = "base"
    paired: bool = False  # the scene must also serve the variants that ask for another object
    kit: int | None = None  # scenes draw on so many fixed objects

    @cached_property
    def random(self) -> np.random.Generator:
        return random_stream(*self._labels)

    @property
    def split(self) -> Split:
        return self.config.split

    def scene(self) -> Scene:
        sampler = SceneSampler(self.config, self.catalogue)
        for _ in range(_TRIES):
            if scene := sampler.sample(self.random, size_twins=False):
                return scene
        raise RollyardError("So many objects do not fit on the table. Lower task.objects.")

    def case(
        self, scene: Scene, instruction: str, referents: Sequence[int] = (), **details: Any
    ) -> SceneCase:
        goal = Goal(instruction=instruction, referents=tuple(map(int, referents)))
        plain = {
            name: np.asarray(each).tolist() if _is_numpy(each) else each
            for name, each in details.items()
        }
        delay = self.random.uniform(*self.config.task.delay)
        pushes = steady_pushes(self.random, self.config.task)
        return SceneCase(
            **self.fields(scene), goals=(goal,), delay=delay, disturbances=pushes, details=plain
        )

    def dressed(self, case: SceneCase) -> SceneCase:
        """The case in the run's look. That has a stream of its own, so all else stays the same."""
        if self.config.look == "plain":
            return case
        stock = STOCKS[UNSEEN if self.config.task.held_out.looks else self.split]
        dressing = sample_dressing(random_stream("look", *self._labels), case.scene, stock)
        scene = case.scene.model_copy(update={"dressing": dressing})
        return case.model_copy(update={"scene": scene})

    def fields(self, scene: Scene) -> dict[str, Any]:
        """Those of a case that do not depend on what is asked for."""
        task = self.config.task
        return {
            "id": stable_id(self.salt, *self._labels, self.variant),
            "scene_id": stable_id(self.salt, *self._labels),
            "variant": self.variant,
            "task": task.name,
            "task_kind": task.kind,
            "split": self.split,
            "embodiment": embodiment_of(scene.engine, scene.rig),
            "scene": scene,
            "time_limit": task.time_limit,
            "hold_time": task.hold_time,
        }

    @property
    def _labels(self) -> tuple[str, str, int, int]:
        return self.stream, self.split, self.config.seed, self.index


def _is_numpy(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic)
