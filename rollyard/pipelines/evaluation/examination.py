"""`rollyard doctor --policy`: one short rollout, with all that went to the policy and came back."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from PIL import Image
from pydantic import BaseModel

from rollyard.actors.environments.names import environment_of
from rollyard.actors.policy_server import Serving
from rollyard.actors.policy_spec import PolicySpec
from rollyard.actors.rollout_worker import RolloutJob, RolloutWorker
from rollyard.pipelines.evaluation.own_cameras import Pictures
from rollyard.pipelines.evaluation.run_policies import require_drivers
from rollyard.pipelines.report.blocks import Figure, Gallery, Section, Table
from rollyard.pipelines.report.html import write_page
from rollyard.pipelines.report.media import picture, video
from rollyard.platform.checks.conventions import (
    Answer,
    Replied,
    convention_checks,
    replies_in,
    shown,
)
from rollyard.platform.checks.findings import Check
from rollyard.platform.core.episode import Episode
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.policy import Request
from rollyard.platform.core.world import World
from rollyard.platform.policies.acting import Wiring
from rollyard.platform.policies.config import ServingConfig
from rollyard.platform.policies.openpi.mapping import ForeignMapping
from rollyard.platform.policies.reply import Ask, Pending
from rollyard.platform.robots.arm import arm_of
from rollyard.platform.rollout.case_list import CaseList
from rollyard.platform.rollout.rules import Rules
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.scenes.settings import SceneConfig
from rollyard.platform.storage.location import Location
from rollyard.platform.worlds.gym.spec import usual_image_size
from rollyard.platform.worlds.mujoco.render_backend import Backend


class Sent(BaseModel):
    key: str
    form: str
    value: str


class Examination(BaseModel):
    ok: bool
    sent: list[Sent]
    """In the first request."""
    replied: list[Replied]
    checks: list[Check]
    page: Location
    """With the pictures as they were sent, and a video."""


@dataclass
class _Tap:
    teacher: World | None
    first: Request | None = None
    answers: list[Answer] = field(default_factory=list)

    def noting(self, ask: Ask) -> Ask:
        def noted(requests: Sequence[Request]) -> Pending:
            self.first, replies = self.first or requests[0], ask(requests)()
            own = replies[0].decision and replies[0].decision.plan
            if self.teacher and own and own.actions is not None:
                self._compare(own.actions[0], self.teacher, requests[0])
            return lambda: replies

        return noted

    def _compare(self, own: np.ndarray, teacher: World, request: Request) -> None:
        with suppress(RollyardError):  # a user's World says only now that it has no teacher
            taught = teacher.teach(request).plan
            if taught and taught.actions is not None and taught.actions[0].shape == own.shape:
                self.answers.append(Answer(own, taught.actions[0]))


def examine(
    policy: str, env: str, seconds: float, serving: ServingConfig, renderer: Backend, page: Location
) -> Examination:
    if env.startswith(("world:", "real:")):
        raise RollyardError("The doctor tries a policy in a simulator. Give --env sim.")
    spec = PolicySpec.parse(policy)
    pictures = Pictures.of(spec, usual=usual_image_size(env))
    environment = environment_of(env, image_size=pictures.size, renderer=renderer)
    seeded = environment.seeded_cases("collect", 0, "train")  # no case that is ever scored
    require_drivers([spec], seeded.embodiment if seeded else None, "G0")
    scene = SceneConfig().model_copy(update={"views": pictures.views, "image_size": pictures.size})
    cases = seeded or CaseList((scene,), "doctor")

    rules = Rules(geometry="G1" if spec.needs_calibration else "G0")
    job = RolloutJob(
        page, cases, (spec,), environment, Serving.of(serving, "mujoco", rules), 1, renderer
    )
    (case,) = cases.cases(Catalogue(), range(1))
    case = case.model_copy(update={"time_limit": min(case.time_limit, seconds)})
    with closing(RolloutWorker(job, Catalogue())) as worker:
        tap = _Tap(worker.world_of(spec) if seeded and environment.has_teacher else None)
        (episode,) = worker.roll_out(spec, [case], tap.noting)

    assert tap.first
    values = dict(_leaves(_message(spec, tap.first)))
    checks = convention_checks(episode, tap.answers)
    found = Examination(
        ok=all(each.ok for each in checks),
        sent=[_described(key, value) for key, value in values.items()],
        replied=replies_in(episode),
        checks=checks,
        page=page,
    )
    write_page(page, [_section(f"{spec.name} in {env}", found, values, episode)])
    return found


def _message(spec: PolicySpec, request: Request) -> Any:
    if spec.mapping:
        return ForeignMapping(spec.mapping, arm_of("mujoco")).request_map(request)
    if spec.lerobot:
        return {**spec.lerobot.observation(request), "task": request.instruction}
    now = request.observation if spec.acts else replace(request.observation, native=None)
    return Wiring().observation(replace(request, observation=now))


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if not isinstance(value, Mapping):
        yield path or "observation", value
        return
    for key, inner in value.items():
        yield from _leaves(inner, f"{path} > {key}" if path else key)


def _described(key: str, value: Any) -> Sent:
    if not isinstance(value, np.ndarray):
        return Sent(key=key, form=type(value).__name__, value=str(value))
    text = f"{value.min():g} to {value.max():g}" if value.ndim == 3 else shown(value)
    return Sent(key=key, form=f"{value.dtype} {list(value.shape)}", value=text)


def _section(
    title: str, found: Examination, values: Mapping[str, Any], episode: Episode
) -> Section:
    images = {
        key: Image.fromarray(x if x.shape[2] == 3 else np.moveaxis(x, 0, 2))
        for key, x in values.items()
        if isinstance(x, np.ndarray) and x.ndim == 3 and x.dtype == np.uint8 and 3 in x.shape[::2]
    }
    replied = [
        (x.channel, x.first, f"{x.least:.3g} to {x.most:.3g}", x.allowed) for x in found.replied
    ]
    checks = [(x.name, "fine" if x.ok else "suspect", x.detail) for x in found.checks]
    as_sent = [[Figure(picture(each), key)] for key, each in images.items()]
    return Section(
        title,
        f"“{episode.info.case.goals[0].instruction}”",
        [f"{each.name}: {each.detail}" for each in found.checks if not each.ok],
        [
            Table("Sent", ("Key", "Form", "Value"), [(x.key, x.form, x.value) for x in found.sent]),
            Table("Replied", ("Channel", "First", "Range", "Allowed"), replied),
            Table("Checks", ("", "", ""), checks),
        ],
        [
            Gallery("Pictures as sent. They must be the same way up as in training.", as_sent),
            Gallery("What the replies did", [[Figure(video(episode), "The rollout")]]),
        ],
    )
