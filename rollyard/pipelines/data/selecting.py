"""`rollyard select`"""

from functools import partial
from typing import Annotated

from pydantic import BaseModel, Field

from rollyard.actors.task_stream import stream_parts
from rollyard.pipelines.parts_job import fill, manifest_of
from rollyard.pipelines.settings import RayConfig
from rollyard.platform.core.config import OneOrMany
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.progress import warn
from rollyard.platform.selection.merge import Merged
from rollyard.platform.selection.plan import SelectSettings, plan_selection
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.output import open_output
from rollyard.platform.storage.store import under


class SelectConfig(RayConfig, SelectSettings):
    """Merge, filter, sample and split episodes into a new store."""

    stores: Annotated[tuple[Location, ...], OneOrMany] = Field(min_length=1)
    """Episode stores or runs, to be merged."""
    out: Location
    """The store to write or finish."""


class SelectResult(BaseModel):
    episodes: int
    frames: int
    outcomes: dict[str, int]
    splits: dict[str, int]
    digest: str


def select(config: SelectConfig) -> SelectResult:
    if config.out in config.stores:
        raise RollyardError(f"{config.out} is being read, and never changes. Choose a new --out.")
    job, files = plan_selection(Merged.of(config.stores), config)
    manifest = manifest_of("episodes", "select", config, {"stores": job.episodes.digest})
    with open_output(config.out, manifest) as output:
        output.add_files(files)
        run = partial(stream_parts, "select", job.produce, config.out)
        fill(output, config, "select", len(job.parts), 1, run, config.stores, few=2)
        store = output.finish()

    splits = under(store.counts, "split")
    wanted = (x for x, share in config.splits.items() if share and x in (config.split or [x]))
    if empty := [name for name in wanted if name not in splits]:
        warn(f"No episode fell in {' or '.join(empty)}. Give it a larger share, or another --seed.")
    return SelectResult(
        episodes=len(job.episodes),
        frames=job.episodes.rows["frames"].sum(),
        outcomes=under(store.counts, "outcome"),
        splits=splits,
        digest=store.digest,
    )
