"""Draws the MuJoCo models of a benchmark quickly, through one GL context for the whole process."""

from __future__ import annotations

import copy
import ctypes
from dataclasses import dataclass
from functools import lru_cache

import mujoco
import numpy as np
from OpenGL import GL
from OpenGL.raw.GL.VERSION.GL_1_0 import glReadPixels
from OpenGL.raw.GL.VERSION.GL_1_5 import glGetBufferSubData

_MOST_GEOMS = 1000
_ROBOT = "base"  # the body at its root
_MOST_FACES = 2000  # of a mesh that is drawn as it is
_GRAIN = 0.012  # m, of the others
_WAITING_BYTES = 16 * 2**20


@dataclass(frozen=True)
class Viewpoint:
    """An upright camera. Lengths are in metres, and angles in degrees."""

    look_at: tuple[float, float, float]
    distance: float
    azimuth: float  # the direction in which it looks: 0 is along x, and 90 along y
    elevation: float  # below 0 it looks down
    field_of_view: float
    follows: str | None = None  # a body that `look_at` is measured from


class Canvas:
    """Square pictures, which stay on the GPU until `finish` fetches them all.

    Each fetch waits for a turn on a GPU that many workers share, and that wait costs more than
    the drawing.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._gl = mujoco.GLContext(size, size)
        self._gl.make_current()
        self._contexts: dict[str, tuple[mujoco.MjrContext, mujoco.MjvScene]] = {}
        self._options, self._camera = mujoco.MjvOption(), mujoco.MjvCamera()
        self._area, self._tiny_map = mujoco.MjrRect(0, 0, size, size), _one_pixel_of_depth()

        self._waiting: list[np.ndarray] = []
        self._fetched = np.empty((max(1, _WAITING_BYTES // (4 * size**2)), size, size, 4), np.uint8)
        GL.glBindBuffer(GL.GL_PIXEL_PACK_BUFFER, GL.glGenBuffers(1))
        GL.glBufferData(GL.GL_PIXEL_PACK_BUFFER, self._fetched.nbytes, None, GL.GL_STREAM_READ)

    def draw(
        self, kind: str, model: mujoco.MjModel, data: mujoco.MjData, views: dict[str, Viewpoint]
    ) -> dict[str, np.ndarray]:
        """Arrays that `finish` will fill. Models of one `kind` share meshes and textures."""
        if kind not in self._contexts:
            self._contexts[kind] = self._upload(model)
        context, scene = self._contexts[kind]
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)

        pictures = {}
        for name, view in views.items():
            self._aim(view, model, data)
            mujoco.mjv_updateScene(
                model, data, self._options, None, self._camera, mujoco.mjtCatBit.mjCAT_ALL, scene
            )
            mujoco.mjr_render(self._area, scene, context)
            pictures[name] = self._fetch_later()
        return pictures

    def draw_as_built(
        self, kind: str, model: mujoco.MjModel, data: mujoco.MjData, cameras: list[str]
    ) -> dict[str, np.ndarray]:
        """A model's own cameras, with its own meshes, shadows and smoothing.

        To fill the shadow map is most of a picture's work, and MuJoCo does it for every camera.
        With one light that casts shadows, later cameras fill a tiny map and read the first one's.
        """
        if kind not in self._contexts:
            model.vis.global_.offwidth = model.vis.global_.offheight = self._size
            context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
            self._contexts[kind] = context, mujoco.MjvScene(model, _MOST_GEOMS)
        context, scene = self._contexts[kind]

        pictures, self._camera.type = {}, mujoco.mjtCamera.mjCAMERA_FIXED
        shadow_map = context.shadowFBO
        for name in cameras:
            self._camera.fixedcamid = model.camera(name).id
            mujoco.mjv_updateScene(
                model, data, self._options, None, self._camera, mujoco.mjtCatBit.mjCAT_ALL, scene
            )
            mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)
            mujoco.mjr_render(self._area, scene, context)
            if context.offSamples:  # they are averaged into a second buffer, which is then read
                whole = (0, 0, self._size, self._size)
                GL.glBindFramebuffer(GL.GL_DRAW_FRAMEBUFFER, context.offFBO_r)
                GL.glBlitFramebuffer(*whole, *whole, GL.GL_COLOR_BUFFER_BIT, GL.GL_NEAREST)
                GL.glBindFramebuffer(GL.GL_READ_FRAMEBUFFER, context.offFBO_r)
            pictures[name] = self._fetch_later()
            if model.light_castshadow.sum() == 1:
                context.shadowFBO = self._tiny_map
        context.shadowFBO = shadow_map
        return pictures

    def finish(self) -> None:
        if not self._waiting:
            return
        fetched = self._fetched[: len(self._waiting)]
        address = ctypes.c_void_p(fetched.ctypes.data)
        glGetBufferSubData(GL.GL_PIXEL_PACK_BUFFER, 0, fetched.nbytes, address)
        for number, picture in enumerate(self._waiting):
            picture[:] = fetched[number, ::-1, :, :3]
        self._waiting = []

    def _upload(self, model: mujoco.MjModel) -> tuple[mujoco.MjrContext, mujoco.MjvScene]:
        model.vis.global_.offwidth = model.vis.global_.offheight = self._size
        model.vis.quality.shadowsize = model.vis.quality.offsamples = 0
        model.vis.quality.numslices, model.vis.quality.numstacks = 16, 8
        scene, flags = mujoco.MjvScene(model, _MOST_GEOMS), mujoco.mjtRndFlag
        for flag in (flags.mjRND_SHADOW, flags.mjRND_REFLECTION, flags.mjRND_SKYBOX):
            scene.flags[flag] = 0
        return mujoco.MjrContext(_coarse(model), mujoco.mjtFontScale.mjFONTSCALE_50), scene

    def _aim(self, view: Viewpoint, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        origin = data.body(view.follows).xpos if view.follows else np.zeros(3)
        self._camera.lookat = origin + view.look_at
        self._camera.distance = view.distance
        self._camera.azimuth, self._camera.elevation = view.azimuth, view.elevation
        model.vis.global_.fovy = view.field_of_view

    def _fetch_later(self) -> np.ndarray:
        if len(self._waiting) == len(self._fetched):
            self.finish()
        offset = ctypes.c_void_p(len(self._waiting) * self._fetched[0].nbytes)
        glReadPixels(0, 0, self._size, self._size, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE, offset)
        self._waiting.append(np.empty((self._size, self._size, 3), np.uint8))
        return self._waiting[-1]


def _one_pixel_of_depth() -> int:
    frame, depth = GL.glGenFramebuffers(1), GL.glGenRenderbuffers(1)
    GL.glBindRenderbuffer(GL.GL_RENDERBUFFER, depth)
    GL.glRenderbufferStorage(GL.GL_RENDERBUFFER, GL.GL_DEPTH_COMPONENT24, 1, 1)
    GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, frame)
    GL.glFramebufferRenderbuffer(
        GL.GL_FRAMEBUFFER, GL.GL_DEPTH_ATTACHMENT, GL.GL_RENDERBUFFER, depth
    )
    GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, 0)
    return int(frame)


def _coarse(model: mujoco.MjModel) -> mujoco.MjModel:
    """A copy in which the robot's fine meshes have one vertex in each small cube.

    They have more triangles than a picture has pixels. An object keeps every detail.
    """
    coarse = copy.copy(model)
    of_robot = model.body_rootid[model.geom_bodyid] == model.body(_ROBOT).id
    meshes = np.unique(
        model.geom_dataid[of_robot & (model.geom_type == mujoco.mjtGeom.mjGEOM_MESH)]
    )
    for mesh in meshes[model.mesh_facenum[meshes] > _MOST_FACES]:
        vertices = coarse.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
        cubes = np.floor(vertices / _GRAIN).astype(int)
        cube = np.unique(cubes, axis=0, return_inverse=True)[1].ravel()
        centres = np.column_stack([np.bincount(cube, each) for each in vertices.T])
        vertices[:] = (centres / np.bincount(cube)[:, None])[cube]

        start = model.mesh_faceadr[mesh]
        a, b, c = cube[model.mesh_face[start : start + model.mesh_facenum[mesh]]].T
        kept = start + np.flatnonzero((a != b) & (b != c) & (c != a))
        for faces in (coarse.mesh_face, coarse.mesh_facenormal, coarse.mesh_facetexcoord):
            faces[start : start + len(kept)] = faces[kept]
        coarse.mesh_facenum[mesh] = len(kept)
    return coarse


@lru_cache(maxsize=1)
def canvas_of(size: int) -> Canvas:
    """This process's canvas."""
    return Canvas(size)
