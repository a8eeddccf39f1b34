"""Draws simulations off screen, through one GL context that lasts as long as the process."""

import importlib
from collections import OrderedDict
from collections.abc import Iterable, Iterator

import mujoco
import numpy as np

from rollyard.platform.core.case import SceneCase
from rollyard.platform.scenes.objects.asset import OBJECT_GROUP
from rollyard.platform.worlds.mujoco.filming import Renderer, Views, portrait_camera
from rollyard.platform.worlds.mujoco.gl_context import start_gl
from rollyard.platform.worlds.mujoco.render_backend import Backend
from rollyard.platform.worlds.mujoco.simulation import Simulation

_MAX_GEOMS = 2000
_KEPT_CONTEXTS = 16  # as many as the worlds in a batch, each with meshes of its own
_GPU_COLUMNS = 4  # frames in one read-back, which is one round of a policy
_ALL = mujoco.mjtCatBit.mjCAT_ALL.value


class GlRenderer(Renderer):
    def __init__(self, backend: Backend) -> None:
        super().__init__()
        self._gl = start_gl(backend)
        self._on_gpu = backend == "egl"
        self._contexts: OrderedDict[tuple, mujoco.MjrContext] = OrderedDict()
        self._scenes: dict[tuple, mujoco.MjvScene] = {}
        self._last_dressed: tuple | None = None
        self._options = mujoco.MjvOption()
        self._options.sitegroup[:] = 0
        self._camera = mujoco.MjvCamera()
        self._camera.type = mujoco.mjtCamera.mjCAMERA_FIXED

    @property
    def device(self) -> str:
        gl = importlib.import_module("OpenGL.GL")
        return str(gl.glGetString(gl.GL_RENDERER).decode())

    def film(self, simulation: Simulation, moves: Iterable[object]) -> list[Views]:
        context, scene = self._prepare(simulation)
        times = (simulation.data.time for _ in moves)
        shoot = self._on_one_sheet if self._on_gpu else self._one_by_one

        frames = []
        for time, views in shoot(simulation, times, context, scene):
            for name in simulation.case.dropped_at(time):
                views[name][:] = 0
            frames.append(views)
        return frames

    def _one_by_one(
        self,
        simulation: Simulation,
        times: Iterable[float],
        context: mujoco.MjrContext,
        scene: mujoco.MjvScene,
    ) -> Iterator[tuple[float, Views]]:
        """Mesa clears a whole buffer at once, but a part of one by shading every pixel."""
        size = simulation.case.scene.rig.image_size
        for time in times:
            yield time, {x: _picture(size, scene, context) for x in self._aimed(simulation, scene)}

    def _on_one_sheet(
        self,
        simulation: Simulation,
        times: Iterable[float],
        context: mujoco.MjrContext,
        scene: mujoco.MjvScene,
    ) -> Iterator[tuple[float, Views]]:
        """Each read-back waits for a turn on the shared GPU, so it fetches several frames."""
        rig, drawn = simulation.case.scene.rig, []
        for time in times:
            drawn.append(time)
            size, column = rig.image_size, _column(time / simulation.case.period)
            for row, _ in enumerate(self._aimed(simulation, scene)):
                area = mujoco.MjrRect(column * size, row * size, size, size)
                mujoco.mjr_render(area, scene, context)
            if column == _GPU_COLUMNS - 1:
                yield from _read_sheet(simulation.case, drawn, context)
                drawn = []
        yield from _read_sheet(simulation.case, drawn, context) if drawn else ()

    def _aimed(self, simulation: Simulation, scene: mujoco.MjvScene) -> Iterator[str]:
        """Sets `scene` to each camera in turn, and gives its name."""
        model, data = self._drawn(simulation)
        mujoco.mj_camlight(model, data)
        self._camera.fixedcamid = 0
        mujoco.mjv_updateScene(model, data, self._options, None, self._camera, _ALL, scene)
        if simulation.case.scene.dressing:
            self._stand_ins[simulation].spare_planes(scene)
        for camera in simulation.case.scene.rig.cameras:
            self._camera.fixedcamid = model.camera(camera.name).id
            mujoco.mjv_updateCamera(model, data, self._camera, scene)
            yield camera.name

    def portrait(self, simulation: Simulation, index: int) -> np.ndarray:
        model, data = self._drawn(simulation)
        size, body = simulation.case.scene.rig.image_size, simulation.object_bodies[index]
        context, scene = self._prepare(simulation)

        own = model.geom_bodyid == body
        camera, options = portrait_camera(model, data, body), mujoco.MjvOption()
        options.geomgroup[:] = np.arange(len(options.geomgroup)) == OBJECT_GROUP

        mujoco.mj_camlight(model, data)
        mujoco.mjv_updateScene(model, data, options, None, camera, _ALL, scene)
        for geom in scene.geoms[: scene.ngeom]:
            if not own[geom.objid]:
                geom.pos[2] = -100
        return _picture(size, scene, context)

    def close(self) -> None:
        while self._contexts:
            self._contexts.popitem()[1].free()
        del self._gl

    def _prepare(self, simulation: Simulation) -> tuple[mujoco.MjrContext, mujoco.MjvScene]:
        """A context holds meshes, textures and the sizes of planes. Scenes alike in those share
        one."""
        model, scene = self._drawn(simulation)[0], simulation.case.scene
        size, count = scene.rig.image_size, len(scene.rig.cameras)
        meshes = tuple((each.asset, each.scale) for each in scene.objects) if model.nmesh else ()
        planes = model.geom_size[model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE].tobytes()
        key = (scene.engine, size, count, meshes, planes, simulation.case.look, model.nmat)

        if key not in self._contexts:
            if len(self._contexts) == _KEPT_CONTEXTS:
                oldest, context = self._contexts.popitem(last=False)
                context.free()
                del self._scenes[oldest]
            columns, rows = (_GPU_COLUMNS, count) if self._on_gpu else (1, 1)
            model.vis.global_.offwidth, model.vis.global_.offheight = columns * size, rows * size
            self._contexts[key] = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
            self._scenes[key] = _new_scene(model, shadows=scene.dressing is not None)

        self._contexts.move_to_end(key)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._contexts[key])
        if scene.dressing and self._last_dressed != (key, scene.dressing):
            self._stand_ins[simulation].upload_surfaces(self._contexts[key])
            self._last_dressed = key, scene.dressing
        return self._contexts[key], self._scenes[key]


def _picture(size: int, scene: mujoco.MjvScene, context: mujoco.MjrContext) -> np.ndarray:
    pixels, area = np.empty((size, size, 3), np.uint8), mujoco.MjrRect(0, 0, size, size)
    mujoco.mjr_render(area, scene, context)
    mujoco.mjr_readPixels(pixels, None, area, context)
    return pixels[::-1]


def _column(frame: float) -> int:
    """By the frame's number alone, since a pixel's rounding may follow its place."""
    return (round(frame) - 1) % _GPU_COLUMNS


def _read_sheet(
    case: SceneCase, times: list[float], context: mujoco.MjrContext
) -> Iterator[tuple[float, Views]]:
    rig = case.scene.rig
    size, count, width = rig.image_size, len(rig.cameras), len(times) * rig.image_size
    pixels = np.empty((count, size, len(times), size, 3), np.uint8)
    area = mujoco.MjrRect(_column(times[0] / case.period) * size, 0, width, count * size)
    mujoco.mjr_readPixels(pixels.reshape(-1, width, 3), None, area, context)
    for column, time in enumerate(times):
        yield time, {each.name: pixels[row, ::-1, column] for row, each in enumerate(rig.cameras)}


def _new_scene(model: mujoco.MjModel, shadows: bool) -> mujoco.MjvScene:
    scene = mujoco.MjvScene(model, _MAX_GEOMS)
    flags = mujoco.mjtRndFlag
    for flag in (flags.mjRND_REFLECTION, flags.mjRND_SKYBOX, flags.mjRND_HAZE):
        scene.flags[flag] = 0
    scene.flags[flags.mjRND_SHADOW] = shadows
    return scene
