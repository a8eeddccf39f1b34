"""The simulator as a World."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import tee

import numpy as np

from rollyard.platform.core.case import Case, SceneCase
from rollyard.platform.core.episode import ArmTrack, Episode
from rollyard.platform.core.observation import ArmState, Observation
from rollyard.platform.core.policy import Decision, Request, Status
from rollyard.platform.core.task import Task, Truth, task_of
from rollyard.platform.core.world import Motion, Verdict, World
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.worlds.mujoco.filming import Renderer
from rollyard.platform.worlds.mujoco.simulation import Simulation


class SimWorld(World):
    def __init__(
        self, catalogue: Catalogue, renderer: Renderer | None, tasks: Mapping[str, Task] = {}
    ) -> None:
        """Without a renderer, observations have no views; the teacher needs none.

        `tasks` are by the name of their condition. A built-in one need not be given.
        """
        self._catalogue, self._renderer, self._tasks = catalogue, renderer, tasks
        self._simulations: dict[int, Simulation] = {}
        self._measured: dict[int, list[ArmState]] = {}  # at each frame

    def reset(self, cases: Mapping[int, Case]) -> dict[int, Observation]:
        return {
            slot: self._begin(slot, Simulation(SceneCase.of(case), self._catalogue), [])
            for slot, case in cases.items()
        }

    def step(self, motions: Mapping[int, Motion]) -> dict[int, list[Observation]]:
        return {slot: self._follow(slot, each) if each else [] for slot, each in motions.items()}

    def score(self, slots: Sequence[int]) -> dict[int, Verdict]:
        verdicts = {}
        for slot in slots:
            simulation = self._simulations.pop(slot)
            task = self._task(simulation.case)
            past = simulation.case, ArmTrack.of(self._measured.pop(slot)), simulation.truth()
            outcome, progress = task.score(*past), task.progress(*past)
            if (np.diff(past[2].integration_state[:, 0]) < 0).any():
                outcome = "unstable"  # MuJoCo gave up, and put the scene and its clock back
            verdicts[slot] = Verdict(outcome, past[2], simulation.collisions, progress, task=task)
        return verdicts

    def teach(self, request: Request) -> Decision:
        truth = self.truth(request.rollout)
        if truth.case.refusal:
            return Decision(Status.ESCALATE)
        return self._task(truth.case).teach(request, truth)

    def truth(self, rollout: str) -> Truth:
        simulation = next(each for each in self._simulations.values() if each.case.id == rollout)
        return Truth(
            case=simulation.case,
            assets=self._catalogue.assets(simulation.case.scene),
            object_poses=simulation.object_poses,
            rest_heights=simulation.rest_heights,
            held=simulation.held,
            held_by=simulation.held_by,
        )

    def _task(self, case: Case) -> Task:
        return self._tasks.get(case.task) or task_of(case)

    def _begin(self, slot: int, simulation: Simulation, earlier: list[ArmState]) -> Observation:
        goal, reference = simulation.case.goals[0], None
        self._simulations[slot], self._measured[slot] = simulation, earlier
        if self._renderer and goal.pictured:
            reference = self._renderer.portrait(simulation, goal.referents[0])
        views = self._renderer.views(simulation) if self._renderer else {}
        return replace(self._sense(slot), views=views, reference=reference)

    def _follow(self, slot: int, motion: Motion) -> list[Observation]:
        simulation = self._simulations[slot]
        sensed = (self._sense(slot) for _ in map(simulation.advance, motion))
        if not self._renderer:
            return list(sensed)

        moves, blind = tee(sensed)
        frames = self._renderer.film(simulation, moves)
        return [replace(each, views=views) for each, views in zip(blind, frames, strict=True)]

    def _sense(self, slot: int) -> Observation:
        """All but the views."""
        simulation = self._simulations[slot]
        self._measured[slot].append(state := simulation.measure())
        return Observation(simulation.time, {}, state, simulation.commanded)


class BranchWorld(SimWorld):
    """A simulator whose one rollout begins at a frame of a stored episode, and draws nothing."""

    def __init__(self, catalogue: Catalogue, episode: Episode, task: Task | None = None) -> None:
        super().__init__(catalogue, None, {episode.info.case.task: task} if task else {})
        self.frame = 0
        self._episode = episode
        self._simulation = Simulation(SceneCase.of(episode.info.case), catalogue)

    def reset(self, cases: Mapping[int, Case]) -> dict[int, Observation]:
        """The case may differ from the episode's in anything but its scene."""
        ((slot, case),) = cases.items()
        self._simulation.case = SceneCase.of(case)
        self._simulation.restore(self._episode, self.frame)
        earlier = [*map(self._episode.measured.at, range(self.frame))]
        return {slot: self._begin(slot, self._simulation, earlier)}

    def score(self, slots: Sequence[int]) -> dict[int, Verdict]:
        """Its truth begins with the stored episode's, and so explains no frame of the rollout."""
        verdicts = super().score(slots).items()
        return {slot: replace(each, progress=None, task=None) for slot, each in verdicts}
