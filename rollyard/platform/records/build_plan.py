"""Decides, from the stores' indexes alone, what goes into which shard."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched, groupby

from rollyard.platform.core.episode import ROBOSUITE
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.task import built_in_task
from rollyard.platform.records.builder import EpisodeUnit, GeneralUnit, Unit, UserUnit
from rollyard.platform.records.clips import clip_starts
from rollyard.platform.records.config import RecordConfig, Selection
from rollyard.platform.records.questions.general import split_of_source
from rollyard.platform.records.questions.user_file import read_questions
from rollyard.platform.records.shard_layout import Robots, robots_of, shared_cameras
from rollyard.platform.scenes.objects.families import split_of
from rollyard.platform.selection.filters import Sieve
from rollyard.platform.storage.digest import digest_arrays, digest_set
from rollyard.platform.storage.episodes import EpisodeStore, Summary, episodes_per_part
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.store import Store

_QUESTIONS_PER_SHARD = 1000


@dataclass(frozen=True)
class BuildPlan:
    shards: list[Sequence[Unit]]
    views: tuple[str, ...]
    image_size: int
    episodes: int
    raw_failure_rate: float
    filtered: Counter[str]
    data_tag: str
    robots: Robots
    phases: tuple[str, ...]
    looks: tuple[str, ...]
    drawn_by: tuple[str, ...]

    @property
    def question_digests(self) -> dict[str, str]:
        """Of the user's questions with their images, which also proves every image readable."""
        units = [unit for shard in self.shards for unit in shard if isinstance(unit, UserUnit)]
        digests = []
        for unit in units:
            for index, question in enumerate(unit.questions, unit.first):
                picture = question.as_general(unit.file, self.image_size).picture
                arrays = {} if picture is None else {"picture": picture}
                digests.append(digest_arrays(f"{index}{question.model_dump_json()}", arrays))
        return {"questions": digest_set(digests)} if digests else {}


@dataclass(frozen=True, slots=True)
class _Candidate:
    store: Location
    digest: str
    index: int
    summary: Summary


def plan_build(
    stores: Sequence[Store],
    selection: Selection,
    config: RecordConfig,
    questions: Sequence[Location],
    image_size: int | None = None,
) -> BuildPlan:
    if not config.records and (questions or not config.clips):
        raise RollyardError("With --no-records, shards hold clips alone. Leave that flag out.")

    views, image_size = shared_cameras(stores, image_size, config.rate)
    found: dict[str, _Candidate] = {}
    for digest, store in sorted(((s.digest, s) for s in stores), key=lambda pair: pair[0]):
        for index, summary in enumerate(EpisodeStore(store.root).summaries()):
            found.setdefault(summary.id, _Candidate(store.root, digest, index, summary))

    everything = [each.summary for each in found.values()]
    sieve = Sieve(selection)
    chosen = [each for each in found.values() if sieve.passes(each.summary)]
    sieve.require_known()
    if not chosen:
        raise sieve.none_passed()

    leaks = find_leaks(everything)
    kept = [each for each in chosen if each.summary.id not in leaks]
    kept.sort(key=lambda each: each.summary.embodiment)  # a shard holds one robot's arrays
    limits = _clip_limits([each.summary for each in kept], config)
    units = [EpisodeUnit(c.store, c.digest, c.index, n) for c, n in zip(kept, limits, strict=True)]

    # Half a part's worth: small builds then spread over the workers, with few files all the same.
    size = max(episodes_per_part(len(views) * image_size**2) // 2, 1)
    shards: list[Sequence[Unit]] = []
    for _, alike in groupby(zip(kept, units, strict=True), lambda pair: pair[0].summary.embodiment):
        shards += batched((unit for _, unit in alike), size)
    if config.records:
        shards += [[unit] for unit in _general_units(selection, config, questions)]
    failure_rate = sum(each.summary.failed for each in chosen) / len(chosen)
    filtered = +Counter(split_isolation=len(chosen) - len(kept))
    robots = robots_of([(x.store, x.index, x.summary) for x in kept], config.records)
    outside = any(
        x.summary.origin in ("imported", "real") or x.summary.simulator.startswith(ROBOSUITE)
        for x in kept
    )
    tag = "S-mix" if outside else "S-sim"
    tasks = map(built_in_task, sorted({each.summary.task_kind for each in kept}))
    phases = tuple(dict.fromkeys(phase for task in tasks for phase in task.phases))
    return BuildPlan(
        shards=shards,
        views=views,
        image_size=image_size,
        episodes=len(chosen),
        raw_failure_rate=failure_rate,
        filtered=filtered,
        data_tag=tag,
        robots=robots,
        phases=phases,
        looks=tuple(sorted({each.summary.look for each in kept} - {""})),
        drawn_by=tuple(sorted({each.summary.drawn_by for each in kept} - {""})),
    )


def find_leaks(summaries: Sequence[Summary]) -> set[str]:
    """Episodes that would carry held-out knowledge into training, or leave their source's split."""
    splits = {each.id: each.split for each in summaries}
    # A family has a split of its own; any other object is held out if a held-out episode has it.
    held_out = {each.asset for each in summaries if each.split != "train" and not each.procedural}
    held_out -= {""}  # of an episode that names no object
    return {
        each.id
        for each in summaries
        if splits.get(each.source, each.split) != each.split
        or (
            each.split == "train"
            and (split_of(each.asset) != "train" if each.procedural else each.asset in held_out)
        )
    }


def _clip_limits(summaries: Sequence[Summary], config: RecordConfig) -> list[int]:
    """Every clip of a success, and enough of each failure to make up the failure share."""
    limits = [
        len(clip_starts(each.steps_at(config.rate), config)) * config.clips for each in summaries
    ]
    failures = [index for index, each in enumerate(summaries) if each.failed]
    if len(failures) < len(summaries):
        successes = sum(limits) - sum(limits[index] for index in failures)
        wanted = round(successes * config.failure_share / (1 - config.failure_share))
        for rank, index in enumerate(failures):
            limits[index] = wanted * (rank + 1) // len(failures) - wanted * rank // len(failures)
    return limits


def _general_units(
    selection: Selection, config: RecordConfig, files: Sequence[Location]
) -> list[Unit]:
    units: list[Unit] = [
        GeneralUnit(split, first, min(_QUESTIONS_PER_SHARD, count - first))
        for split, count in sorted(config.general.items())
        if split in (selection.split or [split])
        for first in range(0, count, _QUESTIONS_PER_SHARD)
    ]
    first = 0
    for file in files:
        questions = [
            each
            for each in read_questions(file)
            if not selection.split or (each.split or split_of_source(each.facts)) in selection.split
        ]
        for batch in batched(questions, _QUESTIONS_PER_SHARD):
            units.append(UserUnit(file, first, batch))
            first += len(batch)
    return units
