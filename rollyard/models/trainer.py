"""The one trainer: DeepSpeed steps for any of the models, on one worker of a process group."""

import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import deepspeed
import torch
from torch import distributed, nn

from rollyard.models.batches import Batches
from rollyard.models.card import Card, Trained
from rollyard.models.checkpoint import load_weights, saved_weights
from rollyard.models.config import ModelKind, TrainerConfig
from rollyard.models.flattened import Flattened
from rollyard.models.judge.examples import JudgeExamples
from rollyard.models.judge.network import JudgeNetwork
from rollyard.models.learner import Examples, Term, to_device
from rollyard.models.sys1.examples import Sys1Examples
from rollyard.models.sys1.loss import Sys1Learner
from rollyard.models.world.examples import WorldExamples
from rollyard.models.world.loss import WorldLearner
from rollyard.platform.errors import RollyardError
from rollyard.platform.records.shard_set import ShardSet

MODELS: dict[ModelKind, tuple[Callable[[Card], nn.Module], type[Examples]]] = {
    "sys1": (Sys1Learner, Sys1Examples),
    "world": (WorldLearner, WorldExamples),
    "judge": (JudgeNetwork, JudgeExamples),
}

_FINAL_RATE = 0.02  # of the peak learning rate


def fit(
    card: Card,
    shards: Sequence[Path],
    config: TrainerConfig,
    init: Path | None,
    on_step: Callable[[int], None],
) -> Trained:
    deadline = time.monotonic() + (config.time_limit or math.inf)
    rank, workers = distributed.get_rank(), distributed.get_world_size()
    build, examples = MODELS[card.kind]
    batches = Batches([*map(ShardSet, shards)], examples, card, config)

    # Text lengths vary from batch to batch, and cuDNN's attention plans afresh for each shape.
    torch.backends.cuda.enable_cudnn_sdp(False)
    torch.manual_seed(config.seed)
    card = batches.examples().fitted(card)
    network = load_weights(build(card), init) if init else build(card)
    device = "cuda" if distributed.get_backend() == "nccl" else "cpu"
    dtype = torch.bfloat16 if config.precision == "bf16" else torch.float32
    flat = Flattened(network.to(device, dtype).train())
    engine = _engine(flat, config, workers)
    torch.manual_seed(config.seed + 1 + rank)

    losses: dict[str, list[float]] = {}
    began, done = time.monotonic(), 0.0
    for step, batch in enumerate(batches.stream(card, rank, workers), 1):
        engine.optimizer.param_groups[0]["lr"] = _rate(config, step, done)
        terms = engine(to_device(batch, flat.weights))
        used = (time.monotonic() - began) / max(deadline - began, 1e-9)
        loss, figures = _combine(terms, used, workers)
        engine.backward(loss)
        engine.step()

        # Read only now, since reading waits for the GPU.
        *means, used = figures.tolist()
        values = dict(zip(["total", *terms], means, strict=True))
        if not math.isfinite(values["total"]):
            raise RollyardError(f"The loss is {values} at step {step}. Lower --learning-rate.")
        for name, value in values.items():
            losses.setdefault(name, []).append(float(f"{value:.4g}"))
        on_step(step)
        if (done := max(step / config.steps, used)) >= 1:
            break

    network.load_state_dict(flat.pieces(), strict=False)
    card = card.model_copy(update={"steps": card.steps + len(losses["total"])})
    losses = {name: each for name, each in losses.items() if any(each) or name == "total"}
    return Trained(card, saved_weights(network), losses)


def _rate(config: TrainerConfig, step: int, done: float) -> float:
    decay = _FINAL_RATE + (1 - _FINAL_RATE) * (1 + math.cos(math.pi * done)) / 2
    return config.learning_rate * min(step / (config.warmup_steps + 1), 1) * decay


def _engine(flat: Flattened, config: TrainerConfig, workers: int) -> deepspeed.DeepSpeedEngine:
    # torch's AdamW, because DeepSpeed's own needs a compiler on every worker.
    optimiser = torch.optim.AdamW(
        flat.parameters(), config.learning_rate, (0.9, 0.98), weight_decay=config.weight_decay
    )
    # The default buckets take gigabytes, whatever the size of the model.
    bucket = min(flat.weights.numel() + 1024, 200_000_000) // 2 * 2
    return deepspeed.initialize(
        model=flat,
        optimizer=optimiser,
        config={
            "train_micro_batch_size_per_gpu": math.ceil(config.batch / workers),
            "gradient_clipping": 1.0,
            "bf16": {"enabled": config.precision == "bf16"},
            "zero_optimization": {
                "stage": config.zero_stage,
                "reduce_bucket_size": bucket,
                "allgather_bucket_size": bucket,
            },
        },
    )[0]


def _combine(
    terms: dict[str, Term], used: float, workers: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """This worker's loss, with each term divided by its valid samples over all workers.

    With it come figures that every worker shares: the whole loss, each term's mean, and the mean
    share of the time that is `used`, so that all stop at one step.
    """
    totals = torch.stack([term.total for term in terms.values()])
    known = torch.tensor([*(term.weight for term in terms.values()), used / workers])
    weights, used_share = known.to(totals.device, non_blocking=True).tensor_split([len(terms)])
    shared = torch.cat(
        [totals.detach(), torch.stack([t.count for t in terms.values()]), used_share]
    )
    distributed.all_reduce(shared)

    sums, counts, used_share = shared.split(len(terms))
    counts = counts.clamp(min=1)
    figures = torch.cat([(sums / counts * weights).sum()[None], sums / counts, used_share])
    # DeepSpeed averages the workers' gradients, and these are shares of one sum.
    return (totals * weights / counts).sum() * workers, figures
