"""The simulator as a World."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import tee

import numpy as np

from rollyard.platform.core.case import Case
from rollyard.platform.core.episode import Episode, Origin
from rollyard.platform.core.observation import CONTROL_PERIOD, Observation
from rollyard.platform.core.task import Truth
from rollyard.platform.core.world import Motion, Verdict
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.tasks.pick.success import physical_outcome
from rollyard.platform.worlds.mujoco.renderer import Renderer
from rollyard.platform.worlds.mujoco.simulation import Simulation


class SimWorld:
    origin: Origin = "simulated"

    def __init__(self, catalogue: Catalogue, renderer: Renderer | None) -> None:
        """Without a renderer, observations have no views; the teacher needs none."""
        self._catalogue = catalogue
        self._renderer = renderer
        self._simulations: dict[str, Simulation] = {}
        self._paths: dict[str, list[np.ndarray]] = {}  # the TCP at each frame

    def reset(self, cases: Sequence[Case]) -> list[Observation]:
        self._simulations, self._paths = {}, {}
        return [self._begin(Simulation(case, self._catalogue), []) for case in cases]

    def step(self, plans: Sequence[Motion]) -> list[list[Observation]]:
        pairs = zip(self._simulations.values(), plans, strict=True)
        return [self._follow(simulation, motion) if motion else [] for simulation, motion in pairs]

    def score(self) -> list[Verdict]:
        verdicts = []
        for name, simulation in self._simulations.items():
            truth, tcp = simulation.truth(), np.array(self._paths[name])
            times = CONTROL_PERIOD * np.arange(len(tcp))
            outcome = physical_outcome(simulation.case, times, tcp, truth)
            verdicts.append(Verdict(outcome, truth, simulation.collisions))
        return verdicts

    def truth(self, rollout: str) -> Truth:
        simulation = self._simulations[rollout]
        return Truth(
            case=simulation.case,
            assets=self._catalogue.assets(simulation.case.scene),
            object_poses=simulation.object_poses,
            rest_heights=simulation.rest_heights,
            held=simulation.held,
        )

    def _begin(self, simulation: Simulation, path: list[np.ndarray]) -> Observation:
        case, reference = simulation.case, None
        self._simulations[case.id], self._paths[case.id] = simulation, path
        if self._renderer and case.goals[0].naming == "reference":
            reference = self._renderer.portrait(simulation, case.goals[0].target)
        views = self._renderer.views(simulation) if self._renderer else {}
        return replace(self._sense(simulation), views=views, reference=reference)

    def _follow(self, simulation: Simulation, motion: Motion) -> list[Observation]:
        sensed = (self._sense(simulation) for _ in map(simulation.advance, motion))
        if not self._renderer:
            return list(sensed)

        moves, blind = tee(sensed)
        frames = self._renderer.film(simulation, moves)
        return [replace(each, views=views) for each, views in zip(blind, frames, strict=True)]

    def _sense(self, simulation: Simulation) -> Observation:
        """All but the views."""
        state = simulation.measure()
        self._paths[simulation.case.id].append(state.tcp)
        return Observation(simulation.time, {}, state, simulation.commanded)


class BranchWorld(SimWorld):
    """A simulator whose one rollout begins at a frame of a stored episode, and draws nothing."""

    def __init__(self, catalogue: Catalogue, episode: Episode) -> None:
        super().__init__(catalogue, None)
        self.frame = 0
        self._episode = episode
        self._simulation = Simulation(episode.info.case, catalogue)

    def reset(self, cases: Sequence[Case]) -> list[Observation]:
        """The case may have other goals and troubles than the episode's, but not another scene."""
        (self._simulation.case,) = cases
        self._simulation.restore(self._episode, self.frame)
        self._simulations, self._paths = {}, {}
        return [self._begin(self._simulation, list(self._episode.measured.tcp[: self.frame, 0]))]
