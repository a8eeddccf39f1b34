"""Objects that a case itself describes: containers, marks, blocks, drawers, pegs and sockets."""

from functools import lru_cache

import mujoco
import numpy as np

from rollyard.platform.core.geometry.pose import turn_about
from rollyard.platform.core.scene import Assembly, Part, SceneObject
from rollyard.platform.scenes.objects.asset import Asset, Shape, volume_of

_DENSITY = 600.0  # kg/m³
_SLIDE_FRICTION, _SLIDE_DAMPING = 1.5, 5.0  # N, N s/m
_PAINT = 0.0003  # m, half its thickness
_UP = (0, 0, 1)


@lru_cache(maxsize=256)
def asset_of(assembly: Assembly) -> Asset:
    shapes = tuple(map(_shape, assembly.parts))
    return Asset(assembly.noun, shapes, _DENSITY * volume_of(shapes), assembly.height)


def add_assembly(spec: mujoco.MjSpec, name: str, placed: SceneObject) -> mujoco.MjsBody:
    assembly = placed.assembly
    assert assembly
    is_free = assembly.mount == "free"
    body = asset_of(assembly).add_to(
        spec, name, 1.0, placed.rgb, placed.friction, placed.mass, is_free
    )
    if assembly.mount == "slide":
        joint = body.add_joint(
            type=mujoco.mjtJoint.mjJNT_SLIDE, axis=(1, 0, 0), range=assembly.travel
        )
        joint.frictionloss, joint.damping[0] = _SLIDE_FRICTION, _SLIDE_DAMPING
    if assembly.mount == "painted":
        for geom in body.geoms:
            geom.contype = geom.conaffinity = 0
    return body


def prism(sides: int, size: tuple[float, float, float]) -> tuple[Part, ...]:
    """An upright solid with these half sizes across its faces. With 0 sides it is round."""
    if sides <= 4:
        return (Part(size=size, round=not sides),)
    slab = (size[0], size[0] * np.tan(np.pi / sides), size[2])
    turns = (turn_about(_UP, 2 * np.pi * each / sides) for each in range(sides // 2))
    return tuple(Part(size=slab, quaternion=turn.tolist()) for turn in turns)


def walls(sides: int, inside: tuple[float, float, float], thickness: float) -> tuple[Part, ...]:
    """Round the prism of half sizes `inside` that stands on the origin."""
    parts = []
    for index in range(sides):
        angle = 2 * np.pi * index / sides
        out, along = inside[index % 2], inside[1 - index % 2]
        parts.append(
            Part(
                size=(thickness / 2, (along + thickness) * np.tan(np.pi / sides), inside[2]),
                position=(
                    (out + thickness / 2) * np.cos(angle),
                    (out + thickness / 2) * np.sin(angle),
                    inside[2],
                ),
                quaternion=turn_about(_UP, angle).tolist(),
            )
        )
    return tuple(parts)


def container(noun: str, sides: int, radius: float, depth: float) -> Assembly:
    """Open at the top, and fixed to the table. Its site is the space inside.

    The table bears its contents: on the overlapping slabs of its thin floor they would have
    several times the contacts.
    """
    floor, wall, inside = 0.0006, 0.005, (radius, radius, depth / 2)
    slabs = prism(sides, (radius + wall / 2, radius + wall / 2, floor))
    return Assembly(
        noun=noun,
        parts=(
            *(x.model_copy(update={"solid": False}) for x in slabs),
            *walls(sides, inside, wall),
        ),
        site=Part(size=inside, position=(0, 0, depth / 2), round=sides > 4),
        height=0,
        mount="fixed",
    )


def mark(noun: str, sides: int, radius: float) -> Assembly:
    """An area painted on the table."""
    size = (radius, radius, _PAINT)
    site = Part(size=size, round=sides != 4)
    return Assembly(noun=noun, parts=prism(sides, size), site=site, height=_PAINT, mount="painted")


def block(noun: str, sides: int, size: tuple[float, float, float]) -> Assembly:
    """A loose prism. Its site is the prism itself."""
    site = Part(size=size, round=sides != 4)
    return Assembly(noun=noun, parts=prism(sides, size), site=site, height=size[2], mount="free")


def _shape(part: Part) -> Shape:
    x, _, z = part.size
    return Shape(
        kind=int(mujoco.mjtGeom.mjGEOM_CYLINDER if part.round else mujoco.mjtGeom.mjGEOM_BOX),
        size=np.array((x, z, 0) if part.round else part.size),
        position=np.array(part.position),
        quaternion=np.array(part.quaternion),
        rgba=np.array((0.55, 0.5, 0.45, 1)),
        collides=part.solid,
        visible=True,
    )
