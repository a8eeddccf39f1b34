"""`rollyard demo`: every other pipeline once, on one Ray."""

import shlex
import time
from collections.abc import Mapping
from typing import Any

from pydantic import (
    BaseModel,
    Field,
    NonNegativeInt,
    PositiveInt,
)

from rollyard.actors.session import ray_session
from rollyard.models.card import checkpoint_folder, read_card
from rollyard.pipelines import presets
from rollyard.pipelines.data.build import BuildConfig, build
from rollyard.pipelines.data.collect import CollectConfig, CollectResult, collect
from rollyard.pipelines.data.perturb import PerturbConfig, PerturbResult, perturb
from rollyard.pipelines.evaluation.evaluate import EvaluateConfig, evaluate
from rollyard.pipelines.report.blocks import Section
from rollyard.pipelines.report.page import ReportConfig, write_report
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
    episodes: PositiveInt
    failures: PositiveInt
    questions: NonNegativeInt
    """Built-in G questions."""
    trials: PositiveInt
    """For each policy in simulation."""
    world_trials: PositiveInt
    sys1: TrainingBudget
    world: TrainingBudget | None = None
    """With this, a world model is trained too."""


class DemoResult(BaseModel):
    report: Location
    seconds: float
    teacher_success_rate: float
    failures: int
    records: dict[str, int]
    training: dict[str, TrainResult]
    """Of the weights that the demo trained. The scores below are of those that ship."""
    sim: list[Score]
    world_model: list[Score]
    notices: list[str]
    """Why any of those rollouts have no rate."""
    answer: list[str]
    next: str


_TASKS = ("pick", "place", "stack", "drawer")
_POLICIES = ("sys1:reference", "sys1:reference+noise=0.02")
_FAMILIES = dict.fromkeys(("offset", "drop", "wrong_destination", "early_close"), 1)
_IMAGE_SIZE = 96  # that of world:reference


def demo(config: DemoConfig) -> DemoResult:
    began = time.perf_counter()
    episodes, failures, shards, sim_run, world_run = (
        config.out / name for name in ("episodes", "failures", "shards", "run-sim", "run-world")
    )
    device = presets.TRAIN[config.preset].get("device", "cpu")

    def settings[C: RayConfig](kind: type[C], **values: Any) -> C:
        """The demo's own settings go to each step that has them."""
        shared = config.model_dump(include={"seed", "workers", "renderer", "objects"})
        shared = {key: value for key, value in shared.items() if key in kind.model_fields}
        return load_config(kind, overrides=shared | values)

    with ray_session(config.address):
        own: dict[str, Any] = {"task": _TASKS, "episodes": config.episodes}
        collected = collect(settings(CollectConfig, out=episodes, **own))
        own = {"count": config.failures, "corrections": True, "mix": _FAMILIES}
        perturbed = perturb(settings(PerturbConfig, store=episodes, out=failures, **own))
        own = {"general": {"train": config.questions}, "clips": bool(config.world)}
        built = build(settings(BuildConfig, stores=[episodes, failures], out=shards, **own))

        training = {}
        for model, budget in (("sys1", config.sys1), ("world", config.world)):
            if budget:
                own = budget.model_dump(exclude_none=True) | {"model": model, "workers": None}
                own |= {"preset": config.preset, "shards": shards, "out": config.out / model}
                training[model] = train(settings(TrainConfig, **own))

        in_sim, in_world = (
            evaluate(settings(EvaluateConfig, policy=_POLICIES, device=device, **own))
            for own in (
                {"out": sim_run, "trials": config.trials, "image_size": _IMAGE_SIZE},
                {"out": world_run, "trials": config.world_trials, "env": "world:reference"},
            )
        )

    trained = [config.out / name for name in training]
    paths = (sim_run, world_run, failures, episodes, *trained, shards)
    page = write_report(
        ReportConfig(paths=paths, out=config.out / "report.html", examples=4, videos=48),
        [_account(config, collected, perturbed, training)],
    )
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
        answer=page.answer,
        next=shlex.join(["rollyard", "view", *map(str, (failures, sim_run, world_run))]),
    )


def _account(
    config: DemoConfig,
    collected: CollectResult,
    perturbed: PerturbResult,
    training: Mapping[str, TrainResult],
) -> Section:
    names = {"sys1": "policy (Sys1)", "world": "world model"}
    trained = " and ".join(
        f"a small {names[name]} for {each.steps} steps, in which its loss went from "
        f"{each.first_loss:.2f} to {each.loss:.2f}"
        for name, each in training.items()
    )
    steps = read_card(checkpoint_folder("reference", "sys1")).steps
    return Section(
        "What the demo did",
        "",
        paragraphs=[
            f"A scripted teacher made {collected.episodes} episodes of {len(_TASKS)} tasks: "
            f"{', '.join(_TASKS)}. Replaying them with one thing changed "
            f"gave {perturbed.failures} failures. Every failure says when and why it went wrong, "
            f"and {perturbed.corrections} come with the teacher's recovery.",
            f"On those data the demo trained {trained}. Those are the only weights that it made. "
            "They show that training works here, but are far too young to drive a robot, and are "
            "not scored.",
            "The scores below are of weights that came with Rollyard. sys1:reference is a policy "
            f"that learned to pick from camera images in {steps:,} steps on a GPU. It ran as it "
            "is, and with 2 cm of noise in its plans. Both ran in the simulator, and in "
            "world:reference, a learned model that imagines the video in the simulator's place.",
        ],
    )
