"""A scene description, compiled to a MuJoCo model."""

from functools import cache

import mujoco
import numpy as np

from rollyard.platform.core.scene import Look, Scene
from rollyard.platform.robots.arm import arm_of
from rollyard.platform.robots.arm_model import prefixes_of
from rollyard.platform.scenes.objects.assemblies import add_assembly
from rollyard.platform.scenes.objects.asset import add_textured_material
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.scenes.physics import add_physics


def compile_scene(scene: Scene, catalogue: Catalogue) -> mujoco.MjModel:
    return scene_spec(scene, catalogue).compile()


def scene_spec(scene: Scene, catalogue: Catalogue) -> mujoco.MjSpec:
    spec = arm_of(scene.engine).mounted(scene.rig.gripper, scene.rig.bases)
    _add_stage(spec, scene)

    wrist = spec.body(f"{prefixes_of(scene.rig.bases)[0]}tcp")
    for camera in scene.rig.cameras:
        mount = wrist if camera.mount == "tcp" else spec.worldbody
        pose = camera.T_mount_camera
        mount.add_camera(
            name=camera.name, pos=pose[:3], quat=pose[3:], fovy=np.degrees(camera.fovy)
        )

    for index, each in enumerate(scene.objects):
        asset, name = catalogue.shape_of(scene.engine, each), f"object{index}"
        if each.assembly:
            body = add_assembly(spec, name, each)
        else:
            body = asset.add_to(spec, name, each.scale, each.rgb, each.friction, each.mass)
        body.pos = (*each.position, asset.rest_height * each.scale)
        body.quat = (np.cos(each.yaw / 2), 0, 0, np.sin(each.yaw / 2))

    return spec


def _add_stage(spec: mujoco.MjSpec, scene: Scene) -> None:
    look = scene.look
    if scene.engine == "robosuite":
        from rollyard.platform.scenes.objects.robosuite_assets import table_textures

        textures = table_textures()
    else:
        textures = _table_patterns()

    # Every scene holds every pattern, so that all of them can share one drawing context.
    for index, image in enumerate(textures):
        material = add_textured_material(spec, f"table{index}", image)
        material.texrepeat, material.specular = (3, 3), look.shine
        if image.min() == 255:  # white changes no pixel, and sampling it is a quarter of a view
            material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = ""
    table = add_physics(spec)
    table.size[1] += scene.rig.bases[0][1]
    table.material, table.rgba = f"table{look.table_pattern}", (*look.table, 1)

    spec.worldbody.add_geom(
        type=mujoco.mjtGeom.mjGEOM_PLANE,
        size=(8, 8, 16),
        pos=(0, 0, -0.3),
        rgba=(*look.background, 1),
        contype=0,
        conaffinity=0,
    )
    _add_lighting(spec, look)


def _add_lighting(spec: mujoco.MjSpec, look: Look) -> None:
    spec.worldbody.add_light(
        type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL,
        dir=look.light_direction,
        diffuse=[look.light_strength] * 3,
        ambient=[0.42] * 3,
        castshadow=False,
    )

    # At the sizes that policies see, finer shapes, shadows and multisampling only cost time.
    visual = spec.visual
    visual.headlight.active = 0
    visual.quality.shadowsize = visual.quality.offsamples = 0
    visual.quality.numslices, visual.quality.numstacks, visual.quality.numquads = 10, 4, 1
    spec.stat.extent, visual.map.znear, visual.map.zfar = 1.0, 0.02, 12.0


@cache
def _table_patterns() -> list[np.ndarray]:
    """Plain, planks, tiles and speckle, as faint greys for a tint to colour."""
    rows, columns = np.mgrid[:32, :32]
    speckle = np.random.default_rng(0).random((32, 32))
    patterns = [rows * 0, rows // 4 % 2, (rows // 16 + columns // 16) % 2, speckle]
    return [np.repeat(255 - 30 * each[..., None], 3, axis=2).astype(np.uint8) for each in patterns]
