"""Runs the trainer on a Ray Train worker group, and on a new one when a worker is lost."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import Any

import ray
import ray.train
from ray.train.v2._internal.exceptions import WorkerGroupStartupTimeoutError

from rollyard.actors.process_group import run_in_group
from rollyard.actors.resources import cores_each, on_node, require, require_cpu, require_room
from rollyard.models.training.train_job import Trained, TrainJob
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.progress import warn
from rollyard.platform.storage.part import Commit

_POLL_PERIOD = 0.5  # s
_ATTEMPTS = 3  # from one checkpoint
_MOST_CORES = 4


class _Mailbox:
    """Carries progress, checkpoints and the result to the driver, which alone commits them.

    `ray.train.report` cannot: its reports end in Ray Train's controller, not in the driver, and
    nothing can answer one. It also stops every worker until the last report has been polled, which
    is every 2 s.
    """

    def __init__(self) -> None:
        self._steps, self._commits = 0, list[Commit]()
        self._result: Trained | RollyardError | None = None

    def post(self, steps: int) -> None:
        self._steps = steps

    def offer(self, commit: Commit) -> Trained | RollyardError | None:
        self._commits.append(commit)
        return self._result

    def collect(self) -> tuple[int, list[Commit]]:
        commits, self._commits = self._commits, []
        return self._steps, commits

    def end(self, result: Trained | RollyardError) -> None:
        self._result = self._result or result

    def result(self) -> Trained | RollyardError | None:
        return self._result


def run_training(
    next_job: Callable[[], TrainJob],
    count_workers: Callable[[], int],
    gpu: float,
    advance: Callable[[int], None],
    on_checkpoint: Callable[[Commit], None],
) -> Trained:
    """Each attempt is sized to the nodes that are there then.

    A lone worker takes `gpu` of a GPU. Several take a whole one each.
    """
    here = on_node(ray.get_runtime_context().get_node_id())
    mailbox: Any = ray.remote(_Mailbox).options(**here).remote()
    shown, failed_from = 0, list[int]()

    def follow(done: Event) -> None:
        nonlocal shown
        finished = False
        while not finished:
            finished = done.wait(_POLL_PERIOD)
            steps, commits = ray.get(mailbox.collect.remote(), timeout=60)
            advance(steps - shown)
            shown = steps
            try:
                for commit in commits:
                    on_checkpoint(commit)
            except RollyardError as error:
                ray.get(mailbox.end.remote(error))
                return

    while True:
        job, done = next_job(), Event()
        with ThreadPoolExecutor(1) as pool:
            following = pool.submit(follow, done)
            try:
                failure = _attempt(job, count_workers(), gpu, mailbox)
            finally:
                done.set()
            following.result()

        if isinstance(result := ray.get(mailbox.result.remote()), RollyardError):
            raise result
        if result:
            return result
        if isinstance(getattr(failure, "controller_failure", None), WorkerGroupStartupTimeoutError):
            warn("Training is waiting for nodes to start, or for other jobs to free them.")
            continue

        failed_from.append(job.resume.stop if job.resume else 0)
        if failed_from.count(failed_from[-1]) == _ATTEMPTS:
            raise RollyardError(
                f"{failure}\nTraining failed {_ATTEMPTS} times from step {failed_from[-1]}. If "
                "memory ran out, lower --memory-gb. The same command goes on from that step."
            )
        warn(f"A training worker failed: {str(failure).strip().splitlines()[-1]} Starting again.")


def _attempt(job: TrainJob, workers: int, gpu: float, mailbox: Any) -> Exception | None:
    require_cpu()
    require_room(workers)
    if gpu:
        require("GPU", workers, "Lower --workers, or use --preset cpu.")
    if gpu and workers > 1:
        gpu = 1  # Ray would pack fractions onto one GPU, and NCCL refuses two ranks on one
    cores = cores_each(workers, gpu, _MOST_CORES)
    try:
        run_in_group(lambda: _train(job, mailbox, max(int(cores), 1)), workers, cores, gpu)
    except ray.train.TrainingFailedError as error:
        return error
    return None


def _train(job: TrainJob, mailbox: Any, threads: int) -> None:
    import torch

    from rollyard.models.training.trainer import fit

    torch.set_num_threads(threads)
    is_first = ray.train.get_context().get_world_rank() == 0
    posted = time.monotonic()

    def on_step(steps: int) -> None:
        nonlocal posted
        if is_first and time.monotonic() > posted + _POLL_PERIOD:
            posted = time.monotonic()
            mailbox.post.remote(steps)

    def on_checkpoint(commit: Commit) -> None:
        if refusal := ray.get(mailbox.offer.remote(commit)):
            raise refusal

    try:
        trained = fit(job, on_step, on_checkpoint)
    except torch.OutOfMemoryError as error:
        remedy = "Raise --accumulation, or add --activation-checkpointing; --dry-run estimates it."
        ray.get(mailbox.end.remote(RollyardError(f"{str(error).split('. ')[0]}. {remedy}")))
        raise
    except RollyardError as error:
        ray.get(mailbox.end.remote(error))
        raise
    if trained:
        ray.get([mailbox.post.remote(trained.history.steps), mailbox.end.remote(trained)])
