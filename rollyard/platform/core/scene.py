"""A tabletop scene, described: its objects, cameras and look, and what is staged in it."""

import re
from collections.abc import Mapping
from typing import Literal, Self

from pydantic import Field

from rollyard.platform.core.config import Config
from rollyard.platform.core.dressing import Dressing
from rollyard.platform.core.embodiment import Camera

type Engine = Literal["mujoco", "robosuite"]
type DisturbanceKind = Literal["empty_grasp", "position_error", "object_moves", "view_drops"]
type Rgb = tuple[float, float, float]
FINGER_TIP = 0.01  # m from the TCP to the ends of the fingers
ANY_NOUN = "object", "thing"
VIEWS = ("wrist", "front", "side")
# Disturbances that no action explains, and that a world model therefore cannot stage.
FROM_OUTSIDE: tuple[DisturbanceKind, ...] = ("empty_grasp", "object_moves", "view_drops")


class Part(Config):
    """A box, or an upright cylinder, in the frame of its assembly."""

    size: tuple[float, float, float]
    """Half of it along each axis (m)."""
    position: tuple[float, float, float] = (0, 0, 0)
    quaternion: tuple[float, float, float, float] = (1, 0, 0, 0)
    round: bool = False
    solid: bool = True
    """Otherwise it is only seen."""

    @property
    def pose(self) -> tuple[float, ...]:
        return *self.position, *self.quaternion

    def moved(self, offset: tuple[float, float, float]) -> Self:
        position = tuple(a + b for a, b in zip(self.position, offset, strict=True))
        return self.model_copy(update={"position": position})


class Assembly(Config):
    """An object that its case describes in full, such as a container, a mark or a drawer."""

    noun: str
    parts: tuple[Part, ...]
    site: Part
    """The space that a task refers to: a container's inside, a socket's hole, a handle."""
    height: float
    """Of its origin above the table (m). A free one has its centre of mass there."""
    mount: Literal["free", "fixed", "slide", "painted"]
    """A painted one is seen and never touched."""
    travel: tuple[float, float] = (0, 0)
    """How far one that slides can go along its x axis, either way from where it starts (m)."""
    grips: tuple[float, ...] = Field((), exclude_if=lambda grips: not grips)
    """Where on its x axis a hand takes a free one, if not at its centre (m)."""


class SceneObject(Config):
    asset: str
    """A procedural family, an engine's object, an object from a user's folder, or the style of
    an assembly."""
    colour: str | None = None
    """The colour's name; an object that keeps its own look has none."""
    rgb: Rgb | None = None
    scale: float = 1.0
    mass: float
    friction: float
    position: tuple[float, float]
    """Of the centre of mass on the table (m)."""
    yaw: float
    assembly: Assembly | None = Field(None, exclude_if=lambda assembly: assembly is None)

    @property
    def is_loose(self) -> bool:
        return not self.assembly or self.assembly.mount == "free"

    @property
    def noun(self) -> str:
        return self.assembly.noun if self.assembly else self.asset.replace("_", " ")

    @property
    def description(self) -> str:
        return f"{self.colour} {self.noun}" if self.colour else self.noun


class Gripper(Config):
    """A parallel gripper, in metres. The TCP lies between the fingers, near their tips."""

    stroke: float = 0.1
    finger_length: float = 0.075
    finger_width: float = 0.022
    hand_radius: float = 0.066
    """Of the circle that the open hand needs around a grasp."""


class Rig(Config):
    name: str
    cameras: tuple[Camera, ...]
    image_size: int
    gripper: Gripper = Gripper()
    bases: tuple[tuple[float, float], ...] = Field(
        ((0, 0),), exclude_if=lambda bases: len(bases) == 1
    )
    """Where each arm stands in the base frame (m). All face along its x axis."""


class Look(Config):
    table: Rgb
    table_pattern: int
    background: Rgb
    shine: float
    light_direction: tuple[float, float, float]
    light_strength: float


class Scene(Config):
    engine: Engine
    objects: tuple[SceneObject, ...]
    layout: str
    rig: Rig
    look: Look
    start_joints: tuple[float, ...]
    dressing: Dressing | None = Field(None, exclude_if=lambda dressing: dressing is None)
    """In the realistic look, what is drawn in place of `look`."""

    def names_of(self, index: int) -> dict[str, str]:
        """By their style, all that fit this object and no other."""
        own, others = self.objects[index], [x for i, x in enumerate(self.objects) if i != index]
        names = {"description": own.description}
        if all(each.noun != own.noun for each in others):
            names["noun"] = own.noun
        if own.colour and not own.assembly and all(x.colour != own.colour for x in others):
            names |= {noun: f"{own.colour} {noun}" for noun in ANY_NOUN}
        return names

    def spelled_out(self, words: str, instead: Mapping[int, int] = {}) -> str:
        """With "the red cup" for "the cup" or "the red thing", and so for each of its objects.

        `instead` names other objects in place of some.
        """
        full = {
            name: self.objects[instead.get(index, index)].description
            for index in range(len(self.objects))
            for name in self.names_of(index).values()
        }
        names = "|".join(map(re.escape, sorted(full, key=len, reverse=True)))
        return re.sub(rf"(?<=\b[Tt]he )({names})\b", lambda name: full.get(name[0], ""), words)


class Disturbance(Config):
    """Something staged to go wrong, whichever policy is running."""

    kind: DisturbanceKind
    time: float = 0.0
    """When it strikes (s). An empty grasp waits for the first closing instead."""
    duration: float = 0.0
    offset: tuple[float, float, float] = (0, 0, 0)
    turn: float = 0.0
    """Of a position error, about the vertical (rad)."""
    views: tuple[str, ...] = ()

    def covers(self, time: float) -> bool:
        return self.time <= time + 1e-6 < self.time + self.duration
