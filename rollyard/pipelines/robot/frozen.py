"""All that bears on the score of a run on a rig, and the refusal to go on once any has changed."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

import rollyard
from rollyard.actors.environments.environment import Simulator
from rollyard.actors.policy_server import Serving
from rollyard.actors.policy_spec import PolicySpec
from rollyard.pipelines.evaluation.evaluate import EvaluateConfig
from rollyard.pipelines.evaluation.own_cameras import Pictures
from rollyard.pipelines.evaluation.run_cases import RunCases, require_undisturbed, run_cases
from rollyard.pipelines.evaluation.run_policies import policies_of, policy_info, require_drivers
from rollyard.pipelines.evaluation.withheld import require_unlearned
from rollyard.pipelines.parts_job import manifest_of
from rollyard.platform.core.case import SceneCase
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.observation import Observation
from rollyard.platform.core.policy import Request
from rollyard.platform.core.scene import VIEWS, DisturbanceKind
from rollyard.platform.core.seeding import random_stream, stable_id
from rollyard.platform.core.task import Task
from rollyard.platform.evaluation.rig_report import PROTOCOL
from rollyard.platform.evaluation.rig_run import Protocol
from rollyard.platform.rollout.rules import Rules
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.storage.digest import digest_file, digest_set
from rollyard.platform.storage.episodes import pack_episodes
from rollyard.platform.storage.location import locate
from rollyard.platform.storage.manifest import Manifest, package_versions
from rollyard.platform.storage.output import Output
from rollyard.platform.storage.part import write_part
from rollyard.platform.worlds.real.cases import on_rig, start_of
from rollyard.platform.worlds.real.client import Client
from rollyard.platform.worlds.real.control.logbook import Commissioning
from rollyard.platform.worlds.real.rig_file import RigFile, load_rig
from rollyard.platform.worlds.real.take import Devices

# Prompts, context packing, normalisation, the schema, camera processing and Sys0 are code.
_CODE = (
    *("platform/core", "platform/policies", "platform/worlds/real"),
    *("platform/robots", "platform/rollout", "platform/tasks", "models/sys1"),
)
_BY_HAND: tuple[DisturbanceKind, ...] = ("empty_grasp", "object_moves")
_MOST_CASES = 10_000
_REMEDY = "Put that back to go on, or freeze a new run with another --out."


@dataclass(frozen=True)
class Frozen:
    config: EvaluateConfig
    rig: RigFile
    policies: tuple[PolicySpec, ...]
    chosen: RunCases
    catalogue: Catalogue
    cases: list[SceneCase]
    tasks: Mapping[str, Task]
    manifest: Manifest
    pictures: Mapping[
        str, Pictures
    ]  # by policy. The rig records the largest, so a judge stays blind.

    @classmethod
    def of(cls, config: EvaluateConfig) -> Self:
        """Without the rig, so that a mistake is found before the rig is asked for."""
        config = config.model_copy(update={"track": "deployment"})
        rig, policies = _rig_of(config), policies_of(config)
        _require_runnable(config, rig, policies)
        cards = [card for each in policies if (card := each.card)]
        chosen = run_cases(config, Simulator(), cards, cards)
        require_drivers(policies, None, config.geometry)
        assert chosen.suite
        require_undisturbed(chosen.suite, _BY_HAND, "takes a hand beside the moving arm")

        catalogue = Catalogue.of_files(chosen.files)
        pictures = {x.name: Pictures.of(x, config.views, config.image_size) for x in policies}
        views, size = (
            max(x.views for x in pictures.values()),
            max(x.size for x in pictures.values()),
        )
        seen = rig.seen_as(VIEWS[:views], size)
        if chosen.count > _MOST_CASES:
            raise RollyardError(
                f"A run on a rig lists all its cases first, and takes {_MOST_CASES:,} at most. "
                "Lower --trials."
            )
        drawn = chosen.cases.cases(catalogue, range(chosen.count))
        tasks = chosen.cases.tasks()
        cases = [on_rig(SceneCase.of(each), tasks[each.task], seen, rig.limits) for each in drawn]
        require_unlearned(() if config.keep_learned else policies, cases)

        settings = chosen.settings | {
            "views": views,
            "image_size": size,
            "env": rig.env,
            "rig": rig.frozen | {"name": rig.env},
            "number_of_cases": len(cases),
            "policy_device": config.device,
            "packages": package_versions(),
        }
        digests = {"cases": digest_set(case.model_dump_json() for case in cases)}
        digests = chosen.digests | _changeable(policies) | digests
        manifest = manifest_of("run", "evaluate", config, digests, **settings)
        return cls(config, rig, policies, chosen, catalogue, cases, tasks, manifest, pictures)

    @property
    def rules(self) -> Rules:
        return Rules(**{name: getattr(self.config, name) for name in Rules.model_fields})

    @property
    def image_size(self) -> int:
        return self.manifest.config["image_size"]

    @property
    def serving(self) -> Serving:
        return Serving.of(self.config, "mujoco", self.rules)

    def blank_request(self, spec: PolicySpec, case: SceneCase | None = None) -> Request:
        """As at the start of a case, with grey pictures."""
        case = case or self.cases[0]
        rig, arm = case.scene.rig, start_of(case)
        grey = np.full((rig.image_size, rig.image_size, 3), 128, np.uint8)
        observation = Observation(0.0, {each.name: grey for each in rig.cameras}, arm, arm)
        request = Request("warm-up", case.goals[0].instruction, 0, observation, case.delay)
        cameras = rig.cameras if self.config.geometry == "G1" else ()
        request = replace(request, cameras=cameras, embodiment=case.embodiment)
        return self.pictures[spec.name].shown_in(request)

    def write(
        self, output: Output, devices: Devices, commissioning: Commissioning | None, judged: bool
    ) -> None:
        """The policies meet one layout one after another, and both orders are random."""
        assert self.chosen.suite
        random = random_stream("order", self.config.seed)
        trials = tuple(
            (case, policy)
            for case in random.permutation(len(self.cases)).tolist()
            for policy in random.permutation(len(self.policies)).tolist()
        )
        protocol = Protocol(
            frozen_at=time.time(),
            scored_by="judge" if judged else "physics",
            devices=devices,
            commissioning=commissioning,
            policies=tuple(map(policy_info, self.policies)),
            suite=self.chosen.suite,
            trials=trials,
        )
        output.add_files(
            self.chosen.files | {PROTOCOL: protocol.model_dump_json(indent=1).encode()}
        )
        # Until a folder has a commit, any other command may begin it afresh.
        output.commit(write_part(output.root, range(0), pack_episodes([])))

    def require_unchanged(self, protocol: Protocol, devices: Devices) -> None:
        """What may change while a run is under way."""
        now = _changeable(policies_of(self.config))
        then = {name: self.manifest.inputs[name] for name in now}
        before = {"rig": self.rig.frozen, "digest of": then, **protocol.devices.model_dump()}
        after = {"rig": _rig_of(self.config).frozen, "digest of": now, **devices.model_dump()}
        if change := _first_change(before, after):
            raise RollyardError(f"Since {self.config.out} was frozen, {change}. {_REMEDY}")


def setup_of(rig: RigFile, devices: Devices) -> str:
    return stable_id(rig.frozen, devices.model_dump())


def commissioning_of(client: Client, devices: Devices) -> Commissioning:
    record, remedy = client.station.commissioning(client.rig), "Run `rollyard robot check`."
    if not record:
        raise RollyardError(f"Rig {client.rig.name} has not been commissioned. {remedy}")
    if not record.passed:
        raise RollyardError(f"Rig {client.rig.name} failed its last check. {remedy}")
    if record.setup != setup_of(client.rig, devices):
        raise RollyardError(f"The rig's file or devices have changed since its check. {remedy}")
    return record


def _rig_of(config: EvaluateConfig) -> RigFile:
    return load_rig(locate(config.env.removeprefix("real:")))


def _changeable(policies: tuple[PolicySpec, ...]) -> dict[str, str]:
    package = Path(rollyard.__file__).parent
    code = {
        f"rollyard/{name}": digest_set(map(digest_file, (package / name).rglob("*.py")))
        for name in _CODE
    }
    return {each.name: each.identity for each in policies} | code


def _first_change(before: Any, after: Any, path: str = "") -> str | None:
    if isinstance(before, Mapping) and isinstance(after, Mapping):
        keys = dict.fromkeys([*before, *after])
        changes = (_first_change(before.get(k), after.get(k), f"{path}.{k}") for k in keys)
        return next(filter(None, changes), None)
    return None if before == after else f"{path[1:]} has changed from {before} to {after}"


def _require_runnable(
    config: EvaluateConfig, rig: RigFile, policies: tuple[PolicySpec, ...]
) -> None:
    if not rig.twin and (name := next((each.name for each in policies if each.privileged), None)):
        raise RollyardError(f"{name} reads object poses, and a real table has none. Use a twin.")
    if config.sys0.max_age > rig.limits.plan_timeout:
        raise RollyardError(
            f"sys0.max_age is {config.sys0.max_age:g} s, and the rig stops after "
            f"{rig.limits.plan_timeout:g} s without a plan. Raise limits.plan_timeout in its file."
        )
