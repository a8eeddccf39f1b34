"""A dressed scene, compiled to a MuJoCo model that is only drawn.

It has the bodies and joints of the simulated model, so it takes that one's joint positions.
"""

from itertools import product
from typing import Any

import mujoco
import numpy as np

from rollyard.platform.core.dressing import Dressing, Finish
from rollyard.platform.core.scene import Scene
from rollyard.platform.scenes.looks.props import BLACK, STEEL, pieces_of, turn_of
from rollyard.platform.scenes.looks.sampler import MIDDLE, TABLE_HALF
from rollyard.platform.scenes.looks.surfaces import finish_image, image_of
from rollyard.platform.scenes.objects.asset import add_textured_material
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.scenes.scene_model import scene_spec

# Scenes that share a drawing context differ in these textures alone.
SURFACES = ("look_table", "look_floor")

_GEOM = mujoco.mjtGeom
_HIDDEN = 3  # a group of geoms that no view shows
_FLOOR, _ROOM = -0.75, 2.2  # m: the floor's height, and from the middle to each wall
_SHINE: dict[Finish, tuple[float, float]] = {  # specular, shininess
    "plastic": (0.45, 0.45),
    "painted_wood": (0.15, 0.2),
    "rubber": (0.05, 0.05),
    "glazed": (0.7, 0.8),
}


def compile_dressed(scene: Scene, catalogue: Catalogue) -> mujoco.MjModel:
    assert scene.dressing
    spec = scene_spec(scene, catalogue)
    for geom in spec.worldbody.geoms:
        if geom.type == _GEOM.mjGEOM_PLANE:  # the plain table and background
            geom.group = _HIDDEN
    for light in spec.lights:
        spec.delete(light)

    spec.add_material(name="look_matte", specular=0.05, shininess=0.1)
    spec.add_material(name="look_gloss", specular=0.5, shininess=0.5)
    _finish_objects(spec, scene.dressing)
    _detail_arms(spec)
    _add_room(spec, scene.dressing)
    _add_clutter(spec, scene.dressing)
    _add_lamps(spec, scene.dressing)

    quality = spec.visual.quality
    quality.shadowsize, quality.offsamples = 1024 if scene.rig.image_size <= 128 else 2048, 4
    quality.numslices, quality.numstacks, quality.numquads = 20, 8, 1
    spec.visual.map.shadowscale = 0.45
    return spec.compile()


def _add(body: mujoco.MjsBody, kind: Any, rgb: Any, material: str, **geom: Any) -> None:
    looks = {"rgba": (*rgb, 1), "material": f"look_{material}"}
    body.add_geom(type=kind, contype=0, conaffinity=0, density=0, **looks, **geom)


def _finish_objects(spec: mujoco.MjSpec, dressing: Dressing) -> None:
    for finish, (specular, shininess) in _SHINE.items():
        image, name = finish_image(finish), f"look_{finish}"
        material = add_textured_material(spec, name, image)
        material.specular, material.shininess = specular, shininess
        spec.texture(name).type = mujoco.mjtTexture.mjTEXTURE_CUBE

    for index, finish in enumerate(dressing.finishes):
        for geom in spec.body(f"object{index}").geoms:
            geom.material = geom.material or f"look_{finish}"


def _detail_arms(spec: mujoco.MjSpec) -> None:
    """A housing and a seal at each joint of an arm that is made of capsules."""
    for body in (each for each in spec.bodies if each.gravcomp):
        for geom in body.geoms:
            geom.material = geom.material or "look_gloss"
        hinges = [each for each in body.joints if each.type == mujoco.mjtJoint.mjJNT_HINGE]
        shells = [each for each in body.geoms if each.type == _GEOM.mjGEOM_CAPSULE]
        for joint, shell in zip(hinges, shells, strict=False):
            radius = shell.size[0]
            for grown, half, rgb in ((0.003, 0.6, STEEL), (0.004, 0.08, BLACK)):
                ends = np.outer((-half, half), radius * joint.axis).ravel()
                size = (radius + grown, 0, 0)
                _add(body, _GEOM.mjGEOM_CYLINDER, rgb, "gloss", fromto=ends, size=size)


def _add_room(spec: mujoco.MjSpec, dressing: Dressing) -> None:
    """A context holds each plane's size and each texture's scale, so no scene changes them."""
    world, (x, y), (deep, wide) = spec.worldbody, dressing.table_centre, TABLE_HALF
    for name, surface, repeats in zip(
        SURFACES, (dressing.table, dressing.floor), (4, 1.6), strict=True
    ):
        material = add_textured_material(spec, name, image_of(surface))
        material.texuniform, material.texrepeat = True, (repeats, repeats)
        material.specular, material.shininess = 0.25, 0.25

    # Light is computed at the corners of a plane's squares, whose side is its third size.
    plane, box = _GEOM.mjGEOM_PLANE, _GEOM.mjGEOM_BOX
    _add(world, plane, dressing.table.tint, "table", size=(deep, wide, 0.125), pos=(x, y, 0))
    _add(world, plane, dressing.floor.tint, "floor", size=(3, 3, 0.5), pos=(0, 0, _FLOOR))

    edge = image_of(dressing.table)[::16, ::16].mean(axis=(0, 1)) / 255 * dressing.table.tint
    for side in (1, -1):
        across, along = (x + side * deep, y, -0.02), (x, y + side * wide, -0.02)
        _add(world, box, 0.8 * edge, "matte", size=(0.003, wide, 0.02), pos=across)
        _add(world, box, 0.8 * edge, "matte", size=(deep, 0.003, 0.02), pos=along)
    for a, b in product((deep - 0.08, 0.08 - deep), (wide - 0.08, 0.08 - wide)):
        leg = {"size": (0.025, 0.025, -_FLOOR / 2 - 0.01), "pos": (x + a, y + b, _FLOOR / 2 - 0.01)}
        _add(world, box, STEEL, "gloss", **leg)

    for inward in np.array([(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0)]):
        foot = MIDDLE - _ROOM * inward + (0, 0, _FLOOR)
        _add(world, plane, dressing.wall, "matte", size=(3, 3, 1), pos=foot, zaxis=inward)
        skirting = np.where(inward, 0.01, (_ROOM, _ROOM, 0.09))
        _add(world, box, (0.3, 0.3, 0.31), "matte", size=skirting, pos=foot)


def _add_clutter(spec: mujoco.MjSpec, dressing: Dressing) -> None:
    for prop in dressing.clutter:
        turn = (np.cos(prop.yaw / 2), 0, 0, np.sin(prop.yaw / 2))
        body = spec.worldbody.add_body(pos=(*prop.position, 0), quat=turn)
        for piece in pieces_of(prop.kind):
            place = {"size": piece.size, "pos": piece.position, "quat": turn_of(piece)}
            _add(body, piece.kind, piece.rgb or prop.rgb, "gloss", **place)


def _add_lamps(spec: mujoco.MjSpec, dressing: Dressing) -> None:
    for lamp in dressing.lamps:
        spec.worldbody.add_light(
            pos=lamp.position,
            dir=MIDDLE - lamp.position,
            diffuse=lamp.rgb,
            specular=0.8 * np.array(lamp.rgb),
            cutoff=70,
            exponent=lamp.spread,
            castshadow=lamp.casts_shadows,
        )
    headlight = spec.visual.headlight
    headlight.active, headlight.ambient = 1, dressing.ambient
    headlight.diffuse = headlight.specular = (0, 0, 0)
