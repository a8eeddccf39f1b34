"""A MuJoCo model as the kernels' rows. Meshes and textures stay on the device between scenes."""

from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np
import warp as wp
import xxhash
from cachetools import LRUCache
from PIL import Image

from rollyard.platform.worlds.mujoco.raycast.shapes import CAPSULE, CYLINDER, MESH
from rollyard.platform.worlds.mujoco.raycast.tables import Eye, Face, Geom, Light

_KEPT = 256  # meshes and textures
_SHOWN_GROUPS = 3
_UNCOLOURED = (0.5, 0.5, 0.5, 1)  # a geom of this colour takes its material's
_SMOOTH = 0.8  # the least cosine between a corner's normal and its face's, as MuJoCo draws them
_SHADOW_SLOPE = 0.6  # beyond it shadows are right too, but slower

_uploaded: LRUCache[bytes, Any] = LRUCache(_KEPT)


class Stage:
    """What does not change from frame to frame. It shows the geoms in `only`, or all."""

    def __init__(self, model: mujoco.MjModel, only: np.ndarray | bool = True) -> None:
        self._held: list[Any] = []  # the rows hold only their addresses
        self.shown = np.flatnonzero((model.geom_group < _SHOWN_GROUPS) & only)
        self.geoms, self.lights = self._geoms(model), _lights(model)

        self.camera = camera = _rows(Eye, ())
        headlight, visual = model.vis.headlight, model.vis
        camera["ambient"] = model.light_ambient.sum(axis=0) + headlight.active * headlight.ambient
        camera["near"] = visual.map.znear * model.stat.extent
        camera["far"] = visual.map.zfar * model.stat.extent
        camera["samples"] = 4 if visual.quality.offsamples else 1
        camera["geoms"], camera["lights"] = len(self.geoms), len(self.lights)

        casting = self.lights[self.lights["shadow"] >= 0]
        self.shadows = np.full(len(casting), camera)
        self.shadows["position"], self.shadows["slope"] = casting["position"], _SHADOW_SLOPE
        for row, direction in enumerate(casting["direction"]):
            self.shadows["turn"][row] = looking_along(direction)

    def _geoms(self, model: mujoco.MjModel) -> np.ndarray:
        shown, rows = self.shown, _rows(Geom, len(self.shown))
        kinds, sizes, materials = (
            each[shown] for each in (model.geom_type, model.geom_size, model.geom_matid)
        )
        is_ball = kinds == int(mujoco.mjtGeom.mjGEOM_SPHERE)
        is_rod = np.isin(kinds, (CAPSULE, CYLINDER))
        sizes[is_ball], sizes[is_rod] = sizes[is_ball, :1], sizes[is_rod][:, [0, 0, 1]]
        rows["kind"], rows["size"] = kinds, sizes
        is_plane = kinds[:, None] == int(mujoco.mjtGeom.mjGEOM_PLANE)
        rows["centre"] = np.where(is_plane, 0, model.geom_aabb[shown, :3])
        rows["half"] = np.where(is_plane, sizes * (1, 1, 0), model.geom_aabb[shown, 3:])

        has_material, rgba = materials >= 0, model.geom_rgba[shown]
        takes_colour = has_material & (rgba == _UNCOLOURED).all(axis=1)
        rows["rgba"] = np.where(takes_colour[:, None], model.mat_rgba[materials], rgba)
        rows["rgba"][:, 3] = 1 - (1 - rows["rgba"][:, 3]) ** 2  # OpenGL draws a clear one twice
        rows["specular"] = np.where(has_material, model.mat_specular[materials], 0.5)
        rows["shininess"] = 128 * np.where(has_material, model.mat_shininess[materials], 0.5)

        for row in np.flatnonzero(kinds == MESH):
            mesh, faces = self._upload(_mesh, *_mesh_arrays(model, model.geom_dataid[shown[row]]))
            rows["mesh"][row], rows["faces"][row] = mesh.id, faces.ptr
        for material in np.unique(materials[has_material]):
            self._paint(rows, materials == material, model, material)
        return rows

    def _paint(
        self, rows: np.ndarray, own: np.ndarray, model: mujoco.MjModel, material: int
    ) -> None:
        if (number := model.mat_texid[material, mujoco.mjtTextureRole.mjTEXROLE_RGB]) < 0:
            return
        textures, image = rows["texture"], model.texture(number).data
        textures["texels"][own] = self._upload(_pyramid, image).ptr
        textures["height"][own], textures["width"][own] = image.shape[:2]
        textures["is_cube"][own] = model.tex_type[number] == mujoco.mjtTexture.mjTEXTURE_CUBE
        scale = rows["size"][own, :2] if model.mat_texuniform[material] else 1
        textures["repeats"][own] = model.mat_texrepeat[material] * scale

    def _upload(self, make: Callable[..., Any], *arrays: np.ndarray) -> Any:
        key = b"".join(xxhash.xxh3_128_digest(x) + str(x.shape).encode() for x in arrays)
        if key not in _uploaded:
            _uploaded[key] = make(*arrays)
        self._held.append(_uploaded[key])
        return self._held[-1]


def looking_along(direction: np.ndarray) -> np.ndarray:
    """The turn of an upright eye."""
    right = np.cross(direction, (0, 0, 1) if np.hypot(*direction[:2]) else (0, 1, 0))
    right /= np.linalg.norm(right)
    return np.stack([right, np.cross(right, direction), -direction], axis=1)


def _rows(struct: Any, shape: int | tuple[()]) -> Any:
    return np.zeros(shape, struct.numpy_dtype())


def _lights(model: mujoco.MjModel) -> np.ndarray:
    """Those of both looks are fixed in the world."""
    rows = _rows(Light, model.nlight)
    rows["position"], rows["direction"] = model.light_pos, model.light_dir
    rows["diffuse"], rows["specular"] = model.light_diffuse, model.light_specular
    rows["is_spot"] = model.light_type == int(mujoco.mjtLightType.mjLIGHT_SPOT)
    rows["least_cosine"] = np.cos(np.radians(model.light_cutoff))
    rows["exponent"] = model.light_exponent
    rows["shadow"] = np.where(model.light_castshadow, model.light_castshadow.cumsum() - 1, -1)
    return rows


def _pyramid(image: np.ndarray) -> Any:
    levels = [Image.fromarray(image).convert("RGBX")]
    while (size := levels[-1].size) != (1, 1):
        half = max(size[0] // 2, 1), max(size[1] // 2, 1)
        levels.append(levels[-1].resize(half, Image.Resampling.BOX))
    return wp.array(np.concatenate([np.asarray(x).reshape(-1, 4) for x in levels]), dtype=wp.vec4ub)


def _mesh_arrays(model: mujoco.MjModel, mesh: int) -> list[np.ndarray]:
    """Its vertices, normals and places on a texture, each with the faces' indexes into them."""
    start, arrays = model.mesh_faceadr[mesh], []
    faces = slice(start, start + model.mesh_facenum[mesh])
    for name, indexes in (("vert", ""), ("normal", "normal"), ("texcoord", "texcoord")):
        first, count = (getattr(model, f"mesh_{name}{each}")[mesh] for each in ("adr", "num"))
        values = getattr(model, f"mesh_{name}")[first : first + count]
        arrays += [values, getattr(model, f"mesh_face{indexes}")[faces]]
    return arrays


def _mesh(
    vertices: np.ndarray,
    faces: np.ndarray,
    normals: np.ndarray,
    normal_faces: np.ndarray,
    uv: np.ndarray,
    uv_faces: np.ndarray,
) -> tuple[Any, Any]:
    corners, rows = vertices[faces], _rows(Face, len(faces))
    flat = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])[:, None]
    areas, smooth = np.linalg.norm(flat, axis=2, keepdims=True) + 1e-20, normals[normal_faces]
    is_smooth = (smooth * flat).sum(axis=2, keepdims=True) > _SMOOTH * areas
    rows["normals"] = np.where(is_smooth, smooth, flat / areas)
    if len(uv):
        places = uv[uv_faces]
        rows["u"], rows["v"] = places[..., 0], places[..., 1]
        covered = np.abs(np.linalg.det(places[:, 1:] - places[:, :1]))
        rows["density"] = np.sqrt(covered / areas.ravel())

    mesh = wp.Mesh(wp.array(vertices, dtype=wp.vec3), wp.array(faces.ravel(), dtype=int))
    return mesh, wp.array(rows, dtype=Face)
