"""Case number i of a stream: a scene, what is asked for in it, and what goes wrong."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rollyard.platform.contracts.case import SIDES, Case, Goal, Naming, Scene, Trouble
from rollyard.platform.errors import RollyardError
from rollyard.platform.robot.kinematics import kinematics_of
from rollyard.platform.seeding import pick, random_stream, stable_id
from rollyard.platform.sim.catalogue import Catalogue
from rollyard.platform.sim.instructions import (
    WORDINGS,
    is_held_out,
    keep_out_zone,
    plain_naming,
    write_goal,
)
from rollyard.platform.sim.layouts import free_shift
from rollyard.platform.sim.scene_sampler import SceneSampler
from rollyard.platform.sim.task import SceneConfig

_TRIES = 300
_NOISE_TIMES = (0.0, 0.8, 1.6)  # s; the rounds between them show the way back


class CaseSampler:
    def __init__(self, config: SceneConfig, catalogue: Catalogue, stream: str, salt: str) -> None:
        """Streams keep data and suites apart. `salt` enters the ids, and nothing else."""
        self._config, self._task = config, config.task
        self._catalogue = catalogue
        self._scenes = SceneSampler(config, catalogue)
        self._labels = (stream, config.split, config.seed)
        self._salt = salt

        self._language = self._task.held_out.wordings or config.split
        self._wordings = self._task.wordings or WORDINGS[self._language]
        self._naming: dict[Naming, float] = dict(self._task.naming)
        if not self._scenes.procedural:
            self._naming |= {"colour": 0, "colour_shape": 0, "size": 0}
        if self._task.objects[1] == 1 or len(self._scenes.names) + self._scenes.procedural == 1:
            self._naming |= {"relation": 0, "size": 0}
        if not any(self._naming.values()):
            raise RollyardError(
                "These objects cannot be named in any way that task.naming allows. "
                "Give 'shape' or 'reference' a weight."
            )

    def case(self, index: int) -> Case:
        random, task = random_stream(*self._labels, index), self._task
        naming = _draw(random, self._naming)
        shares = {"approach": task.approach_share, "keep_out": task.keep_out_share}
        constraint = _perhaps(random, shares)
        if is_held_out(naming, constraint, self._language):
            constraint = None
        twist = _perhaps(random, dict([*task.troubles.items(), ("change", task.change_share)]))
        if constraint == "keep_out" and twist in ("empty_grasp", "object_moves"):
            constraint = None  # the target could be moved into the zone

        for attempt in range(_TRIES):
            if attempt == _TRIES // 2:
                # One graspable object, say, leaves nothing to change to or to keep away from.
                naming, constraint, twist = _draw(random, self._naming), None, None
            scene = self._scenes.sample(random, size_twins=naming == "size")
            goals = scene and self._goals(random, scene, naming, constraint, twist == "change")
            troubles = self._troubles(random, scene, goals[0], twist) if scene and goals else None
            if scene and goals and troubles is not None:
                return Case(
                    id=stable_id(self._salt, *self._labels, index),
                    task=task.name,
                    split=self._config.split,
                    scene=scene,
                    goals=goals,
                    troubles=troubles + self._noise(random),
                    delay=random.uniform(*task.delay),
                    time_limit=task.time_limit,
                    lift_height=task.lift_height,
                    hold_time=task.hold_time,
                )

        raise RollyardError(
            f"No scene with a graspable target named by {naming} was found in {_TRIES} tries. "
            "Lower task.objects or task.scale, or allow other ways in task.naming."
        )

    def _goals(
        self,
        random: np.random.Generator,
        scene: Scene,
        naming: Naming,
        constraint: str | None,
        change: bool,
    ) -> tuple[Goal, ...]:
        gripper = scene.rig.gripper
        start = kinematics_of(scene.engine, gripper).forward(np.array(scene.start_joints))
        targets = random.permutation(self._catalogue.graspable(scene)).tolist()

        for target in targets:
            side = pick(random, SIDES) if constraint == "approach" else None
            zone = keep_out_zone(scene, target, start) if constraint == "keep_out" else None
            goal = write_goal(random, scene, naming, target, self._wordings, side, zone)
            if not goal or (constraint == "keep_out" and not zone):
                continue
            if not change:
                return (goal,)

            for other in (each for each in targets if each != target):
                plain = plain_naming(scene.objects[other])
                if second := write_goal(random, scene, plain, other, self._wordings):
                    return goal, second.model_copy(update={"time": random.uniform(0.3, 1.2)})
        return ()

    def _troubles(
        self, random: np.random.Generator, scene: Scene, goal: Goal, twist: str | None
    ) -> tuple[Trouble, ...] | None:
        """None if the scene has no room for the trouble."""
        time = round(random.uniform(0.4, 1.2), 1)
        match twist:
            case "empty_grasp" | "object_moves":
                radii = self._catalogue.radii(scene)
                distance = 0.05
                if twist == "empty_grasp":
                    # The whole object must end up clear of the open hand, whatever its yaw.
                    time, distance = 0, radii[goal.target] + 0.07
                shift = free_shift(random, scene, radii, goal.target, distance)
                return (Trouble(kind=twist, time=time, offset=shift),) if shift else None
            case "position_error":
                angle, size = random.uniform(0, 2 * np.pi), random.uniform(0.03, 0.05)
                size *= 0.4 if goal.keep_out else 1
                offset = (size * np.cos(angle), size * np.sin(angle), 0)
                return (Trouble(kind="position_error", time=time - 0.4, offset=offset),)
            case "view_drops":
                names = [camera.name for camera in scene.rig.cameras]
                views = (names, names[:1], names[1:])[random.integers(3)]
                return (Trouble(kind="view_drops", time=time, duration=0.8, views=tuple(views)),)
        return ()

    def _noise(self, random: np.random.Generator) -> tuple[Trouble, ...]:
        if not self._task.noise:
            return ()
        pushes = random.normal(0, self._task.noise, (len(_NOISE_TIMES), 3))
        pushes[:, 2] = np.abs(pushes[:, 2]) / 2  # never into the table
        return tuple(
            Trouble(kind="position_error", time=time, offset=tuple(push))
            for time, push in zip(_NOISE_TIMES, pushes, strict=True)
        )


def _draw[K](random: np.random.Generator, weights: Mapping[K, float]) -> K:
    # In order of name, so that the order of keys in a config file changes nothing.
    keys = sorted(weights, key=str)
    bounds = np.cumsum([weights[key] for key in keys])
    return keys[bounds.searchsorted(random.random() * bounds[-1], side="right")]


def _perhaps(random: np.random.Generator, shares: Mapping[Any, float]) -> str | None:
    """One key by its share, or None for what the shares leave of 1."""
    return _draw(random, {**shares, None: max(1 - sum(shares.values()), 0)})
