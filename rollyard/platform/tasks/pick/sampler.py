"""PickCase number i of a stream: a scene, what is asked for in it, and what goes wrong."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.scene import Disturbance, Scene
from rollyard.platform.core.seeding import pick
from rollyard.platform.robots.kinematics import kinematics_of
from rollyard.platform.scenes.draw import SceneDraw
from rollyard.platform.scenes.scene_sampler import SceneSampler
from rollyard.platform.tasks.pick.case import SIDES, Naming, PickCase, PickGoal
from rollyard.platform.tasks.pick.disturbances import injected_noise, staged_disturbance
from rollyard.platform.tasks.pick.instructions import (
    CARRY_ON,
    HELD_OUT_COMBINATIONS,
    WORDINGS,
    is_held_out,
    keep_out_zone,
    plain_naming,
    write_goal,
)
from rollyard.platform.tasks.pick.settings import PickSettings
from rollyard.platform.tasks.pick.wordings import require_paraphrase

_TRIES = 300

type _Request = tuple[tuple[PickGoal, ...], tuple[Disturbance, ...]]


@dataclass(frozen=True)
class _Kind:
    naming: Naming
    constraint: str | None
    twist: str | None  # a disturbance, "change" or "recall"


class CaseSampler:
    def __init__(self, draw: SceneDraw, scenes: SceneSampler | None = None) -> None:
        config = draw.config
        assert isinstance(config.task, PickSettings)
        self._draw, self._task, self._catalogue = draw, config.task, draw.catalogue
        self._scenes = scenes or SceneSampler(config, draw.catalogue)
        # Not in the settings themselves: a stored protocol must open whatever its wordings are.
        for wording in self._task.wordings:
            require_paraphrase(wording)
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

    def case(self) -> PickCase:
        draw, random, task = self._draw, self._draw.random, self._task
        scene, requests = self._sample(random, 1 + draw.paired)
        goals, staged = requests[draw.variant.startswith("other_target")]
        noise, delay = injected_noise(random, task.noise), random.uniform(*task.delay)
        if noise and random.random() >= task.noise_share:
            noise = ()
        if draw.variant.endswith("reworded"):
            goals = tuple(self._reworded(random, scene, goal) for goal in goals)
        return PickCase(
            **draw.fields(scene),
            goals=goals,
            disturbances=staged + noise,
            delay=delay,
            lift_height=task.lift_height,
        )

    def _sample(self, random: np.random.Generator, count: int) -> tuple[Scene, list[_Request]]:
        """A scene with `count` requests of one kind, each for another object."""
        kind = self._kind(random)
        for attempt in range(_TRIES):
            if attempt == _TRIES // 2 and not self._task.held_out.combinations:
                # One graspable object, say, leaves nothing to change to or to keep away from.
                kind = _Kind(_draw(random, self._naming), None, None)
            if not (scene := self._scenes.sample(random, size_twins=kind.naming == "size")):
                continue

            requests: dict[int, _Request] = {}
            targets = self._targets(random, scene)
            for target in targets:
                if request := self._request(random, scene, kind, target, targets):
                    requests.setdefault(request[0][-1].target, request)
                if len(requests) == count:
                    return scene, list(requests.values())

        wanted = "two graspable targets" if count == 2 else "a graspable target"
        raise RollyardError(
            f"No scene with {wanted} named by {kind.naming} was found in {_TRIES} tries. "
            "Change task.objects or task.scale, or allow other ways in task.naming."
        )

    def _targets(self, random: np.random.Generator, scene: Scene) -> list[int]:
        return random.permutation(self._catalogue.graspable(scene)).tolist()

    def _kind(self, random: np.random.Generator) -> _Kind:
        task, naming = self._task, _draw(random, self._naming)
        shares = {"approach": task.approach_share, "keep_out": task.keep_out_share}
        constraint = _perhaps(random, shares)
        if owner := task.held_out.combinations:
            pairs = [pair for pair, split in HELD_OUT_COMBINATIONS.items() if split == owner]
            naming, constraint = pick(random, pairs)
        elif is_held_out(naming, constraint, self._language):
            constraint = None

        twists = {"change": task.change_share, "recall": task.recall_share}
        twist = _perhaps(random, dict([*task.troubles.items(), *twists.items()]))
        if constraint == "keep_out" and twist in ("empty_grasp", "object_moves"):
            constraint = None  # the target could be moved into the zone
        if twist == "recall" and naming == "reference":
            twist = None  # the picture goes with its instruction
        return _Kind(naming, constraint, twist)

    def _request(
        self, random: np.random.Generator, scene: Scene, kind: _Kind, target: int, ring: list[int]
    ) -> _Request | None:
        """A change of mind goes to the next target of the `ring`."""
        side = pick(random, SIDES) if kind.constraint == "approach" else None
        zone = None
        if kind.constraint == "keep_out":
            kinematics = kinematics_of(scene.engine, scene.rig.gripper)
            start = kinematics.forward(np.array(scene.start_joints))
            if not (zone := keep_out_zone(scene, target, start)):
                return None
        if not (goal := write_goal(random, scene, kind.naming, target, self._wordings, side, zone)):
            return None

        later: PickGoal | None = None
        if kind.twist == "recall":
            words = pick(random, CARRY_ON)
            later = goal.model_copy(update={"instruction": words, "wording": words})
        elif kind.twist == "change":
            other = ring[ring.index(target) - 1]
            naming = plain_naming(scene.objects[other])
            later = write_goal(random, scene, naming, other, self._wordings)
            if other == target or not later:
                return None
        if later:
            return (goal, later.model_copy(update={"time": random.uniform(0.3, 1.2)})), ()

        staged = staged_disturbance(random, scene, self._catalogue.radii(scene), goal, kind.twist)
        return None if staged is None else ((goal,), staged)

    def _reworded(self, random: np.random.Generator, scene: Scene, goal: PickGoal) -> PickGoal:
        if goal.instruction in CARRY_ON:
            return goal
        if not (others := [each for each in self._wordings if each != goal.wording]):
            raise RollyardError("A reworded variant needs two sentences in task.wordings.")
        same = (goal.naming, goal.target, others, goal.approach, goal.keep_out)
        reworded = write_goal(random, scene, *same)
        assert reworded
        return reworded.model_copy(update={"time": goal.time})


def _draw[K](random: np.random.Generator, weights: Mapping[K, float]) -> K:
    # In order of name, so that the order of keys in a config file changes nothing.
    keys = sorted(weights, key=str)
    bounds = np.cumsum([weights[key] for key in keys])
    return keys[bounds.searchsorted(random.random() * bounds[-1], side="right")]


def _perhaps(random: np.random.Generator, shares: Mapping[Any, float]) -> str | None:
    """One key by its share, or None for what the shares leave of 1."""
    return _draw(random, {**shares, None: max(1 - sum(shares.values()), 0)})
