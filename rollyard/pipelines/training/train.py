"""`rollyard train`"""

import json
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Annotated

from pydantic import (
    BaseModel,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from rollyard.actors.resources import capacity
from rollyard.actors.session import ray_session
from rollyard.actors.shared_paths import require_shared
from rollyard.actors.train_workers import run_training
from rollyard.models.card import CARD, LOSSES, VALIDATION, WEIGHTS, Card, Shipped, checkpoint_folder
from rollyard.models.config import ModelConfigs, ModelKind, TrainerConfig
from rollyard.models.exposure import exposure_file
from rollyard.models.training.history import TOTAL
from rollyard.models.training.train_job import Footprint, Trained, TrainJob
from rollyard.pipelines import presets
from rollyard.pipelines.parts_job import manifest_of
from rollyard.pipelines.settings import RayConfig, WithPreset
from rollyard.pipelines.training.checkpoints import Checkpoints
from rollyard.pipelines.training.first_card import first_card
from rollyard.platform.core.config import Config, OneOrMany
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.progress import progress_bar
from rollyard.platform.policies.config import Device
from rollyard.platform.records.exposure import EXPOSURE
from rollyard.platform.records.shard import ShardSet
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.output import open_output
from rollyard.platform.storage.pace import paced
from rollyard.platform.storage.store import Store


class TrainingBudget(Config):
    steps: PositiveInt
    batch: PositiveInt | None = None
    loaders: NonNegativeInt | None = None


class TrainConfig(RayConfig, WithPreset, TrainerConfig):
    """Train a model with DeepSpeed workers under Ray Train."""

    PRESETS = presets.TRAIN

    model: ModelKind
    shards: Annotated[tuple[Location, ...], OneOrMany] = Field(min_length=1)
    """Outputs of build. For world and judge, their cameras may differ."""
    out: Location
    """The checkpoint to write."""
    preset: str = "cpu"
    """Defaults for the other settings, joined by commas; later ones win. A size: debug, cpu or gpu.
    For sys1, a backbone: siglip, smolvlm, qwen3.5-4b or qwen3.5-9b; the second stage: lora; an arm:
    T, T+G, T+B+G, O or N; a geometry: G0, G1 or G2. For world, a backbone: wan or minimax-h3, with
    lora or without, or after gpu, guided; a stage: bidirectional, causal, adapt or distil."""
    init: Annotated[Shipped | Location | None, Field(union_mode="left_to_right")] = None
    """A checkpoint to continue from, reference or reference-open. Its sizes and scales are kept.
    A judge may also continue the one that a world model carries."""
    device: Device = "cpu"
    gpu_share: float = Field(1.0, gt=0, le=1)
    """Below 1, one worker trains on that part of a GPU, so that several trainings can run side by
    side. With more --workers, each takes a whole GPU."""
    keep_checkpoints: PositiveInt = 2
    """The latest so many stay until the training ends."""
    dry_run: bool = False
    """Only estimate the memory of each GPU, here and on 16 A100s. What would not fit is refused."""
    gpu_memory_gb: PositiveFloat = 80
    """What a dry run takes one GPU to have."""
    models: ModelConfigs = ModelConfigs()


_CPU_WORKERS = 2
_LARGEST_BATCH = 100_000

type _Bar = AbstractContextManager[Callable[[int], None]]


class TrainResult(BaseModel):
    steps: int
    loss: float | None = None
    """The mean over the last tenth of the steps. Arm N is not trained, and has none."""
    first_loss: float | None = None
    """The mean over the first tenth."""
    validation_loss: float | None = None
    """After the last step, if the shards have a dev split."""
    checkpoint: Location | None = None
    memory: Footprint | None = None
    """Of a dry run."""


def train(config: TrainConfig) -> TrainResult:
    return _train(config, progress_bar(f"train {config.model}", config.steps))


def train_quietly(config: TrainConfig, advance: Callable[[int], None]) -> TrainResult:
    """Reports its steps to a bar that the caller owns."""
    return _train(config, nullcontext(advance))


def job_of(config: TrainConfig) -> TrainJob:
    infos = [ShardSet(path).info for path in config.shards]
    shipped: ModelKind = "world" if config.model == "judge" else config.model
    init = checkpoint_folder(config.init, shipped) if config.init else None
    trainer = TrainerConfig(**{name: getattr(config, name) for name in TrainerConfig.model_fields})
    return TrainJob(first_card(config, infos, init), config.shards, trainer, init, config.out)


def _train(config: TrainConfig, bar: _Bar) -> TrainResult:
    if config.batch > _LARGEST_BATCH and not config.dry_run:
        raise RollyardError(f"That batch would fill the memory. Lower --batch to {_LARGEST_BATCH}.")
    job = job_of(config)
    if config.dry_run:
        return TrainResult(steps=0, memory=_footprint(job, config))

    inputs = {"shards": " ".join(Store(path).digest for path in config.shards)}
    inputs |= {"init": Store(job.init).digest} if job.init else {}
    models = job.card.models.model_dump()
    manifest = manifest_of("checkpoint", "train", config, inputs, models=models)
    with open_output(config.out, manifest) as output:
        checkpoints = Checkpoints(output, config.keep_checkpoints)
        if CARD not in output.manifest.files:
            output.add_files(_trained_files(job, config, checkpoints, bar))
        checkpoints.drop_all()
        store = output.finish()

    total = json.loads(store.read(LOSSES)).get(TOTAL, [])
    checks = json.loads(store.read(VALIDATION)) if VALIDATION in store.manifest.files else {}
    tenth = max(len(total) // 10, 1)
    return TrainResult(
        steps=len(total),
        loss=fmean(total[-tenth:]) if total else None,
        first_loss=fmean(total[:tenth]) if total else None,
        validation_loss=checks.get(str(len(total)), {}).get(TOTAL),
        checkpoint=config.out,
    )


def _trained_files(
    job: TrainJob, config: TrainConfig, checkpoints: Checkpoints, bar: _Bar
) -> dict[str, bytes]:
    if job.card.kind == "sys1" and job.card.models.sys1.interface == "native":
        return {CARD: job.card.model_dump_json(indent=1).encode(), LOSSES: b"{}"}

    with (
        ray_session(config.address),
        bar as shown,
        paced(config.out, "train", config.steps, 0, shown, checkpoints.steps) as advance,
    ):
        require_shared(config.out, [*config.shards, job.init, _backbone_folder(job.card)])
        trained = run_training(
            lambda: replace(job, resume=checkpoints.latest()),
            lambda: _workers(config),
            config.gpu_share if config.device == "cuda" else 0,
            advance,
            checkpoints.add,
        )
    checkpoints.log(trained.history)
    return _files_of(trained) | {EXPOSURE: exposure_file(job.card.kind, config.shards, job.init)}


def _files_of(trained: Trained) -> dict[str, bytes]:
    history = trained.history
    card = history.card.model_copy(update={"steps": history.card.steps + history.steps})
    losses = {name: each for name, each in history.losses.items() if any(each) or name == TOTAL}
    files = {
        WEIGHTS: trained.weights,
        CARD: card.model_dump_json(indent=1).encode(),
        LOSSES: json.dumps(losses, separators=(",", ":")).encode(),
    }
    return files | (
        {VALIDATION: json.dumps(history.validation).encode()} if history.validation else {}
    )


def _workers(config: TrainConfig) -> int:
    on_gpu = config.device == "cuda"
    workers = config.workers or (1 if on_gpu else _CPU_WORKERS)
    if on_gpu and not config.workers and config.gpu_share == 1:
        workers = max(capacity("GPU"), 1)
    if (shares := workers * config.accumulation) > config.batch:
        raise RollyardError(
            f"{workers} workers with --accumulation {config.accumulation} need a --batch of at "
            f"least {shares}."
        )
    return workers


def _footprint(job: TrainJob, config: TrainConfig) -> Footprint:
    from rollyard.models.training.footprint import estimate_footprint

    if config.device == "cuda" and not (config.workers or config.address):
        config = config.model_copy(update={"workers": 1})
    with ray_session(config.address) if config.address and not config.workers else nullcontext():
        found = estimate_footprint(job, _workers(config))

    share = config.gpu_share if found.workers == 1 else 1
    if found.total_gb > (room := config.gpu_memory_gb * share):
        parts = ", ".join(
            f"{k[:-3]} {v:g}" for k, v in found if k[-3:] == "_gb" and k != "total_gb"
        )
        remedy = (
            "Raise --accumulation, or add --activation-checkpointing."
            if found.total_gb - found.activations_gb < room
            else "Raise --workers with --zero-stage 3, add the preset lora, or shrink the model."
        )
        raise RollyardError(
            f"Each of {found.workers} workers would need about {found.total_gb:g} GB ({parts}), "
            f"and has {room:g}. {remedy} {found.on_16_a100s}"
        )
    return found


def _backbone_folder(card: Card) -> Path | None:
    sys1, world = card.models.sys1, card.models.world
    name = {"sys1": sys1.backbone, "world": world.weights}.get(card.kind)
    return Path(name) if name and Path(name).is_absolute() else None
