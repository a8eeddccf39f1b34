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
_STAGGER = 5e-6  # m
_FLOOR, _ROOM = -0.75, 2.2  # m: the floor's height, and from the middle to each wall
_SHINE: dict[Finish, tuple[float, float]] = {  # specular, shininess
    "plastic": (0.2, 0.5),
    "painted_wood": (0.08, 0.2),
    "rubber": (0.03, 0.05),
    "glazed": (0.3, 0.9),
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
    quality.numslices, quality.numstacks, quality.numquads = 18, 6, 1
    spec.visual.map.shadowscale = 0.33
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
        for rank, geom in enumerate(spec.body(f"object{index}").geoms):
            # Two faces in one plane would each add a lamp's light.
            geom.size = np.where(geom.size, geom.size + _STAGGER * rank, 0)
            geom.material = geom.material or f"look_{finish}"


def _detail_arms(spec: mujoco.MjSpec) -> None:
    """Fittings that lie close on an arm of plain shapes, so that its outline stays the same."""
    for body in (each for each in spec.bodies if each.gravcomp):
        axes = [x.axis for x in body.joints if x.type == mujoco.mjtJoint.mjJNT_HINGE]
        for geom in body.geoms:
            if geom.type == _GEOM.mjGEOM_CAPSULE and axes:
                geom.material = "look_gloss"
                _detail_joint(body, axes[0], geom.size[0])
            elif geom.type == _GEOM.mjGEOM_BOX and geom.group != _HIDDEN:
                geom.material = "look_plastic"
                (_detail_finger if body.joints else _detail_palm)(body, geom.pos, geom.size)


def _detail_joint(body: mujoco.MjsBody, axis: np.ndarray, radius: float) -> None:
    for grown, half, rgb in ((0.002, 0.6, STEEL), (0.003, 0.08, BLACK)):
        ends, size = np.outer((-half, half), radius * axis).ravel(), (radius + grown, 0, 0)
        _add(body, _GEOM.mjGEOM_CYLINDER, rgb, "gloss", fromto=ends, size=size)


def _detail_palm(body: mujoco.MjsBody, centre: np.ndarray, half: np.ndarray) -> None:
    rail = {"pos": centre + half * (0, 0, 0.62), "size": half * (1.01, 0.96, 0.1)}
    _add(body, _GEOM.mjGEOM_BOX, BLACK, "gloss", **rail)
    for across in (-0.8, -0.3, 0.3, 0.8):
        for radius, out, rgb in ((0.0032, 1.02, STEEL), (0.0014, 1.03, BLACK)):
            ends = centre + half * [(side * out, across, 0) for side in (-1, 1)]
            _add(
                body, _GEOM.mjGEOM_CYLINDER, rgb, "gloss", fromto=ends.ravel(), size=(radius, 0, 0)
            )


def _detail_finger(body: mujoco.MjsBody, centre: np.ndarray, half: np.ndarray) -> None:
    """A metal root and a ribbed pad."""
    root = {"pos": centre - half * (0, 0, 0.6), "size": half * (1.03, 1.05, 0.4)}
    _add(body, _GEOM.mjGEOM_BOX, STEEL, "painted_wood", **root)
    for along in (0.4, 0.6, 0.8):
        rib = {"pos": centre + half * (0, 0, along), "size": half * (1.02, 1.04, 0.04)}
        _add(body, _GEOM.mjGEOM_BOX, (0.22, 0.22, 0.24), "matte", **rib)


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
