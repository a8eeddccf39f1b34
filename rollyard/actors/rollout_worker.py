"""Runs policies on numbered cases. Collection and evaluation are both this."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from rollyard.actors.part_writers import write_parts
from rollyard.actors.policy_server import Serving, ask_actor, load_sys1, policy_servers
from rollyard.actors.policy_spec import PolicySpec
from rollyard.actors.world_spec import WorldSpec
from rollyard.platform.core.case import Case
from rollyard.platform.core.episode import Episode
from rollyard.platform.core.policy import Decision, Policy, Request
from rollyard.platform.core.task import Oracle
from rollyard.platform.policies.reply import Trusted
from rollyard.platform.records.record import ObjectTruth
from rollyard.platform.rollout.case_list import CaseList, FixedCases
from rollyard.platform.rollout.loop import Lane, roll_out
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.storage.episodes import pack_episodes
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.part import Commit, Contents
from rollyard.platform.tasks.pick.records.object_truth import object_truths
from rollyard.platform.tasks.pick.teacher import Teacher
from rollyard.platform.worlds.mujoco.render_backend import Backend
from rollyard.platform.worlds.mujoco.renderer import renderer_of
from rollyard.platform.worlds.mujoco.world import SimWorld


class PrivilegedSys1:
    """It is told where every object is. Which of them is meant, it must still read."""

    def __init__(self, spec: PolicySpec, serving: Serving, oracle: Oracle) -> None:
        self._policy, self._oracle = load_sys1(spec, serving, "cpu"), oracle

    def decide(self, requests: Sequence[Request]) -> list[Decision]:
        return self._policy.decide(requests, self._see)

    def _see(self, request: Request) -> Sequence[ObjectTruth]:
        truth = self._oracle.truth(request.rollout)
        return object_truths(truth, request.observation.state.tcp, None)


@dataclass(frozen=True)
class RolloutJob:
    store: Location  # holds any objects of the user's
    cases: CaseList | FixedCases
    policies: tuple[PolicySpec, ...]
    world: WorldSpec
    serving: Serving
    worlds: int  # rollouts under way on each worker
    backend: Backend
    servers: Mapping[str, str] = field(default_factory=dict)  # each policy's actor

    @property
    def reads(self) -> list[Location | None]:
        checkpoints = [each.folder for each in self.policies if each.kind == "sys1"]
        return [*checkpoints, self.world.checkpoint, self.world.judge, self.world.starts]

    def run(self, work: list[range], workers: int, on_part: Callable[[Commit], None]) -> None:
        with policy_servers(self.policies, self.serving) as servers:
            needs_gpu = self.serving.device == "cuda" and self.world.checkpoint is not None
            write_parts(
                replace(self, servers=servers), self.store, work, workers, on_part, needs_gpu
            )

    def start(self) -> "RolloutWorker":
        return RolloutWorker(self)


class RolloutWorker:
    def __init__(self, job: RolloutJob) -> None:
        self._job = job
        self._catalogue = Catalogue.of_store(job.store)

        # A world model gains more from one whole batch than from overlap with the policy.
        lanes = 1 if job.world.checkpoint else min(job.worlds, 2)
        renderer = None if job.world.starts else renderer_of(job.backend)
        self._simulators = [SimWorld(self._catalogue, renderer) for _ in range(lanes)]
        self._worlds = [job.world.load(each, job.serving.device) for each in self._simulators]

        oracle = self._simulators[0]
        self._beside: dict[str, Policy] = {
            spec.name: PrivilegedSys1(spec, job.serving, oracle) if spec.card else Teacher(oracle)
            for spec in job.policies
            if spec.privileged
        }

    def produce(self, units: range) -> Contents:
        cases = self._job.cases.cases(self._catalogue, units)
        # Each part begins with another policy, or all workers would queue at one server.
        policies, first = self._job.policies, units.start // len(units) % len(self._job.policies)
        made = {x.name: self._roll_out(x, cases) for x in policies[first:] + policies[:first]}
        by_policy = [made[spec.name] for spec in policies]
        return pack_episodes([each for trial in zip(*by_policy, strict=True) for each in trial])

    def _roll_out(self, spec: PolicySpec, cases: list[Case]) -> list[Episode]:
        job = self._job
        if policy := self._beside.get(spec.name):
            # The teacher gains nothing from a batch, and one scene at a time stays in cache.
            is_teacher = spec.kind == "teacher"
            lanes = [Lane(self._simulators[0], spec.handicap.wrap(Trusted(policy).ask, is_teacher))]
            batch = 1 if is_teacher else job.worlds
        else:
            ask = spec.handicap.wrap(ask_actor(job.servers[spec.name]), False)
            lanes = [Lane(world, ask) for world in self._worlds]
            batch = -(-min(job.worlds, len(cases)) // len(lanes))
        return roll_out(lanes, spec.name, cases, batch, job.serving.rules)
