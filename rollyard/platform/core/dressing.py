"""What the realistic look adds to a scene. It is drawn, and never simulated."""

from typing import Literal

from rollyard.platform.core.config import Config

type LookName = Literal["plain", "realistic"]
type Finish = Literal["plastic", "painted_wood", "rubber", "glazed"]
type _Triple = tuple[float, float, float]


class Surface(Config):
    kind: str
    variant: int
    """Seeds its grain."""
    tint: _Triple


class Lamp(Config):
    """It points at the middle of the table."""

    position: _Triple
    rgb: _Triple
    spread: float
    """The exponent by which its light fades towards the table's edges."""
    casts_shadows: bool


class Prop(Config):
    """A piece of clutter."""

    kind: str
    position: tuple[float, float]
    yaw: float
    rgb: _Triple


class Dressing(Config):
    table: Surface
    table_centre: tuple[float, float]
    floor: Surface
    wall: _Triple
    ambient: _Triple
    lamps: tuple[Lamp, ...]
    clutter: tuple[Prop, ...]
    finishes: tuple[Finish, ...]
    """Of each object. One with a texture of its own keeps that."""
