"""The one trainer: DeepSpeed steps for any of the models, on one worker of a process group."""

import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import batched
from typing import Any

import torch
from torch import Tensor, distributed
from torch.utils.checkpoint import checkpoint

from rollyard.models.checkpoint import load_weights, weights_file
from rollyard.models.config import TrainerConfig
from rollyard.models.training.batches import Batches, validation_batches
from rollyard.models.training.engine import Engine
from rollyard.models.training.flattened import Flattened
from rollyard.models.training.history import TOTAL, History
from rollyard.models.training.kinds import MODELS
from rollyard.models.training.learner import Learner, MicroBatch
from rollyard.models.training.sharding.weights import ShardedBackbone, backbone_matrices
from rollyard.models.training.step_losses import Figures, group_device, on_device
from rollyard.models.training.train_job import Trained, TrainJob
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.seeding import random_stream
from rollyard.platform.records.shard import ShardSet
from rollyard.platform.storage.part import Commit, Part, write_part

_FINAL_RATE = 0.02  # of the peak learning rate


def fit(
    job: TrainJob, on_step: Callable[[int], None], on_checkpoint: Callable[[Commit], None]
) -> Trained | None:
    """Only the first worker calls `on_checkpoint`, and has a result."""
    started, config = time.monotonic(), job.config
    rank, workers = distributed.get_rank(), distributed.get_world_size()
    sets, examples = [*map(ShardSet, job.shards)], MODELS[job.card.kind][1]
    batches = Batches(sets, examples, job.card, config)
    resumed = Part(job.out, job.resume) if job.resume else None
    history = History.read(resumed) if resumed else History(card=batches.fitted())

    network, sharded = _network(history, job)
    graphs = config.cuda_graphs and network.recordable and not config.activation_checkpointing
    flat = Flattened(network, graphs and group_device() == "cuda", sharded)
    # A share is one forward pass of one worker.
    shares = range(rank * config.accumulation, (rank + 1) * config.accumulation)
    stepper = _Stepper(Engine(flat, config, workers), network, config, shares, workers)
    if resumed:
        stepper.engine.restore(lambda name: resumed.read([name])[name], history.steps)
    held_out = validation_batches(sets, examples, history.card, config, shares, stepper.ways)

    began, earlier = time.monotonic(), history.time_used
    span = max((config.time_limit or math.inf) - (began - started), 1e-9)
    stream = batches.stream(history.card, history.steps, shares, stepper.ways)
    done, unread = max(history.steps / config.steps, earlier), deque[Figures]()
    for step, passes in enumerate(batched(stream, config.accumulation), history.steps + 1):
        used = earlier + (time.monotonic() - began) / span
        unread.append(stepper.learn(passes, step, _rate(config, step, done), used))
        # A step is read once the next is under way, so that the GPU is never without work.
        _note(unread, history, leave=1)
        on_step(step)

        done = max(step / config.steps, history.time_used)
        if held_out and (done >= 1 or step % config.validate_every == 0):
            # A few batches are not worth compiling for.
            with torch.compiler.set_stance("force_eager") if config.compile else nullcontext():
                history.validation[step] = stepper.validate(held_out)
        if done >= 1:
            break
        if step % config.checkpoint_every == 0:
            _note(unread, history)
            state = stepper.engine.state()
            _require_finite([*map(torch.from_numpy, state.values())], step)
            if rank == 0:
                on_checkpoint(write_part(job.out, range(step), history.with_state(state)))

    _note(unread, history)
    weights = stepper.engine.weights()
    _require_finite([*weights.values()], history.steps)
    return Trained(history, weights_file(weights)) if rank == 0 else None


def _network(history: History, job: TrainJob) -> tuple[Learner, ShardedBackbone | None]:
    # Text lengths vary from batch to batch, and cuDNN's attention plans afresh for each shape.
    torch.backends.cuda.enable_cudnn_sdp(False)
    torch.manual_seed(job.config.seed)
    dtype = torch.bfloat16 if job.config.precision == "bf16" else torch.float32
    network = MODELS[history.card.kind][0](history.card)
    if job.init:
        load_weights(network, job.init, mapped=True)

    sharded = None
    if job.config.zero_stage == 3 and backbone_matrices(network):
        sharded = ShardedBackbone(network, group_device(), dtype)
    else:
        network.to(group_device(), dtype)
    network.train().keep_start()
    for owner, name in network.compilable() if job.config.compile else ():
        setattr(owner, name, torch.compile(getattr(owner, name), dynamic=False))
    for owner, name in network.recomputable() if job.config.activation_checkpointing else ():
        setattr(owner, name, partial(checkpoint, getattr(owner, name), use_reentrant=False))
    return network, sharded


def _note(unread: deque[Figures], history: History, leave: int = 0) -> None:
    while len(unread) > leave:
        values, history.time_used = unread.popleft().read()
        if not math.isfinite(values[TOTAL]):
            raise _diverged(f"The loss is {values}", history.steps + 1)
        for name, value in values.items():
            history.losses.setdefault(name, []).append(value)


@dataclass(frozen=True)
class _Stepper:
    engine: Engine
    network: Learner
    config: TrainerConfig
    shares: range
    workers: int

    @property
    def ways(self) -> int:
        """The shares of a batch, over all workers."""
        return self.workers * len(self.shares)

    def learn(self, passes: Sequence[Any], step: int, rate: float, used: float) -> Figures:
        """Each term is divided by its valid samples in the whole batch, however that is split.

        With the figures comes the workers' mean of `used`, so that all stop at one step.
        """
        own = [self.network.counts(batch) for batch in passes]
        distributed.all_reduce(counts := on_device([sum(x[k] for x in own) for k in own[0]]))
        # DeepSpeed takes the mean of the shares' gradients, and these are parts of one sum.
        divisors, found = counts.clamp(min=1) / self.ways, []
        for share, batch in zip(self.shares, passes, strict=True):
            self._seed(step, share)
            found.append(self.engine.learn(MicroBatch(batch, tuple(own[0]), divisors), rate))
        return Figures(found, used / self.workers)

    @torch.no_grad()
    def validate(self, batches: Sequence[Any]) -> dict[str, float]:
        self.network.eval()
        found = []
        for index, batch in enumerate(batches):
            turn, share = divmod(index, len(self.shares))
            self._seed(-turn, self.shares[share])
            names = tuple(self.network.counts(batch))
            found.append(self.engine.terms(MicroBatch(batch, names, torch.ones(len(names)))))
        self.network.train()
        return Figures(found).read()[0]

    def _seed(self, step: int, share: int) -> None:
        torch.manual_seed(random_stream("pass", self.config.seed, step, share).integers(1 << 62))


def _rate(config: TrainerConfig, step: int, done: float) -> float:
    decay = _FINAL_RATE + (1 - _FINAL_RATE) * (1 + math.cos(math.pi * done)) / 2
    return config.learning_rate * min(step / (config.warmup_steps + 1), 1) * decay


def _require_finite(tensors: Sequence[Tensor], step: int) -> None:
    """All workers end together, though only the first may hold what is not."""
    flawed = on_device([not all(each.isfinite().all() for each in tensors)])
    distributed.all_reduce(flawed)
    if flawed.item():
        raise _diverged("The weights or their gradients are not finite", step)


def _diverged(what: str, step: int) -> RollyardError:
    return RollyardError(f"{what} at step {step}. Lower --learning-rate, and choose another --out.")
