"""Runs the trainer on a Ray Train worker group."""

import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Any

import ray
import ray.train
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from rollyard.actors.process_group import ProcessGroupConfig
from rollyard.actors.session import available, require
from rollyard.models.card import Card, Trained
from rollyard.models.config import TrainerConfig
from rollyard.platform.errors import RollyardError

_POLL_PERIOD = 0.5  # s


@dataclass(frozen=True)
class TrainJob:
    card: Card
    shards: tuple[Path, ...]
    config: TrainerConfig
    init: Path | None


class _Mailbox:
    """Carries progress and the result from the first worker to the driver, which writes it."""

    def __init__(self) -> None:
        self._steps = 0
        self._result: Trained | RollyardError | None = None

    def post(self, steps: int, result: Trained | RollyardError | None = None) -> None:
        self._steps, self._result = max(steps, self._steps), self._result or result

    def steps(self) -> int:
        return self._steps

    def result(self) -> Trained | RollyardError | None:
        return self._result


def run_training(
    job: TrainJob, workers: int, gpu: float, advance: Callable[[int], None]
) -> Trained:
    """Each worker takes `gpu` of a GPU, and as much of the cores that it would otherwise have."""
    if on_gpu := gpu > 0:
        require("GPU", workers, "Lower --workers, or use --preset cpu.")
    cores = min(int(available("CPU") * (gpu or 1)) // workers, 4)
    resources = {"CPU": cores or available("CPU") * (gpu or 1) / (workers + 1), "GPU": gpu}

    mailbox: Any = ray.remote(_Mailbox).options(num_cpus=0).remote()
    done = Event()
    with tempfile.TemporaryDirectory(prefix="rollyard-") as scratch, ThreadPoolExecutor(1) as pool:
        trainer = DataParallelTrainer(
            lambda: _train(job, mailbox, max(int(resources["CPU"]), 1)),
            backend_config=ProcessGroupConfig(on_gpu),
            scaling_config=ray.train.ScalingConfig(
                num_workers=workers, use_gpu=on_gpu, resources_per_worker=resources
            ),
            run_config=ray.train.RunConfig(storage_path=scratch),
        )
        pool.submit(_follow, mailbox, advance, done)
        try:
            trainer.fit()
        except ray.train.TrainingFailedError:
            if not isinstance(ray.get(mailbox.result.remote()), RollyardError):
                raise
        finally:
            done.set()

    result = ray.get(mailbox.result.remote())
    if isinstance(result, RollyardError):
        raise result
    return result


def _train(job: TrainJob, mailbox: Any, threads: int) -> None:
    import torch

    from rollyard.models.trainer import fit

    torch.set_num_threads(threads)
    is_first = ray.train.get_context().get_world_rank() == 0
    posted = time.monotonic()

    def on_step(steps: int) -> None:
        nonlocal posted
        if is_first and time.monotonic() > posted + _POLL_PERIOD:
            posted = time.monotonic()
            mailbox.post.remote(steps)

    try:
        trained = fit(job.card, job.shards, job.config, job.init, on_step)
    except RollyardError as error:
        ray.get(mailbox.post.remote(0, error))
        raise
    if is_first:
        ray.get(mailbox.post.remote(len(trained.losses["total"]), trained))


def _follow(mailbox: Any, advance: Callable[[int], None], done: Event) -> None:
    shown, finished = 0, False
    while not finished:
        finished = done.wait(_POLL_PERIOD)
        steps = ray.get(mailbox.steps.remote(), timeout=60)
        advance(steps - shown)
        shown = steps
