"""`rollyard demo`: every other pipeline once, on one Ray."""

import time
from typing import Any

from pydantic import (
    BaseModel,
    Field,
    NonNegativeInt,
    PositiveInt,
)

from rollyard.actors.session import ray_session
from rollyard.pipelines import presets
from rollyard.pipelines.data.build import BuildConfig, build
from rollyard.pipelines.data.collect import CollectConfig, collect
from rollyard.pipelines.data.perturb import PerturbConfig, perturb
from rollyard.pipelines.evaluation.evaluate import EvaluateConfig, evaluate
from rollyard.pipelines.report.page import ReportConfig, report
from rollyard.pipelines.settings import RayConfig, Rendering, WithPreset
from rollyard.pipelines.training.train import TrainConfig, TrainingBudget, TrainResult, train
from rollyard.platform.evaluation.score import Score
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.user_files import load_config


class DemoConfig(RayConfig, Rendering, WithPreset):
    """Run the whole loop at a small size, and write a report."""

    PRESETS = presets.DEMO

    preset: presets.Size = "cpu"
    """The defaults for the other settings."""
    out: Location = Field("out/demo", validate_default=True)
    """The folder for every step's output."""
    seed: int = 0
    objects: Location | None = None
    """A folder of meshes or MJCF, URDF or SDF models, in place of the built-in ones."""
    episodes: PositiveInt = 100
    failures: PositiveInt = 30
    questions: NonNegativeInt = 400
    """Built-in G questions."""
    trials: PositiveInt = 20
    """For each policy in simulation."""
    world_trials: PositiveInt = 8
    sys1: TrainingBudget
    world: TrainingBudget


class DemoResult(BaseModel):
    report: Location
    seconds: float
    teacher_success_rate: float
    failures: int
    records: dict[str, int]
    training: dict[str, TrainResult]
    sim: list[Score]
    world_model: list[Score]
    notices: list[str]
    """Why any of those rollouts have no rate."""


def demo(config: DemoConfig) -> DemoResult:
    began = time.perf_counter()
    episodes, failures, shards, sys1, world, sim_run, world_run = (
        config.out / name
        for name in ("episodes", "failures", "shards", "sys1", "world", "run-sim", "run-world")
    )
    device = presets.TRAIN[config.preset].get("device", "cpu")

    def settings[C: RayConfig](kind: type[C], **values: Any) -> C:
        """The demo's own settings go to each step that has them."""
        shared = config.model_dump(include={"seed", "workers", "renderer", "objects"})
        shared = {key: value for key, value in shared.items() if key in kind.model_fields}
        return load_config(kind, overrides=shared | values)

    with ray_session(config.address):
        collected = collect(settings(CollectConfig, out=episodes, episodes=config.episodes))
        perturbed = perturb(
            settings(PerturbConfig, store=episodes, out=failures, count=config.failures)
        )
        general = {"train": config.questions}
        built = build(
            settings(BuildConfig, stores=[episodes, failures], out=shards, general=general)
        )

        training = {}
        for out, budget in ((sys1, config.sys1), (world, config.world)):
            own = budget.model_dump(exclude_none=True) | {"model": out.name, "workers": None}
            own["preset"] = config.preset
            training[out.name] = train(settings(TrainConfig, shards=shards, out=out, **own))

        student = f"sys1:{sys1}"
        in_sim, in_world = (
            evaluate(settings(EvaluateConfig, device=device, **own))
            for own in (
                {"policy": ["teacher", student], "out": sim_run, "trials": config.trials},
                {
                    "policy": student,
                    "env": f"world:{world}",
                    "out": world_run,
                    "trials": config.world_trials,
                },
            )
        )

    paths = (sim_run, world_run, sys1, world, failures, episodes, shards)
    file = config.out / "report.html"
    page = report(ReportConfig(paths=paths, out=file, examples=4, videos=40))
    return DemoResult(
        report=page.report,
        seconds=round(time.perf_counter() - began, 1),
        teacher_success_rate=collected.success_rate,
        failures=perturbed.failures,
        records=built.records,
        training=training,
        sim=in_sim.results,
        world_model=in_world.results,
        notices=in_sim.notices + in_world.notices,
    )
