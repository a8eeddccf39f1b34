"""`rollyard collect`"""

import math
import time
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import (
    BaseModel,
    Field,
)

from rollyard.actors.environments.environment import Environment
from rollyard.actors.environments.names import environment_of
from rollyard.actors.policy_server import Serving
from rollyard.actors.policy_spec import PolicySpec
from rollyard.actors.rollout_worker import RolloutJob
from rollyard.pipelines import presets
from rollyard.pipelines.data.scene_inputs import SceneInputs, prepare_scenes
from rollyard.pipelines.evaluation.own_cameras import Pictures
from rollyard.pipelines.evaluation.policy_ledger import PolicyLedger
from rollyard.pipelines.evaluation.run_policies import require_drivers
from rollyard.pipelines.parts_job import fill, manifest_of
from rollyard.pipelines.renderer_choice import with_renderer
from rollyard.pipelines.settings import (
    Rollouts,
    WithPreset,
    require_image_size,
    require_unset,
)
from rollyard.platform.core.config import Count, OneOrMany
from rollyard.platform.core.episode import SIMULATOR, Outcome
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.progress import warn
from rollyard.platform.core.seeding import stable_id
from rollyard.platform.policies.address import PolicyName
from rollyard.platform.rollout.case_list import CaseList, SeededCases
from rollyard.platform.rollout.rules import Rules
from rollyard.platform.scenes.settings import DEFAULT_TASK, AnyTask, SceneConfig, SceneOptions
from rollyard.platform.storage.episodes import episodes_per_part
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.output import open_output
from rollyard.platform.storage.store import under
from rollyard.platform.worlds.gym.spec import usual_image_size


class CollectConfig(Rollouts, WithPreset, SceneOptions):
    """Collect episodes in simulation, or in an environment."""

    PRESETS = presets.COLLECT

    preset: Literal["plain", "sys1"] = "plain"
    """With sys1, the defaults are those of the reference model's data."""
    out: Location
    """The store to write, finish or grow."""
    env: str = "sim"
    """sim, gym:ID[#CONFIG], a benchmark as for evaluate, or a World of your own as module:Class."""
    task: Annotated[tuple[AnyTask, ...], OneOrMany] = Field(
        (DEFAULT_TASK,), min_length=1, validate_default=True
    )
    """Names from `rollyard tasks`, or module:Class. Episodes take them in turn."""
    episodes: Count = 100
    """How many the store holds in the end."""
    policy: PolicyName = "teacher"
    """Who drives: teacher, or a student, named as for evaluate, whose states build relabels."""


class CollectResult(BaseModel):
    episodes: int
    frames: int
    success_rate: float | None
    """None if the world never says whether an episode succeeded."""
    seconds: float
    outcomes: dict[str, int]
    digest: str
    warnings: list[str]


def collect(config: CollectConfig) -> CollectResult:
    began = time.perf_counter()
    policy = PolicySpec.parse(config.policy)
    if "image_size" not in config.model_fields_set:
        config = config.model_copy(update={"image_size": usual_image_size(config.env)})
    if policy.mapping or policy.lerobot or policy.options:
        config = _large_enough(config, Pictures.of(policy, config.views, config.image_size))
    trained = [policy.card.data.drawn_by] if policy.card and config.env == SIMULATOR else []
    config = with_renderer(config, config.out, trained, "the checkpoint's episodes")
    environment = _environment(config)
    cases: SeededCases | CaseList
    if seeded := environment.seeded_cases("collect", config.seed, config.split):
        reason = f"{config.env} makes its own scenes"
        require_unset(config, ("objects", "engine", "views", "look", "preset"), reason)
        if "task" in config.model_fields_set:
            raise RollyardError(f"{reason}. Leave --task out.")
        require_image_size(config, seeded.embodiment)
        require_drivers([policy], seeded.embodiment, "G0")
        if policy.kind == "teacher":
            environment.require_teacher()
        cases, inputs = seeded, SceneInputs({}, [], {})
        largest = episodes_per_part(seeded.embodiment.pixels, seeded.frames)
    else:
        shared = {name: getattr(config, name) for name in SceneOptions.model_fields}
        cases = CaseList(tuple(SceneConfig(**shared, task=x) for x in config.task), "collect")
        inputs = prepare_scenes(cases, config.objects)
        require_drivers([policy], inputs.robot, "G0")
        frames = max(each.typical_frames for each in config.task)
        largest = episodes_per_part(config.views * config.image_size**2, frames)
    digests = inputs.digests | environment.digests | {policy.name: policy.identity}
    manifest = manifest_of("episodes", "collect", config, digests)
    manifest = manifest.model_copy(update={"packages": environment.packages})

    rules = Rules(sys0=config.sys0, geometry="G1" if policy.needs_calibration else "G0")
    # A case has one id in both looks, since a handicap's noise follows from it.
    identity = {name: each for name, each in manifest.identity.items() if name != "look"}
    job = RolloutJob(
        store=config.out,
        cases=replace(cases, salt=stable_id(identity, manifest.inputs)),
        policies=(policy,),
        environment=environment,
        serving=Serving.of(config, config.engine, rules),
        worlds=config.worlds,
        backend=config.renderer,
    )
    with open_output(config.out, manifest) as output:
        ledger = PolicyLedger(output, config.same_policy)
        ledger.require_same([policy], job.serving, config.address)
        output.add_files(inputs.files)
        fill(
            output,
            config,
            "collect",
            config.episodes,
            largest,
            ledger.guard(job.run),
            job.reads,
            job.few,
        )
        store = output.finish()

    outcomes = under(store.counts, "outcome")
    is_scored = Outcome.UNJUDGED not in outcomes or Outcome.SUCCESS in outcomes
    return CollectResult(
        episodes=len(store.entries),
        frames=sum(entry.frames for entry in store.entries),
        success_rate=outcomes.get("success", 0) / len(store.entries) if is_scored else None,
        seconds=round(time.perf_counter() - began, 2),
        outcomes=outcomes,
        digest=store.digest,
        warnings=inputs.warnings,
    )


def _large_enough(config: CollectConfig, asked: Pictures) -> CollectConfig:
    """A policy is never sent pictures that have been enlarged."""
    size = min(16 * math.ceil(asked.size / 16), 512) if asked.size > config.image_size else 0
    if size > config.image_size:
        warn(f"The policy takes {asked.size} px, so the episodes are drawn and stored at {size}.")
    return config.model_copy(
        update={"views": asked.views, "image_size": max(size, config.image_size)}
    )


def _environment(config: CollectConfig) -> Environment:
    if config.env.startswith(("world:", "real:")):
        raise RollyardError(f"Use `rollyard evaluate` for {config.env}. Its run is a store too.")
    return environment_of(config.env, image_size=config.image_size, renderer=config.renderer)
