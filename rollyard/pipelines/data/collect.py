"""`rollyard collect`"""

import time
from dataclasses import replace
from typing import Literal

from pydantic import (
    BaseModel,
)

from rollyard.actors.policy_server import Serving
from rollyard.actors.policy_spec import PolicySpec
from rollyard.actors.rollout_worker import RolloutJob
from rollyard.actors.world_spec import WorldSpec
from rollyard.pipelines import presets
from rollyard.pipelines.data.scene_inputs import prepare_scenes
from rollyard.pipelines.parts_job import fill, manifest_of
from rollyard.pipelines.settings import (
    Rollouts,
    WithPreset,
)
from rollyard.platform.core.config import Count
from rollyard.platform.core.seeding import stable_id
from rollyard.platform.rollout.case_list import CaseList
from rollyard.platform.rollout.rules import Rules
from rollyard.platform.storage.episodes import episodes_per_part
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.output import open_output
from rollyard.platform.storage.store import under
from rollyard.platform.tasks.pick.settings import SceneConfig


class CollectConfig(Rollouts, WithPreset, SceneConfig):
    """Collect episodes in simulation."""

    PRESETS = presets.COLLECT

    preset: Literal["plain", "sys1"] = "plain"
    """With sys1, the defaults are those of the reference model's data."""
    out: Location
    """The store to write, finish or grow."""
    episodes: Count = 100
    """How many the store holds in the end."""
    policy: str = "teacher"
    """Who drives: teacher, or a student, named as for evaluate, whose states build relabels."""


class CollectResult(BaseModel):
    episodes: int
    frames: int
    success_rate: float
    seconds: float
    outcomes: dict[str, int]
    digest: str
    warnings: list[str]


def collect(config: CollectConfig) -> CollectResult:
    began = time.perf_counter()
    scenes = SceneConfig(**{name: getattr(config, name) for name in SceneConfig.model_fields})
    policy, cases = PolicySpec.parse(config.policy), CaseList((scenes,), "collect")
    inputs = prepare_scenes(cases, config.objects)
    digests = inputs.digests | {policy.name: policy.identity}
    manifest = manifest_of("episodes", "collect", config, digests)

    rules = Rules(sys0=config.sys0, geometry="G1" if policy.needs_calibration else "G0")
    job = RolloutJob(
        store=config.out,
        cases=replace(cases, salt=stable_id(manifest.identity, manifest.inputs)),
        policies=(policy,),
        world=WorldSpec(),
        serving=Serving.of(config, config.engine, rules),
        worlds=config.worlds,
        backend=config.renderer,
    )
    with open_output(config.out, manifest) as output:
        output.add_files(inputs.files)
        largest = episodes_per_part(config.views, config.image_size)
        fill(output, config, "collect", config.episodes, largest, job.run, job.reads)
        store = output.finish()

    outcomes = under(store.counts, "outcome")
    return CollectResult(
        episodes=len(store.entries),
        frames=sum(entry.frames for entry in store.entries),
        success_rate=outcomes.get("success", 0) / len(store.entries),
        seconds=round(time.perf_counter() - began, 2),
        outcomes=outcomes,
        digest=store.digest,
        warnings=inputs.warnings,
    )
