"""What draws the views of simulations: OpenGL, or a ray caster on Warp."""

import atexit
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from functools import cache
from weakref import WeakKeyDictionary

import mujoco
import numpy as np

from rollyard.platform.worlds.mujoco.render_backend import Backend, require_installed
from rollyard.platform.worlds.mujoco.simulation import Simulation
from rollyard.platform.worlds.mujoco.stand_in import StandIn

type Views = Mapping[str, np.ndarray]


class Renderer(ABC):
    def __init__(self) -> None:
        self._stand_ins: WeakKeyDictionary[Simulation, StandIn] = WeakKeyDictionary()

    @property
    @abstractmethod
    def device(self) -> str:
        """The name of what it draws on."""

    def views(self, simulation: Simulation) -> Views:
        """Every camera's image as uint8 RGB, top row first."""
        return self.film(simulation, [None])[0]

    @abstractmethod
    def film(self, simulation: Simulation, moves: Iterable[object]) -> list[Views]:
        """The views after each item of `moves`, which takes the simulation one frame on."""

    @abstractmethod
    def portrait(self, simulation: Simulation, index: int) -> np.ndarray:
        """One object alone on black, from a direction that no camera of the rig has."""

    def _drawn(self, simulation: Simulation) -> tuple[mujoco.MjModel, mujoco.MjData]:
        """The simulation as its look shows it."""
        if not simulation.case.scene.dressing:
            return simulation.model, simulation.data
        if simulation not in self._stand_ins:
            self._stand_ins[simulation] = StandIn(simulation.case.scene, simulation.catalogue)
        stand_in = self._stand_ins[simulation]
        stand_in.follow(simulation.data)
        return stand_in.model, stand_in.data


@cache
def renderer_of(backend: Backend) -> Renderer:
    """This process's renderer. Call it where the drawing is done: none survives a fork."""
    if backend == "warp":
        require_installed(backend)
        from rollyard.platform.worlds.mujoco.raycast.renderer import WarpRenderer

        return WarpRenderer()

    from rollyard.platform.worlds.mujoco.gl_renderer import GlRenderer

    renderer = GlRenderer(backend)
    atexit.register(renderer.close)
    return renderer


def portrait_camera(model: mujoco.MjModel, data: mujoco.MjData, body: int) -> mujoco.MjvCamera:
    own, camera = model.geom_bodyid == body, mujoco.MjvCamera()
    extent = np.linalg.norm(data.geom_xpos[own] - data.xpos[body], axis=1)
    camera.lookat, camera.azimuth, camera.elevation = data.xpos[body], 130, -35
    camera.distance = 2.8 * (extent + model.geom_rbound[own]).max()
    return camera
