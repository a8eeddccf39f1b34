"""The one trainer: DeepSpeed steps for any of the models, on one worker of a process group."""

import math
from collections.abc import Callable
from pathlib import Path

import deepspeed
import torch
from torch import distributed, nn

from rollyard.models.batches import Batches
from rollyard.models.card import Card, Trained
from rollyard.models.checkpoint import load_weights, saved_weights
from rollyard.models.config import ModelKind, TrainerConfig
from rollyard.models.judge.examples import JudgeExamples
from rollyard.models.judge.network import JudgeNetwork
from rollyard.models.learner import Examples, Term, to_device
from rollyard.models.sys1.examples import Sys1Examples
from rollyard.models.sys1.loss import Sys1Learner
from rollyard.models.world.examples import WorldExamples
from rollyard.models.world.network import WorldNetwork
from rollyard.platform.errors import RollyardError
from rollyard.platform.records.shard_set import ShardSet

MODELS: dict[ModelKind, tuple[Callable[[Card], nn.Module], type[Examples]]] = {
    "sys1": (Sys1Learner, Sys1Examples),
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
    card = batches.examples().fitted(card)
    network = build(card).to(torch.bfloat16 if config.precision == "bf16" else torch.float32)
    engine = _engine((load_weights(network, init) if init else network).train(), config, workers)
    torch.manual_seed(config.seed + 1 + rank)

    losses: dict[str, list[float]] = {}
    for step, batch in enumerate(batches.stream(card, rank, workers)):
        terms = engine(to_device(batch, next(network.parameters())))
        loss, means = _combine(terms, workers)
        engine.backward(loss)
        engine.step()

        # Read only now, since reading waits for the GPU.
        values = dict(zip(["total", *terms], means.tolist(), strict=True))
        if not math.isfinite(values["total"]):
            raise RollyardError(f"The loss is {values} at step {step}. Lower --learning-rate.")
        for name, value in values.items():
            losses.setdefault(name, []).append(float(f"{value:.4g}"))
        on_step(step + 1)

    card = card.model_copy(update={"steps": card.steps + config.steps})
    return Trained(card, saved_weights(network), {k: v for k, v in losses.items() if any(v)})


def _engine(network: nn.Module, config: TrainerConfig, workers: int) -> deepspeed.DeepSpeedEngine:
    def rate(step: int) -> float:
        decay = _FINAL_RATE + (1 - _FINAL_RATE) * (1 + math.cos(math.pi * step / config.steps)) / 2
        return min((step + 1) / (config.warmup_steps + 1), 1) * decay

    # torch's AdamW, because DeepSpeed's own needs a compiler on every worker.
    trained = [each for each in network.parameters() if each.requires_grad]
    optimiser = torch.optim.AdamW(
        trained, config.learning_rate, (0.9, 0.98), weight_decay=config.weight_decay
    )
    # The default buckets take gigabytes, whatever the size of the model.
    bucket = sum(each.numel() for each in trained) + 1024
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


def _combine(terms: dict[str, Term], workers: int) -> tuple[torch.Tensor, torch.Tensor]:
    """This worker's loss, with each term divided by its valid samples over all workers.

    With it come the whole loss and each term's mean, the same on every worker.
    """
    totals = torch.stack([term.total for term in terms.values()])
    shared = torch.stack([totals.detach(), torch.stack([t.count for t in terms.values()]).float()])
    distributed.all_reduce(shared)

    counts = shared[1].clamp(min=1)
    weights = torch.tensor([t.weight for t in terms.values()]).to(totals.device, non_blocking=True)
    means = shared[0] / counts
    values = torch.cat([(means * weights).sum()[None], means])
    # DeepSpeed averages the workers' gradients, and these are shares of one sum.
    return (totals * weights / counts).sum() * workers, values
