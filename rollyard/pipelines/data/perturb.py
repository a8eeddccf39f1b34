"""`rollyard perturb`"""

from collections import Counter
from functools import partial

from pydantic import (
    BaseModel,
)

from rollyard.actors.part_writers import write_parts
from rollyard.pipelines.parts_job import fill, manifest_of
from rollyard.pipelines.settings import (
    RayConfig,
    Rendering,
)
from rollyard.platform.core.config import Count
from rollyard.platform.core.progress import warn
from rollyard.platform.failures.config import ReplayConfig, family_of
from rollyard.platform.failures.job import replay_job
from rollyard.platform.storage.episodes import EpisodeStore, episodes_per_part
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.output import open_output
from rollyard.platform.storage.store import Store, under


class PerturbConfig(RayConfig, Rendering, ReplayConfig):
    """Replay successful episodes with perturbations, and keep the physical failures."""

    store: Location
    """The episodes to replay."""
    out: Location
    """The store to write, finish or grow."""
    count: Count | None = None
    """How many verified failures to make. By default, one for each source."""


class Yield(BaseModel):
    replays: int
    failures: int
    rate: float


class PerturbResult(BaseModel):
    replays: int
    kept: int
    excluded: int
    families: dict[str, int]
    failures: int
    outcomes: dict[str, int]
    yield_by_family: dict[str, Yield]
    yield_by_offset: dict[str, Yield]
    digest: str


def perturb(config: PerturbConfig) -> PerturbResult:
    source = Store(config.store, "episodes", "run")
    source.require_finished()
    episodes = EpisodeStore(config.store)
    replay = ReplayConfig(**{name: getattr(config, name) for name in ReplayConfig.model_fields})
    job = replay_job(config.store, episodes.summaries(), replay, config.renderer)
    count, robot = config.count or len(job.indexes), next(episodes.infos()).case.embodiment
    inputs = {"store": source.digest}
    manifest = manifest_of("episodes", "perturb", config, inputs, mix=job.config.mix)
    with open_output(config.out, manifest) as output:
        output.add_files(source.object_files() | source.licence_files())
        # A unit can add a near miss to its failure.
        largest = max(episodes_per_part(robot.pixels) * 3 // 4, 1)
        write = partial(write_parts, job, config.out)
        fill(output, config, "perturb", count, largest, write, [config.store])
        result = summarise_replays(output.finish())

    for family, wanted in Counter(family_of(job.config.mix, i) for i in range(count)).items():
        if (made := under(Store(config.out).counts, "failures").get(family, 0)) < wanted:
            warn(
                f"Only {made} of {wanted} {family} failures could be made from these episodes. "
                "Raise --attempts, or leave the family out of --mix."
            )
    return result


def summarise_replays(store: Store) -> PerturbResult:
    counts = store.counts
    replays, kept = sum(under(counts, "replays").values()), len(store.entries)
    by_offset = _yields(under(counts, "offset_replays"), under(counts, "offset_misses"))
    return PerturbResult(
        replays=replays,
        kept=kept,
        excluded=replays - kept,
        families=under(counts, "kept"),
        failures=sum(under(counts, "failures").values()),
        outcomes=under(counts, "outcome"),
        yield_by_family=_yields(under(counts, "replays"), under(counts, "failures")),
        yield_by_offset={
            f"{cm}-{int(cm) + 1} cm": by_offset[cm] for cm in sorted(by_offset, key=int)
        },
        digest=store.digest,
    )


def _yields(replays: dict[str, int], failures: dict[str, int]) -> dict[str, Yield]:
    return {
        name: Yield(
            replays=count, failures=failures.get(name, 0), rate=failures.get(name, 0) / count
        )
        for name, count in replays.items()
    }
