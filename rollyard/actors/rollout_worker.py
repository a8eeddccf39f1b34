"""Runs policies on numbered cases. Collection and evaluation are both this."""

from dataclasses import dataclass
from itertools import batched
from pathlib import Path

from rollyard.actors.specs import PolicySpec, WorldSpec
from rollyard.platform.contracts.case import Case, Gripper
from rollyard.platform.robot.arm import arm_of
from rollyard.platform.robot.sys0_config import Sys0Config
from rollyard.platform.rollout.loop import roll_out
from rollyard.platform.sim.case_sampler import CaseSampler
from rollyard.platform.sim.catalogue import Catalogue
from rollyard.platform.sim.render_backend import Backend
from rollyard.platform.sim.renderer import renderer_of
from rollyard.platform.sim.task import SceneConfig
from rollyard.platform.sim.world import SimWorld
from rollyard.platform.store.episodes import pack_episodes
from rollyard.platform.store.part import Contents

_BATCH = 8


@dataclass(frozen=True)
class RolloutJob:
    store: Path  # holds any objects of the user's
    scenes: tuple[SceneConfig, ...]  # cases take these in turn
    stream: str
    salt: str
    policies: tuple[PolicySpec, ...]
    world: WorldSpec
    sys0: Sys0Config
    backend: Backend
    device: str

    def start(self) -> "RolloutWorker":
        return RolloutWorker(self)


class RolloutWorker:
    def __init__(self, job: RolloutJob) -> None:
        self._job = job
        catalogue = Catalogue.of_store(job.store)
        self._samplers = [CaseSampler(each, catalogue, job.stream, job.salt) for each in job.scenes]

        simulator = SimWorld(catalogue, renderer_of(job.backend))
        gripper = arm_of(job.scenes[0].engine).gripper or Gripper()
        self._world = job.world.load(simulator, job.device)
        self._policies = {each: each.load(simulator, gripper, job.device) for each in job.policies}

    def produce(self, units: range) -> Contents:
        cases = [self._case(unit) for unit in units]
        by_policy = [
            [
                episode
                # The teacher gains nothing from a batch, and one scene at a time stays in cache.
                for batch in batched(cases, 1 if spec.kind == "teacher" else _BATCH)
                for episode in roll_out(policy, spec.name, self._world, batch, self._job.sys0)
            ]
            for spec, policy in self._policies.items()
        ]
        return pack_episodes([each for trial in zip(*by_policy, strict=True) for each in trial])

    def _case(self, unit: int) -> Case:
        return self._samplers[unit % len(self._samplers)].case(unit)
