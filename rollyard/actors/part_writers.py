"""Ray actors that each turn ranges of units into parts: collectors, replayers, rollout workers."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import ray
from ray.util import ActorPool

from rollyard.actors.session import available
from rollyard.platform.sim.render_backend import Backend, gl_variables
from rollyard.platform.store.part import Commit, Contents, write_part

_RETRIES = 3
_GPU_LEFT = 0.05  # of each, for policy actors


class Producer(Protocol):
    def produce(self, units: range) -> Contents:
        """The same contents for the same units, on any worker and after any other units."""


class Job(Protocol):
    """Small and picklable. What is costly is made by `start`, in the actor."""

    @property
    def backend(self) -> Backend: ...

    def start(self) -> Producer: ...


class _PartWriter:
    def __init__(self, job: Job, root: Path) -> None:
        self._job, self._root = job, root
        self._producer: Producer | None = None

    def write(self, units: range) -> Commit:
        # Started here, because an error in a constructor reaches the driver only as a dead actor.
        restarted = not self._producer and ray.get_runtime_context().was_current_actor_reconstructed
        self._producer = self._producer or self._job.start()

        contents = self._producer.produce(units)
        contents.counts.update(["infrastructure.a worker was restarted"] * restarted)
        return write_part(self._root, units, contents)


def write_parts(
    job: Job,
    root: Path,
    work: list[range],
    workers: int,
    on_part: Callable[[Commit], None],
    needs_gpu: bool = False,
) -> None:
    workers = min(workers, len(work))
    gpus = available("GPU") if needs_gpu or job.backend == "egl" else 0

    writer = ray.remote(_PartWriter).options(
        # More workers than cores share the cores, where whole cores would never be scheduled.
        num_cpus=_share(available("CPU"), workers),
        num_gpus=_share(gpus, workers, 1 - _GPU_LEFT),
        max_restarts=_RETRIES,
        max_task_retries=_RETRIES,
        runtime_env={"env_vars": gl_variables(job.backend)},
    )
    actors: list[Any] = [writer.remote(job, root) for _ in range(workers)]
    try:
        for commit in ActorPool(actors).map_unordered(lambda a, units: a.write.remote(units), work):
            on_part(commit)
    finally:
        for actor in actors:
            ray.kill(actor)


def _share(total: int, workers: int, usable: float = 1) -> float:
    return math.floor(1000 * usable / math.ceil(workers / total)) / 1000 if total else 0
