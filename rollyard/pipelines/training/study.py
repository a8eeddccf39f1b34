"""`rollyard study`: Sys1's variants, trained on the same episodes and run on the same cases."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    Field,
    NonNegativeInt,
    PositiveInt,
)

from rollyard.actors.resources import available
from rollyard.actors.session import ray_session
from rollyard.models.sys1.probes import ProbeScore
from rollyard.pipelines import presets
from rollyard.pipelines.data.build import BuildConfig, build
from rollyard.pipelines.data.collect import CollectConfig, collect
from rollyard.pipelines.evaluation.evaluate import EvaluateConfig, evaluate
from rollyard.pipelines.report.html import write_page
from rollyard.pipelines.report.study import study_section
from rollyard.pipelines.settings import RayConfig, Rendering, WithPreset
from rollyard.pipelines.training.probe import ProbeConfig, probe
from rollyard.pipelines.training.train import TrainConfig, TrainingBudget, train_quietly
from rollyard.platform.core.config import Config, OneOrMany
from rollyard.platform.core.progress import progress_bar
from rollyard.platform.evaluation.rollout_row import read_rows
from rollyard.platform.evaluation.study import Contrast, VariantScore, contrast, variant_scores
from rollyard.platform.rollout.suite import OVERALL, load_suite
from rollyard.platform.storage.files import write_atomically
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.user_files import load_config


class StudyConfig(RayConfig, Rendering, WithPreset):
    """Train Sys1's experimental variants on equal data and steps, and compare them on `study`."""

    PRESETS = presets.STUDY

    out: Location
    """The folder for every step's output. The same command goes on from what it holds."""
    preset: presets.Size = "cpu"
    """The defaults for the other settings."""
    seed: int = 0
    arms: Annotated[tuple[presets.StudyVariant, ...], OneOrMany] = Field(
        presets.STUDY_VARIANTS, min_length=1
    )
    """G1 is T+B+G with calibration."""
    seeds: int = Field(3, gt=0, le=1000)
    """Training seeds of T, T+G and T+B+G."""
    backbone: Literal["compact", "siglip", "smolvlm"] = "compact"
    """The compact one is trained from scratch. The others are presets of `train sys1`."""
    episodes: PositiveInt = 1000
    questions: NonNegativeInt = 2000
    """Built-in G questions to train on."""
    image_size: int = Field(96, ge=32, le=512, multiple_of=16)
    trials: PositiveInt | None = None
    """For each checkpoint. By default, the whole suite."""
    probes: PositiveInt = 500
    """Held-out B questions, and G questions."""
    side_by_side: PositiveInt = 1
    """Trainings on each GPU at once."""
    training: TrainingBudget


_REPEATED = ("T", "T+G", "T+B+G")  # the variants that are trained with every seed
_CONTRASTS = (
    ("T+B+G", "T", OVERALL),
    ("T+B+G", "T", "unseen_instructions"),
    ("T+G", "T", OVERALL),
    ("O", "T+B+G", OVERALL),
    ("G1", "T+B+G", OVERALL),
    ("G1", "T+B+G", "unseen_cameras"),
)


class StudyResult(BaseModel):
    report: Location
    results: list[VariantScore]
    contrasts: list[Contrast]
    probes: list[ProbeScore]


def study(config: StudyConfig) -> StudyResult:
    folders: dict[str, list[Location]] = {
        variant: [
            config.out / f"{variant}-{seed}"
            for seed in range(config.seeds if variant in _REPEATED else 1)
        ]
        for variant in dict.fromkeys(config.arms)
    }
    device, run = presets.TRAIN[config.preset].get("device", "cpu"), config.out / "run"
    with ray_session(config.address):
        shards = _make_data(config)
        _train_variants(config, shards, folders)
        # A G0 model has no input that calibration could enter, so one run serves both conditions.
        policies = [f"sys1:{folder}" for seeds in folders.values() for folder in seeds]
        terms = {"suite": "study", "geometry": "G1", "trials": config.trials, "device": device}
        evaluate(_settings(config, EvaluateConfig, policy=policies, out=run, **terms))

    rows = read_rows(run)
    variants = {
        variant: [[row for row in rows if row.policy == f"sys1:{folder}"] for folder in seeds]
        for variant, seeds in folders.items()
    }
    probes = []
    if asked := [str(seeds[0]) for variant, seeds in folders.items() if variant != "O"]:
        terms = {"checkpoint": asked, "questions": config.probes, "device": device}
        probes = probe(_settings(config, ProbeConfig, shards=shards, **terms)).results

    result = StudyResult(
        report=config.out / "report.html",
        results=variant_scores(variants, load_suite("study")),
        contrasts=[found for each in _CONTRASTS if (found := contrast(variants, *each))],
        probes=[p.model_copy(update={"checkpoint": Path(p.checkpoint).name}) for p in probes],
    )
    write_atomically(config.out / "study.json", result.model_dump_json(indent=1).encode())
    write_page(
        result.report, [study_section(config, result.results, result.contrasts, result.probes)]
    )
    return result


def _make_data(config: StudyConfig) -> Location:
    """Episodes to train on, and a few of the test split for the probes."""
    counts = {"train": config.episodes, "test": max(config.probes // 10, 2)}
    stores = [config.out / f"episodes-{split}" for split in counts]
    for out, (split, count) in zip(stores, counts.items(), strict=True):
        scenes = {"split": split, "image_size": config.image_size, "preset": "sys1"}
        collect(_settings(config, CollectConfig, out=out, episodes=count, **scenes))

    shards, general = config.out / "shards", {"train": config.questions, "test": config.probes}
    own = {"stores": stores, "out": shards, "general": general, "clips": False}
    build(_settings(config, BuildConfig, **own))
    return shards


def _train_variants(
    config: StudyConfig, shards: Location, folders: dict[str, list[Location]]
) -> None:
    base = config.preset if config.backbone == "compact" else f"{config.preset},{config.backbone}"
    jobs = [
        _settings(
            config,
            TrainConfig,
            model="sys1",
            shards=shards,
            out=folder,
            preset=f"{base},{variant}",
            seed=config.seed + seed,
            workers=1,
            gpu_share=int(1000 / config.side_by_side) / 1000,
            **config.training.model_dump(exclude_none=True),
        )
        for variant, seeds in folders.items()
        for seed, folder in enumerate(seeds)
    ]
    with (
        progress_bar("train the variants", len(jobs) * config.training.steps) as advance,
        ThreadPoolExecutor(config.side_by_side * max(available("GPU"), 1)) as pool,
    ):
        list(pool.map(lambda job: train_quietly(job, advance), jobs))


def _settings[C: Config](config: StudyConfig, kind: type[C], **values: Any) -> C:
    shared = config.model_dump(include={"seed", "workers", "renderer"} & kind.model_fields.keys())
    return load_config(kind, overrides=shared | values)
