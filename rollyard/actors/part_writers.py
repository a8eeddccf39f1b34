"""Ray actors that each turn ranges of units into parts: collectors, replayers, rollout workers."""

import zlib
from collections.abc import Callable
from typing import Any, Protocol

import ray
from ray import cloudpickle

from rollyard.actors.resources import capacity, require, require_cpu, share_of
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.part import Commit, Contents, write_part
from rollyard.platform.worlds.mujoco.render_backend import Backend, gl_variables

_RESTARTS = 3
_CHECK_PERIOD = 5  # s
_FEW, _FEW_PIXELS = 16, 21_000_000
_GPU_LEFT = 0.05  # of each, for policy actors
# glibc then keeps one part's memory for the next, and the kernel need not clear it again.
_KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 30)}


class Producer(Protocol):
    def produce(self, units: range) -> Contents:
        """The same contents for the same units, on any worker and after any other units."""


class Job(Protocol):
    """Picklable. What is costly is made by `start`, in the actor."""

    @property
    def backend(self) -> Backend: ...

    def start(self) -> Producer: ...


class _PartWriter:
    def __init__(self, root: Location) -> None:
        self._root = root
        self._producer: Producer | None = None

    def write(self, job: bytes, units: range) -> Commit:
        """Each call brings the job, since Ray may lose a constructor's before a restart."""
        # Started here, because an error in a constructor reaches the driver only as a dead actor.
        restarted = not self._producer and ray.get_runtime_context().was_current_actor_reconstructed
        self._producer = self._producer or cloudpickle.loads(zlib.decompress(job)).start()

        contents = self._producer.produce(units)
        contents.counts.update(["infrastructure.a worker was restarted"] * restarted)
        return write_part(self._root, units, contents)


def few_episodes(pixels: int) -> int:
    """How many plain ones, of so many pixels each, one core makes while Ray would start."""
    return min(_FEW_PIXELS // max(pixels, 1), _FEW)


def write_parts(
    job: Job,
    root: Location,
    work: list[range],
    workers: int,
    on_part: Callable[[Commit], None],
    needs_gpu: bool = False,
    is_large: bool = False,
) -> None:
    """With no workers, in this process. If its model `is_large`, each GPU gets one copy."""
    if not workers:
        producer = job.start()
        for each in work:
            on_part(write_part(root, each, producer.produce(each)))
        return

    on_gpu = (needs_gpu or job.backend != "osmesa") and capacity("GPU") > 0
    workers = min(
        workers, len(work), capacity("GPU") if on_gpu and needs_gpu and is_large else workers
    )
    writer = ray.remote(_PartWriter).options(
        num_cpus=share_of("CPU", workers),
        num_gpus=share_of("GPU", workers, 1 - _GPU_LEFT) if on_gpu else 0,
        max_restarts=_RESTARTS,
        max_task_retries=-1,  # any count is used up before Ray has found that a node is dead
        runtime_env={"env_vars": gl_variables(job.backend) | _KEEP_MEMORY},
    )
    actors: list[Any] = [writer.remote(root) for _ in range(workers)]
    # Most jobs then stay out of the object store. With one there, a SIGTERM that also ends the
    # raylet can make Ray end this process before it has cleaned up.
    packed, waiting = zlib.compress(cloudpickle.dumps(job)), iter(work)
    busy = {x.write.remote(packed, units): x for x, units in zip(actors, waiting, strict=False)}
    try:
        while busy:
            if not (ready := ray.wait([*busy], timeout=_CHECK_PERIOD)[0]):
                require_cpu()
                require("GPU", int(on_gpu), "Its GPU nodes have gone. Bring one back.")
                continue
            commit, actor = ray.get(ready[0]), busy.pop(ready[0])
            if units := next(waiting, None):
                busy[actor.write.remote(packed, units)] = actor
            else:
                ray.kill(actor)  # an actor whose node was lost may be waiting for its core
            on_part(commit)
    finally:
        for actor in actors:
            ray.kill(actor)
