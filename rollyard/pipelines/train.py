"""`rollyard train`"""

import json
from pathlib import Path
from statistics import fmean

from pydantic import BaseModel

from rollyard.actors.session import available, ray_session
from rollyard.actors.train_workers import TrainJob, run_training
from rollyard.models.card import CARD, LOSSES, WEIGHTS, Card, read_card
from rollyard.models.config import TrainerConfig
from rollyard.pipelines.configs import TrainConfig
from rollyard.pipelines.parts_job import manifest_of
from rollyard.platform.errors import RollyardError
from rollyard.platform.progress import progress_bar
from rollyard.platform.records.shard_set import ShardSet
from rollyard.platform.store.output import open_output
from rollyard.platform.store.store import Store

_CPU_WORKERS = 2


class TrainResult(BaseModel):
    steps: int
    loss: float
    """The mean over the last tenth of the steps."""
    first_loss: float
    """The mean over the first tenth."""
    checkpoint: Path


def train(config: TrainConfig) -> TrainResult:
    shards = ShardSet(config.shards)
    card = _card(config, shards)
    inputs = {"shards": shards.store.digest}
    if config.init:
        inputs["init"] = Store(config.init).digest

    manifest = manifest_of("checkpoint", "train", config, inputs, models=card.models.model_dump())
    with open_output(config.out, manifest) as output:
        if not output.manifest.finished:
            trainer = TrainerConfig(**{k: getattr(config, k) for k in TrainerConfig.model_fields})
            job, on_gpu = (
                TrainJob(card, config.shards, trainer, config.init),
                config.device == "cuda",
            )
            with (
                ray_session(config.address),
                progress_bar(f"train {config.model}", config.steps) as advance,
            ):
                workers = config.workers or (max(available("GPU"), 1) if on_gpu else _CPU_WORKERS)
                if workers > config.batch:
                    raise RollyardError(f"{workers} workers need a --batch of at least {workers}.")
                trained = run_training(job, workers, on_gpu, advance)

            output.add_files(
                {
                    WEIGHTS: trained.weights,
                    CARD: trained.card.model_dump_json(indent=1).encode(),
                    LOSSES: json.dumps(trained.losses).encode(),
                }
            )
        total = json.loads(output.finish().file(LOSSES).read_bytes())["total"]

    tenth = max(len(total) // 10, 1)
    return TrainResult(
        steps=len(total),
        loss=fmean(total[-tenth:]),
        first_loss=fmean(total[:tenth]),
        checkpoint=config.out,
    )


def _card(config: TrainConfig, shards: ShardSet) -> Card:
    data = shards.info
    card = Card(kind=config.model, models=config.models, data=data)
    if config.init:
        card = read_card(config.init, config.model)
        if (card.data.views, card.data.image_size) != (data.views, data.image_size):
            raise RollyardError(
                f"{config.init} takes {len(card.data.views)} views of {card.data.image_size} px, "
                f"and the shards {len(data.views)} of {data.image_size} px. Collect to match it."
            )
        # Once real data has been in a model, it stays there.
        tag = "S-mix" if "S-mix" in (card.data.data_tag, data.data_tag) else "S-sim"
        card = card.model_copy(update={"data": data.model_copy(update={"data_tag": tag})})

    world = card.models.world
    if card.kind == "world" and (
        world.context > data.clip_context or world.interval > data.clip_future
    ):
        raise RollyardError(
            f"The shards' clips are too short for this world model. Build them with "
            f"--clip-context {world.context} --clip-future {world.interval}, or more."
        )
    return card
