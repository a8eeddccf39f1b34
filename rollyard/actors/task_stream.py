"""Streams a job's tasks through Ray Data."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any

import ray

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.part import Commit, Contents, write_part


def stream_tasks(
    name: str, task: Callable[[range], str], work: Sequence[range], workers: int
) -> Iterator[str]:
    """Each task's answer, as it ends. Frames stay inside a task, so no block of them waits."""
    import ray.data  # it loads pandas

    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    shared = ray.put(task)

    def run(row: dict[str, Any]) -> dict[str, str]:
        try:
            return {"answer": _fetched(shared)(range(row["start"], row["stop"])), "error": ""}
        except RollyardError as error:
            return {"answer": "", "error": str(error)}  # Ray Data would bury it in a traceback

    run.__name__ = name  # for the dashboard, and the workers' titles
    spans = [{"start": units.start, "stop": units.stop} for units in work]
    rows = ray.data.from_items(spans, override_num_blocks=len(spans))
    done = rows.map(run, compute=ray.data.TaskPoolStrategy(size=min(workers, len(spans))))
    for row in done.iter_rows():
        if row["error"]:
            raise RollyardError(row["error"])
        yield row["answer"]


def stream_parts(
    name: str,
    produce: Callable[[range], Contents],
    root: Location,
    work: list[range],
    workers: int,
    on_part: Callable[[Commit], None],
) -> None:
    """With no workers, in this process."""
    write = partial(_write, produce, root)
    for answer in stream_tasks(name, write, work, workers) if workers else map(write, work):
        on_part(Commit.model_validate_json(answer))


def _write(produce: Callable[[range], Contents], root: Location, units: range) -> str:
    return write_part(root, units, produce(units)).model_dump_json()


@lru_cache(maxsize=1)
def _fetched(task: Any) -> Callable[[range], str]:
    """A worker keeps the job between tasks, and with it any index that the job has read."""
    return ray.get(task)
