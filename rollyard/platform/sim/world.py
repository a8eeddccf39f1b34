"""The simulator as a World."""

from collections.abc import Sequence

import numpy as np

from rollyard.platform.contracts.case import Case
from rollyard.platform.contracts.episode import Episode, Origin
from rollyard.platform.contracts.observation import CONTROL_PERIOD, Observation
from rollyard.platform.contracts.world import Motion, Verdict
from rollyard.platform.rollout.success import physical_outcome
from rollyard.platform.sim.catalogue import Catalogue
from rollyard.platform.sim.renderer import Renderer
from rollyard.platform.sim.simulation import Simulation
from rollyard.platform.sim.truth import Truth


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
        results: list[list[Observation]] = []
        for simulation, motion in zip(self._simulations.values(), plans, strict=True):
            results.append([])
            for target in motion:
                simulation.advance(target)
                results[-1].append(self._observe(simulation))
        return results

    def score(self) -> list[Verdict]:
        verdicts = []
        for name, simulation in self._simulations.items():
            truth, tcp = simulation.truth(), np.array(self._paths[name])
            times = CONTROL_PERIOD * np.arange(len(tcp))
            verdicts.append(Verdict(physical_outcome(simulation.case, times, tcp, truth), truth))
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
        return self._observe(simulation, reference)

    def _observe(self, simulation: Simulation, reference: np.ndarray | None = None) -> Observation:
        state = simulation.measure()
        self._paths[simulation.case.id].append(state.tcp)
        views = self._renderer.views(simulation) if self._renderer else {}
        return Observation(simulation.time, views, state, simulation.commanded, reference)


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
