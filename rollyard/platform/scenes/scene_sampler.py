"""Random scenes: objects, layout, rig, look and the arm's start."""

import colorsys
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rollyard.platform.core.case import Split
from rollyard.platform.core.errors import RollyardError, unknown_name
from rollyard.platform.core.scene import Gripper, Look, Rgb, Scene, SceneObject
from rollyard.platform.core.seeding import pick
from rollyard.platform.robots.arm import arm_of
from rollyard.platform.robots.arm_model import start_pose
from rollyard.platform.robots.kinematics import kinematics_of
from rollyard.platform.scenes.layouts import Area, sample_layout, spread_layout
from rollyard.platform.scenes.objects.asset import Asset
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.scenes.rigs import sample_rig
from rollyard.platform.scenes.settings import SceneConfig

MAX_RADIUS = 0.13  # m: a larger object leaves no room for others
TABLE_PATTERNS = 4

_LOW_OBJECT = 0.1  # m; the arm starts higher by as much as any object is taller
_LOOKALIKE = 0.25  # chance that an object shares its family, or else its colour, with the first


@dataclass(frozen=True)
class Furniture:
    """A task's assemblies."""

    laid_out: Sequence[SceneObject]  # these get their places in the layout, with the objects
    standing: Sequence[SceneObject]  # these have theirs, outside the area
    area: Area


class SceneSampler:
    def __init__(self, config: SceneConfig, catalogue: Catalogue) -> None:
        self._config, self._task = config, config.task
        self._catalogue = catalogue
        self.procedural = config.engine == "mujoco" and not catalogue.is_users

        self.names = catalogue.names(config.engine, self._split(config.task.held_out.assets))
        for family in config.task.families:
            if family not in self.names:
                raise RollyardError(unknown_name("family of this split", family, self.names))
        self.names = list(config.task.families) or self.names
        if catalogue.is_users:
            self.names = [name for name in self.names if self.asset(name).radius <= MAX_RADIUS]

    def asset(self, name: str) -> Asset:
        return self._catalogue.asset(self._config.engine, name)

    def gripper(self, random: np.random.Generator) -> Gripper:
        return arm_of(self._config.engine).gripper or Gripper(
            finger_length=pick(random, self._task.finger_lengths),
            finger_width=pick(random, self._task.finger_widths),
        )

    def sample(
        self, random: np.random.Generator, size_twins: bool, furniture: Furniture | None = None
    ) -> Scene | None:
        """None if the objects drawn did not fit. `size_twins` makes two differ mainly in size."""
        config, task = self._config, self._task
        names, colours, scales = self._pick_objects(random, size_twins)
        assets = [self.asset(name) for name in names]
        radii = np.array([asset.radius for asset in assets]) * scales
        gripper = self.gripper(random)
        layout = self._layout(random, radii, gripper.hand_radius, furniture)
        if layout is None:
            return None

        objects = tuple(
            SceneObject(
                asset=asset.name,
                colour=colour,
                rgb=shade(random, task.colours[colour]) if colour else None,
                scale=scale,
                mass=asset.mass * scale**3 * random.uniform(*task.mass_factor),
                friction=random.uniform(*task.friction),
                position=position,
                yaw=random.uniform(-np.pi, np.pi),
            )
            for asset, colour, scale, position in zip(
                assets, colours, scales.tolist(), layout[1][: len(assets)].tolist(), strict=True
            )
        )
        if furniture:
            places = zip(furniture.laid_out, layout[1][len(assets) :].tolist(), strict=True)
            objects += tuple(x.model_copy(update={"position": tuple(at)}) for x, at in places)
            objects += tuple(furniture.standing)

        rigs = self._split(task.held_out.rigs)
        rig = sample_rig(
            random, rigs, gripper, task.camera_jitter, config.views, config.image_size, task.arms
        )

        kinematics = kinematics_of(config.engine, gripper)
        shapes = [(self._catalogue.shape_of(config.engine, x), x.scale) for x in objects]
        tallest = max((asset.rest_height + asset.top) * scale for asset, scale in shapes)
        joints = list[float]()
        for start in (start_pose(random) for _ in rig.bases):
            start[2] += max(tallest - _LOW_OBJECT, 0)
            own = kinematics.inverse(start, kinematics.home)
            assert own is not None, "the whole start region is within reach"
            joints += own.tolist()

        return Scene(
            engine=config.engine,
            objects=objects,
            layout=layout[0],
            rig=rig,
            look=_sample_look(random, task.held_out.looks),
            start_joints=tuple(joints),
        )

    def _layout(
        self,
        random: np.random.Generator,
        radii: np.ndarray,
        hand: float,
        furniture: Furniture | None,
    ) -> tuple[str, np.ndarray] | None:
        split, engine = self._split(self._task.held_out.layouts), self._config.engine
        if not furniture:
            return sample_layout(random, split, radii, hand)
        own = [self._catalogue.shape_of(engine, each).radius for each in furniture.laid_out]
        loose = [True] * len(radii) + [each.is_loose for each in furniture.laid_out]
        hands = np.where(loose, hand, 0)
        return spread_layout(random, split, np.append(radii, own), hands, furniture.area)

    def _pick_objects(
        self, random: np.random.Generator, size_twins: bool
    ) -> tuple[list[str], list[str | None], np.ndarray]:
        task = self._task
        count = random.integers(task.objects[0], task.objects[1] + 1)
        names = random.permutation(self.names).tolist()
        if not self.procedural:
            names = names[:count]
            return names, [None] * len(names), np.ones(len(names))

        colours = random.permutation(sorted(task.colours)).tolist()
        names, colours = (names * count)[:count], (colours * count)[:count]
        scales = random.uniform(*task.scale, count)
        if count > 1 and size_twins:
            names[1] = names[0]
            scales[:2] = task.scale
        elif count > 1 and random.random() < _LOOKALIKE:
            names[1] = names[0]
        if count > 2 and random.random() < _LOOKALIKE:
            colours[2] = colours[0]

        # Colour and family together always tell two objects apart.
        distinct = {pair: index for index, pair in enumerate(zip(names, colours, strict=True))}
        order = random.permutation(list(distinct.values()))
        return [names[i] for i in order], [colours[i] for i in order], scales[order]

    def _split(self, override: Split | None) -> Split:
        return override or self._config.split


def shade(random: np.random.Generator, rgb: Rgb) -> Rgb:
    red, green, blue = np.clip(rgb + random.uniform(-0.04, 0.04, 3), 0, 1).tolist()
    return red, green, blue


def _sample_look(random: np.random.Generator, unseen: bool) -> Look:
    # Tables are dull and of middle brightness, so that no object or finger vanishes against one.
    tables = ((0, 0.26, 0.36), (1, 0.42, 0.5)) if unseen else ((0, 0, 0.5), (1, 0.22, 0.75))
    backgrounds = ((0, 0, 0.6), (1, 0.5, 0.9)) if unseen else ((0, 0, 0.2), (1, 0.5, 0.5))
    return Look(
        table=colorsys.hsv_to_rgb(*random.uniform(*np.array(tables))),
        table_pattern=int(random.integers(TABLE_PATTERNS)),
        background=colorsys.hsv_to_rgb(*random.uniform(*np.array(backgrounds))),
        shine=random.uniform(0, 0.4),
        light_direction=(random.uniform(-0.7, 0.1), random.uniform(-0.6, 0.6), -1),
        light_strength=random.uniform(0.5, 0.8),
    )
