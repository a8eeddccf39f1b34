"""`rollyard train`"""

import json
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from statistics import fmean

from pydantic import BaseModel

from rollyard.actors.session import available, ray_session
from rollyard.actors.train_workers import TrainJob, run_training
from rollyard.models.card import CARD, LOSSES, WEIGHTS, Card, checkpoint_folder
from rollyard.models.config import TrainerConfig
from rollyard.pipelines.configs import TrainConfig
from rollyard.pipelines.first_card import first_card
from rollyard.pipelines.parts_job import manifest_of
from rollyard.platform.errors import RollyardError
from rollyard.platform.progress import progress_bar
from rollyard.platform.records.shard_set import ShardSet
from rollyard.platform.store.output import open_output
from rollyard.platform.store.store import Store

_CPU_WORKERS = 2

type _Bar = AbstractContextManager[Callable[[int], None]]


class TrainResult(BaseModel):
    steps: int
    loss: float | None
    """The mean over the last tenth of the steps. Arm N is not trained, and has none."""
    first_loss: float | None
    """The mean over the first tenth."""
    checkpoint: Path


def train(config: TrainConfig) -> TrainResult:
    return _train(config, progress_bar(f"train {config.model}", config.steps))


def train_quietly(config: TrainConfig, advance: Callable[[int], None]) -> TrainResult:
    """Reports its steps to a bar that the caller owns."""
    return _train(config, nullcontext(advance))


def _train(config: TrainConfig, bar: _Bar) -> TrainResult:
    sets = [ShardSet(path) for path in config.shards]
    init = checkpoint_folder(config.init, config.model) if config.init else None
    card = first_card(config, [each.info for each in sets], init)
    inputs = {"shards": " ".join(each.store.digest for each in sets)}
    inputs |= {"init": Store(init).digest} if init else {}

    manifest = manifest_of("checkpoint", "train", config, inputs, models=card.models.model_dump())
    with open_output(config.out, manifest) as output:
        if not output.manifest.finished:
            output.add_files(_trained_files(config, card, init, bar))
        total = json.loads(output.finish().file(LOSSES).read_bytes()).get("total", [])

    tenth = max(len(total) // 10, 1)
    return TrainResult(
        steps=len(total),
        loss=fmean(total[-tenth:]) if total else None,
        first_loss=fmean(total[:tenth]) if total else None,
        checkpoint=config.out,
    )


def _trained_files(
    config: TrainConfig, card: Card, init: Path | None, bar: _Bar
) -> dict[str, bytes]:
    if card.kind == "sys1" and card.models.sys1.interface == "native":
        return {CARD: card.model_dump_json(indent=1).encode(), LOSSES: b"{}"}

    trainer = TrainerConfig(**{name: getattr(config, name) for name in TrainerConfig.model_fields})
    gpu = config.gpu_share if config.device == "cuda" else 0
    with ray_session(config.address), bar as advance:
        workers = config.workers or (max(available("GPU"), 1) if gpu else _CPU_WORKERS)
        if workers > config.batch:
            raise RollyardError(f"{workers} workers need a --batch of at least {workers}.")
        trained = run_training(TrainJob(card, config.shards, trainer, init), workers, gpu, advance)

    return {
        WEIGHTS: trained.weights,
        CARD: trained.card.model_dump_json(indent=1).encode(),
        LOSSES: json.dumps(trained.losses, separators=(",", ":")).encode(),
    }
