"""What every renderer does: film a simulation, and take a portrait of one of its objects."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from weakref import WeakKeyDictionary

import mujoco
import numpy as np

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


def portrait_camera(model: mujoco.MjModel, data: mujoco.MjData, body: int) -> mujoco.MjvCamera:
    own, camera = model.geom_bodyid == body, mujoco.MjvCamera()
    extent = np.linalg.norm(data.geom_xpos[own] - data.xpos[body], axis=1)
    camera.lookat, camera.azimuth, camera.elevation = data.xpos[body], 130, -35
    camera.distance = 2.8 * (extent + model.geom_rbound[own]).max()
    return camera
