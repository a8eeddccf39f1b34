"""From a compiled MuJoCo model to an Asset: extracted, lightened and brought to rest."""

from collections.abc import Iterable
from dataclasses import replace

import mujoco
import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from rollyard.platform.scenes.objects.asset import Asset, Shape, volume_of
from rollyard.platform.scenes.physics import add_physics

_DENSITY = 600.0  # kg/m³, where the file gives no mass
_MESH_CELLS = 14  # across a visual mesh: finer detail is under a pixel, and slow to draw
_TEXTURE_SIZE = 256
_SETTLE_STEPS = 600


def shapes_of(model: mujoco.MjModel, geoms: Iterable[int]) -> tuple[Shape, ...]:
    """The geoms as they stand in the model's first pose."""
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    shapes = [_shape(model, data, geom) for geom in geoms]

    # A file may leave out either role; then its geoms serve both.
    if not any(shape.collides for shape in shapes):
        shapes = [replace(shape, collides=True) for shape in shapes]
    has_visuals = not all(shape.collides for shape in shapes)
    return tuple(replace(s, visible=not (has_visuals and s.collides)) for s in shapes)


def at_rest(name: str, shapes: tuple[Shape, ...], mass: float | None = None) -> Asset:
    """Set the shapes down on the table as they are, and keep the attitude that they settle in."""
    shapes = tuple(_lightened(shape) for shape in shapes)
    asset = Asset(name, shapes, mass or _DENSITY * volume_of(shapes), rolls=True)

    spec = mujoco.MjSpec()
    add_physics(spec)
    asset.add_to(spec, name).pos = (0, 0, -asset.surface[:, 2].min())
    model = spec.compile()
    data = mujoco.MjData(model)
    mujoco.mj_step(model, data, _SETTLE_STEPS)

    attitude = Rotation.from_quat(data.xquat[1], scalar_first=True)
    rested = tuple(
        replace(
            shape,
            position=attitude.apply(shape.position - model.body_ipos[1]),
            quaternion=(attitude * Rotation.from_quat(shape.quaternion, scalar_first=True)).as_quat(
                scalar_first=True
            ),
        )
        for shape in shapes
    )
    return Asset(name, rested, asset.mass, float(data.xipos[1, 2]), rolls=data.ncon < 3)


def _shape(model: mujoco.MjModel, data: mujoco.MjData, geom: int) -> Shape:
    material = model.geom_matid[geom]
    shape = Shape(
        kind=int(model.geom_type[geom]),
        size=model.geom_size[geom].copy(),
        position=data.geom_xpos[geom].copy(),
        quaternion=Rotation.from_matrix(data.geom_xmat[geom].reshape(3, 3)).as_quat(
            scalar_first=True
        ),
        rgba=(model.mat_rgba[material] if material >= 0 else model.geom_rgba[geom]).copy(),
        collides=bool(model.geom_contype[geom] or model.geom_conaffinity[geom]),
        visible=True,
    )
    texture = _texture(model, material)

    mesh = model.geom_dataid[geom]
    if shape.kind == mujoco.mjtGeom.mjGEOM_MESH:
        vertices = slice(model.mesh_vertadr[mesh], None)
        faces = slice(model.mesh_faceadr[mesh], model.mesh_faceadr[mesh] + model.mesh_facenum[mesh])
        shape = replace(
            shape,
            vertices=model.mesh_vert[vertices][: model.mesh_vertnum[mesh]].astype(float),
            faces=model.mesh_face[faces].copy(),
        )
        if texture is not None and model.mesh_texcoordadr[mesh] >= 0:
            uv = model.mesh_texcoord[model.mesh_texcoordadr[mesh] :][: model.mesh_texcoordnum[mesh]]
            return replace(shape, uv=uv, uv_faces=model.mesh_facetexcoord[faces], texture=texture)

    if texture is not None:
        return replace(shape, rgba=shape.rgba * np.append(texture.mean(axis=(0, 1)) / 255, 1))
    return shape


def _texture(model: mujoco.MjModel, material: int) -> np.ndarray | None:
    index = model.mat_texid[material, mujoco.mjtTextureRole.mjTEXROLE_RGB] if material >= 0 else -1
    if index < 0:
        return None
    shape = (model.tex_height[index], model.tex_width[index], model.tex_nchannel[index])
    pixels = model.tex_data[model.tex_adr[index] :][: np.prod(shape)].reshape(shape)
    return np.broadcast_to(pixels[..., :3], (*shape[:2], 3))


def _lightened(shape: Shape) -> Shape:
    """Merge the vertices of a dense mesh cell by cell, and shrink its texture."""
    if shape.texture is not None:
        image = Image.fromarray(np.ascontiguousarray(shape.texture))
        image.thumbnail((_TEXTURE_SIZE, _TEXTURE_SIZE))
        shape = replace(shape, texture=np.asarray(image))
    if shape.vertices is None or shape.faces is None or len(shape.faces) < 10 * _MESH_CELLS**2:
        return shape

    cells = np.round(shape.vertices / np.ptp(shape.vertices, axis=0) * _MESH_CELLS)
    _, first, cell_of = np.unique(cells, axis=0, return_index=True, return_inverse=True)
    faces = cell_of[shape.faces]
    whole = (faces != np.roll(faces, 1, axis=1)).all(axis=1)
    shape = replace(shape, vertices=shape.vertices[first], faces=faces[whole])

    if shape.uv is None or shape.uv_faces is None:
        return shape
    used, uv_faces = np.unique(shape.uv_faces[whole], return_inverse=True)
    return replace(shape, uv=shape.uv[used], uv_faces=uv_faces)
