"""Streams planned shards through Ray Data."""

import logging
from collections.abc import Callable
from typing import Any

import ray
import ray.data

from rollyard.platform.errors import RollyardError
from rollyard.platform.records.build_plan import BuildPlan
from rollyard.platform.records.builder import build_shard
from rollyard.platform.records.config import RecordConfig
from rollyard.platform.store.location import Location
from rollyard.platform.store.part import Commit, write_part


def stream_shards(
    plan: BuildPlan,
    config: RecordConfig,
    root: Location,
    work: list[range],
    workers: int,
    on_part: Callable[[Commit], None],
) -> None:
    """Frames go from store to shard inside one task, so no block of them waits in memory."""
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)

    shared, image_size = ray.put(plan.shards), plan.image_size

    def build(row: dict[str, Any]) -> dict[str, str]:
        index = int(row["item"])
        try:
            contents = build_shard(ray.get(shared)[index], config, image_size)
            commit = write_part(root, range(index, index + 1), contents)
        except RollyardError as error:
            return {"commit": "", "error": str(error)}  # Ray Data would bury it in a traceback
        return {"commit": commit.model_dump_json(), "error": ""}

    indexes = [index for units in work for index in units]
    rows = ray.data.from_items(indexes, override_num_blocks=len(indexes))
    built = rows.map(build, compute=ray.data.TaskPoolStrategy(size=min(workers, len(indexes))))
    for row in built.iter_rows():
        if row["error"]:
            raise RollyardError(row["error"])
        on_part(Commit.model_validate_json(row["commit"]))
