"""The one trainer: DeepSpeed steps for any of the models, on one worker of a process group."""

import math
from collections.abc import Callable
from pathlib import Path

import deepspeed
import safetensors.torch
import torch
from torch import distributed, nn

from rollyard.models.batches import Batches
from rollyard.models.card import Card, Trained
from rollyard.models.checkpoint import load_network
from rollyard.models.config import ModelKind, TrainerConfig
from rollyard.models.judge.examples import JudgeExamples
from rollyard.models.judge.network import JudgeNetwork
from rollyard.models.learner import Examples, Term, to_device
from rollyard.models.sys1.examples import Sys1Examples
from rollyard.models.sys1.network import Sys1Network
from rollyard.models.world.examples import WorldExamples
from rollyard.models.world.network import WorldNetwork
from rollyard.platform.errors import RollyardError
from rollyard.platform.records.shard_set import ShardSet

MODELS: dict[ModelKind, tuple[Callable[[Card], nn.Module], type[Examples]]] = {
    "sys1": (Sys1Network, Sys1Examples),
    "world": (WorldNetwork, WorldExamples),
    "judge": (JudgeNetwork, JudgeExamples),
}

_FINAL_RATE = 0.03  # of the peak learning rate


def fit(
    card: Card,
    shards: Path,
    config: TrainerConfig,
    init: Path | None,
    on_step: Callable[[int], None],
) -> Trained:
    rank, workers = distributed.get_rank(), distributed.get_world_size()
    build, examples = MODELS[card.kind]
    batches = Batches(ShardSet(shards), examples, card, config)

    # Text lengths vary from batch to batch, and cuDNN's attention plans afresh for each shape.
    torch.backends.cuda.enable_cudnn_sdp(False)
    torch.manual_seed(config.seed)
    if init:
        network = load_network(init, build, card.kind)[1].train()
    else:
        card = card.model_copy(update={"scales": batches.examples(0).fit_scales()})
        network = build(card)
    engine = _engine(network, config, workers)
    torch.manual_seed(config.seed + 1 + rank)

    losses: dict[str, list[float]] = {}
    for step in range(config.steps):
        batch = to_device(batches.batch(card, step, rank, workers), next(network.parameters()))
        loss, values = _combine(engine(batch), workers)
        if not math.isfinite(values["total"]):
            raise RollyardError(f"The loss is {values} at step {step}. Lower --learning-rate.")
        engine.backward(loss)
        engine.step()

        for name, value in values.items():
            losses.setdefault(name, []).append(value)
        on_step(step + 1)

    weights = {name: each.float().cpu().clone() for name, each in network.state_dict().items()}
    card = card.model_copy(update={"steps": card.steps + config.steps})
    return Trained(card, safetensors.torch.save(weights), losses)


def _engine(network: nn.Module, config: TrainerConfig, workers: int) -> deepspeed.DeepSpeedEngine:
    def rate(step: int) -> float:
        decay = _FINAL_RATE + (1 - _FINAL_RATE) * (1 + math.cos(math.pi * step / config.steps)) / 2
        return min((step + 1) / (config.warmup_steps + 1), 1) * decay

    # torch's AdamW, because DeepSpeed's own needs a compiler on every worker.
    optimiser = torch.optim.AdamW(
        network.parameters(), config.learning_rate, (0.9, 0.98), weight_decay=config.weight_decay
    )
    # The default buckets take gigabytes, whatever the size of the model.
    bucket = sum(each.numel() for each in network.parameters()) + 1024
    return deepspeed.initialize(
        model=network,
        optimizer=optimiser,
        lr_scheduler=torch.optim.lr_scheduler.LambdaLR(optimiser, rate),
        config={
            "train_micro_batch_size_per_gpu": math.ceil(config.batch / workers),
            "gradient_clipping": 1.0,
            "bf16": {"enabled": config.precision == "bf16"},
            "zero_optimization": {
                "stage": config.zero_stage,
                "reduce_bucket_size": min(bucket, 200_000_000),
                "allgather_bucket_size": min(bucket, 200_000_000) // 2 * 2,
            },
        },
    )[0]


def _combine(terms: dict[str, Term], workers: int) -> tuple[torch.Tensor, dict[str, float]]:
    """This worker's loss, with each term divided by its valid samples over all workers."""
    totals = torch.stack([term.total for term in terms.values()])
    shared = torch.stack([totals.detach(), torch.stack([t.count for t in terms.values()]).float()])
    distributed.all_reduce(shared)

    counts = shared[1].clamp(min=1)
    weights = totals.new_tensor([term.weight for term in terms.values()])
    means = shared[0] / counts
    values = torch.cat([(means * weights).sum()[None], means]).tolist()
    # DeepSpeed averages the workers' gradients, and these are shares of one sum.
    return (totals * weights / counts).sum() * workers, dict(
        zip(["total", *terms], values, strict=True)
    )
