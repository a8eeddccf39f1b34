"""`rollyard perturb`"""

from collections import Counter
from functools import partial
from typing import Annotated

from pydantic import BaseModel, Field

from rollyard.actors.environments.environment import Environment, Opening, Simulator
from rollyard.actors.environments.names import environment_of
from rollyard.actors.part_writers import few_episodes, write_parts
from rollyard.pipelines.parts_job import fill, manifest_of
from rollyard.pipelines.renderer_choice import with_renderer
from rollyard.pipelines.settings import (
    RayConfig,
    Rendering,
    require_unset,
)
from rollyard.platform.core.config import Count, OneOrMany
from rollyard.platform.core.episode import EpisodeInfo
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.progress import warn
from rollyard.platform.failures.choice import replay_job
from rollyard.platform.failures.config import ReplayConfig, family_of, with_mix
from rollyard.platform.failures.job import ReplayJob
from rollyard.platform.failures.seeded.families import usual_mix
from rollyard.platform.failures.seeded.replayer import (
    SeedJob,
    changeable_channels,
    replays_from_seed,
)
from rollyard.platform.failures.staged.replayer import StagedJob
from rollyard.platform.rollout.case_list import UserTasks
from rollyard.platform.scenes.settings import AnyTask
from rollyard.platform.storage.episodes import EpisodeStore, Summary, episodes_per_part
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.output import open_output
from rollyard.platform.storage.store import Store, under
from rollyard.platform.worlds.gym.spec import names_a_preset


class PerturbConfig(RayConfig, Rendering, ReplayConfig):
    """Replay successful episodes with perturbations, and keep the physical failures."""

    store: Location
    """The episodes to replay."""
    env: str | None = None
    """The environment that they were collected in. A benchmark without a config needs none."""
    task: Annotated[tuple[AnyTask, ...], OneOrMany] = Field((), exclude_if=lambda task: not task)
    """Any tasks of your own that they are of, as module:Class. A built-in one needs no naming."""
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
    corrections: int
    """How many failures have a verified recovery."""
    unrecoverable: int
    """Of the others, those that broke a rule for good or put an object out of reach."""
    outcomes: dict[str, int]
    yield_by_family: dict[str, Yield]
    yield_by_offset: dict[str, Yield]
    digest: str


def perturb(config: PerturbConfig) -> PerturbResult:
    source = Store(config.store, "episodes", "run")
    source.require_finished()
    episodes = EpisodeStore(config.store)
    summaries = episodes.summaries()
    renderers = [[name] for name in {each.drawn_by for each in summaries} if name]
    config = with_renderer(config, config.out, renderers, f"the episodes of {config.store}")
    replay = ReplayConfig(
        **config.model_dump(include={*ReplayConfig.model_fields}, exclude_defaults=True)
    )
    job, environment = _job(config, episodes, summaries, replay)
    count, robot = config.count or len(job.indexes), next(episodes.infos()).case.embodiment
    inputs = {"store": source.digest} | environment.digests | UserTasks(config.task).digests
    manifest = manifest_of("episodes", "perturb", config, inputs, mix=job.config.mix)
    manifest = manifest.model_copy(update={"packages": environment.packages})
    with open_output(config.out, manifest) as output:
        output.add_files(source.object_files() | source.licence_files())
        # A unit can add a near miss and a correction to its failure.
        frames = sum(entry.frames for entry in source.entries) // len(source.entries)
        largest = (
            episodes_per_part(robot.pixels, frames) * 3 // (8 if config.corrections else 4) or 1
        )
        write = partial(write_parts, job, config.out)
        is_plain = isinstance(job, StagedJob) and {x.look for x in summaries} == {"plain"}
        few = few_episodes(3 * robot.pixels * frames) if is_plain and not config.task else 0
        fill(output, config, "perturb", count, largest, write, [config.store], few)
        result = summarise_replays(output.finish())

    for family, wanted in Counter(family_of(job.config.mix, i) for i in range(count)).items():
        if (made := under(Store(config.out).counts, "failures").get(family, 0)) < wanted:
            warn(
                f"Only {made} of {wanted} {family} failures could be made from these episodes. "
                "Raise --attempts, or leave the family out of --mix."
            )
    return result


def _job(
    config: PerturbConfig, episodes: EpisodeStore, summaries: list[Summary], replay: ReplayConfig
) -> tuple[ReplayJob, Environment]:
    if not (seeded := tuple(index for index, x in enumerate(summaries) if replays_from_seed(x))):
        job = replay_job(config.store, summaries, replay, config.renderer, UserTasks(config.task))
        require_unset(config, ["env"], f"{config.store} was not collected in an environment")
        replayed = {summaries[index].task_kind for index in job.indexes}
        if others := sorted({each.task_kind for each in summaries} - replayed):
            warn(f"No family fits these episodes of {', '.join(others)}. They are left out.")
        return job, Simulator()

    require_unset(config, ["offset", "threshold"], "An environment's actions are not in metres")
    require_unset(config, ["task"], f"{config.store} was collected in an environment")
    first = episodes.load(seeded[0], images=False)
    environment = _environment(config, first.info, {summaries[x].task_kind for x in seeded})
    if config.corrections:
        environment.require_teacher()
    replay = with_mix(replay, usual_mix(changeable_channels(first.embodiment)))
    opener = partial(environment.open, Opening(None, config.renderer, "cpu"))
    return SeedJob(config.store, seeded, replay, config.renderer, opener), environment


def _environment(config: PerturbConfig, info: EpisodeInfo, tasks: set[str]) -> Environment:
    name, robot = config.env or info.simulator, info.case.embodiment
    if not (config.env or names_a_preset(name)):
        raise RollyardError(
            f"{config.store} says that it was collected in {name!r}, and a store never chooses "
            "the code that runs. Give that environment again as --env."
        )
    size = min((min(each.height, each.width) for each in robot.cameras), default=96)
    environment = environment_of(name, image_size=size, renderer=config.renderer)
    cases = environment.seeded_cases("collect", 0, "train")
    if not cases or cases.embodiment != robot or tasks - {*cases.instructions}:
        raise RollyardError(
            f"{name} has other tasks, channels or cameras than {config.store}, which was "
            f"collected in {info.simulator!r}. Give --env as it was then, with the same config."
        )
    return environment


def summarise_replays(store: Store) -> PerturbResult:
    counts = store.counts
    replays, corrections = (sum(under(counts, x).values()) for x in ("replays", "corrections"))
    kept, outcomes = len(store.entries) - corrections, Counter(under(counts, "outcome"))
    by_offset = _yields(under(counts, "offset_replays"), under(counts, "offset_misses"))
    return PerturbResult(
        replays=replays,
        kept=kept,
        excluded=replays - kept,
        families=under(counts, "kept"),
        failures=sum(under(counts, "failures").values()),
        corrections=corrections,
        unrecoverable=sum(under(counts, "unrecoverable").values()),
        outcomes=outcomes - Counter(success=corrections),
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
