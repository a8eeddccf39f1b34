"""Runs policies on numbered cases. Collection and evaluation are both this."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

from rollyard.actors.earlier_parts import Earlier
from rollyard.actors.environments.environment import Environment, Opening, Simulator
from rollyard.actors.part_writers import few_episodes, write_parts
from rollyard.actors.policy_server import (
    Serving,
    ask_actor,
    load_beside,
    load_sys1,
    policy_servers,
)
from rollyard.actors.policy_spec import PolicySpec
from rollyard.platform.checks.conventions import range_doubt
from rollyard.platform.core.case import Case
from rollyard.platform.core.episode import Episode
from rollyard.platform.core.policy import Decision, Request
from rollyard.platform.core.task import Oracle
from rollyard.platform.core.world import Teacher, World
from rollyard.platform.policies.fingerprint import Fingerprint
from rollyard.platform.policies.reply import (
    Ask,
    Pending,
    Reply,
    Responder,
    Trusted,
    ask_of,
    is_misshapen,
)
from rollyard.platform.records.record import ObjectTruth
from rollyard.platform.records.taught.object_truth import object_truths
from rollyard.platform.rollout.case_list import CaseList, CaseSource
from rollyard.platform.rollout.loop import Lane, roll_out
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.storage.episodes import pack_episodes
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.part import Commit, Contents, write_part
from rollyard.platform.worlds.mujoco.render_backend import Backend, drawn_by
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
        return object_truths(truth, request.observation.state.tcp, {})


@dataclass(frozen=True)
class OwnCameras:
    """The job's cases, with their ids, for a policy that takes other pictures of them."""

    cases: CaseSource
    environment: Environment
    size: int


@dataclass
class PolicyReport:
    """On one policy in one part."""

    rollouts: int
    fingerprints: list[Fingerprint] = field(default_factory=list)  # each that it had, in turn
    flaw: str = ""  # the first, if every reply had the wrong shape
    doubt: str = ""  # of its actions' ranges

    def noting(self, ask: Ask) -> Ask:
        def note(replies: list[Reply]) -> list[Reply]:
            for reply in replies:
                if reply.fingerprint and reply.fingerprint not in self.fingerprints:
                    self.fingerprints.append(reply.fingerprint)
            return replies

        def noted(requests: Sequence[Request]) -> Pending:
            pending = ask(requests)
            return lambda: note(pending())

        return noted


@dataclass(frozen=True)
class RolloutJob:
    store: Location  # holds any objects of the user's
    cases: CaseSource
    policies: tuple[PolicySpec, ...]
    environment: Environment
    serving: Serving
    worlds: int  # rollouts under way on each worker
    backend: Backend
    servers: Mapping[str, str] = field(default_factory=dict)  # the actor of each that has one
    own: Mapping[str, OwnCameras] = field(default_factory=dict)  # by policy
    here: bool = False  # all runs in the calling process
    earlier: Earlier | None = None

    @property
    def reads(self) -> list[Location | None]:
        checkpoints = [each.folder for each in self.policies if each.kind == "sys1"]
        return [*checkpoints, *self.environment.reads]

    @property
    def few(self) -> int:
        """So many cases take less time than starting Ray, and need no process of their own."""
        cases, policies = self.cases, self.policies
        if not (isinstance(self.environment, Simulator) and isinstance(cases, CaseList)):
            return 0
        is_ours = not cases.digests and all(each.kind == "teacher" for each in policies)
        if not is_ours or self.own or self.serving.rules.track != "capability":
            return 0
        pixels = max(x.views * x.image_size**2 * x.task.typical_frames for x in cases.conditions)
        is_plain = all((x.look, x.engine) == ("plain", "mujoco") for x in cases.conditions)
        return few_episodes(pixels * len(policies)) if is_plain else 0

    def run(self, work: list[range], workers: int, on_part: Callable[[Commit], None]) -> None:
        if not workers:
            with closing(replace(self, here=True, worlds=1).start()) as worker:
                for units in work:
                    on_part(write_part(self.store, units, worker.produce(units)))
            return

        served = [each for each in self.policies if not each.one_at_a_time]
        # Each worker has a connection of its own to a server that remembers.
        mappings = [each.mapping for each in self.policies if each.mapping and each.mapping.reset]
        workers = min([workers, *(each.connections for each in mappings)])
        with policy_servers(served, self.serving) as servers:
            acting = any(each.method == "act" for each in self.policies)
            needs_gpu = self.serving.device == "cuda" and (self.environment.needs_gpu or acting)
            job, is_large = replace(self, servers=servers), self.environment.is_large
            write_parts(job, self.store, work, workers, on_part, needs_gpu, is_large)

    def start(self) -> "RolloutWorker":
        return RolloutWorker(self, Catalogue.of_store(self.store))


class RolloutWorker:
    def __init__(self, job: RolloutJob, catalogue: Catalogue) -> None:
        self._job, self._catalogue = job, catalogue
        self._opened: list[tuple[Environment, list[World]]] = []
        self._worlds = {spec.name: self._open(spec) for spec in job.policies}
        self._beside = {
            spec.name: self._load(spec) for spec in job.policies if spec.name not in job.servers
        }

    def produce(self, units: range) -> Contents:
        cases = self._job.cases.cases(self._catalogue, units)
        # Each part begins with another policy, or all workers would queue at one server.
        policies, first = self._job.policies, units.start // len(units) % len(self._job.policies)
        made, reports = {}, {spec.name: PolicyReport(len(units)) for spec in policies}
        for spec in policies[first:] + policies[:first]:
            own = self._job.own.get(spec.name)
            seen = own.cases.cases(self._catalogue, units) if own else cases
            made[spec.name] = episodes = self.roll_out(spec, seen, reports[spec.name].noting)
            # A Sys1 is never wired wrongly. One that writes its plans as text may just fail to.
            if spec.kind != "sys1" and all(map(_made_no_sense, episodes)):
                reports[spec.name].flaw = episodes[0].conduct.detail
            if spec.kind in ("class", "openpi"):
                reports[spec.name].doubt = range_doubt(episodes)

        if earlier := self._job.earlier:
            made, controls = earlier.joined(self._job.store, units, made)
        else:
            made = {spec.name: made[spec.name] for spec in policies}
            controls = self._job.environment.controls(self.world_of(policies[0]), cases, units)
        renderer, trials = drawn_by(self._job.backend), zip(*made.values(), strict=True)
        episodes = [each.drawn_by(renderer) for trial in trials for each in trial]
        return replace(pack_episodes(episodes, controls), report=reports)

    def world_of(self, spec: PolicySpec) -> World:
        return self._worlds[spec.name][0]

    def close(self) -> None:
        for held in (*self._beside.values(), *(x for _, worlds in self._opened for x in worlds)):
            getattr(held, "close", lambda: None)()

    def _open(self, spec: PolicySpec) -> list[World]:
        """Policies share the worlds of an environment."""
        job = self._job
        wanted = job.own[spec.name].environment if spec.name in job.own else job.environment
        for environment, worlds in self._opened:
            if environment is wanted:
                return worlds
        opening = Opening(self._simulator, job.backend, job.serving.device, job.here)
        worlds = [wanted.open(opening) for _ in range(min(job.worlds, wanted.lanes))]
        self._opened.append((wanted, worlds))
        return worlds

    def _simulator(self) -> SimWorld:
        return SimWorld(self._catalogue, renderer_of(self._job.backend), self._job.cases.tasks())

    def _load(self, spec: PolicySpec) -> Responder:
        """A policy that has no actor."""
        world, serving = self.world_of(spec), self._job.serving
        if spec.kind == "teacher":
            return Trusted(Teacher(world))
        if spec.privileged:
            assert isinstance(world, SimWorld)
            return Trusted(PrivilegedSys1(spec, serving, world))
        return load_beside(spec, serving, self._job.here)

    def roll_out(
        self, spec: PolicySpec, cases: Sequence[Case], noting: Callable[[Ask], Ask]
    ) -> list[Episode]:
        job, worlds = self._job, self._worlds[spec.name]
        if policy := self._beside.get(spec.name):
            # The teacher gains nothing from a batch, and the others serve one rollout at a time.
            ask, worlds, batch = (
                ask_of(policy),
                worlds[:1],
                job.worlds if spec.kind == "sys1" else 1,
            )
        else:
            ask, batch = (
                ask_actor(job.servers[spec.name]),
                -(-min(job.environment.slots(job.worlds), len(cases)) // len(worlds)),
            )
        is_drawn_anyway = job.environment.has_native and not job.environment.native_needs_drawing
        is_blind = spec.kind == "teacher" or (is_drawn_anyway and spec.acts)
        for world in worlds:
            world.drawing = "for_record" if is_blind else "for_policy"
        ask = ask if spec.kind == "teacher" or spec.acts else _without_native(ask)
        ask = spec.handicap.wrap(noting(ask), spec.kind == "teacher")
        lanes = [Lane(each, ask, environment=job.environment.replays_as) for each in worlds]
        return roll_out(lanes, spec.name, cases, batch, job.serving.rules)


def _made_no_sense(episode: Episode) -> bool:
    return not episode.info.rounds and is_misshapen(episode.info.outcome, episode.conduct.detail)


def _without_native(ask: Ask) -> Ask:
    """An environment's own observation may hold its objects' positions."""

    def hidden(request: Request) -> Request:
        now = request.observation
        return (
            request
            if now.native is None
            else replace(request, observation=replace(now, native=None))
        )

    return lambda requests: ask([hidden(each) for each in requests])
