"""The report's section on an episode store."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from itertools import zip_longest

import numpy as np

from rollyard.pipelines.data.perturb import Yield, summarise_replays
from rollyard.pipelines.report.blocks import Bar, Figure, Gallery, Section, Table, share_table
from rollyard.pipelines.report.media import video
from rollyard.pipelines.report.words import outcome_words
from rollyard.platform.core.episode import Episode, Failure
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.task import task_of
from rollyard.platform.rollout.diagnosis.labels import failure_of
from rollyard.platform.storage.episodes import EpisodeStore, Summary
from rollyard.platform.storage.location import locate
from rollyard.platform.storage.store import Store


def varied[T](items: Sequence[T], key: Callable[[T], Hashable], count: int) -> list[int]:
    """The indexes of `count` items, taking each kind in turn."""
    kinds = defaultdict(list)
    for index, item in enumerate(items):
        kinds[key(item)].append(index)
    return [i for turn in zip_longest(*kinds.values()) for i in turn if i is not None][:count]


def episode_figure(episode: Episode, label: str) -> Figure:
    info = episode.info
    words = " Then: ".join(goal.instruction for goal in info.case.goals)
    staged = sorted({each.kind.replace("_", " ") for each in info.case.disturbances})
    caption = f"“{words}”" * bool(words) + (f" Staged: {', '.join(staged)}." if staged else "")

    if change := info.perturbation:
        caption = f"Offset by {1000 * np.linalg.norm(change.offset):.0f} mm." * any(change.offset)
    if failure := failure_of(episode):
        caption += f" {failure_words(failure)}"
    film = video(episode, failure.time if failure else None)
    return Figure(film, f"{label}: {outcome_words(info.outcome)}", caption)


def failure_words(failure: Failure) -> str:
    return f"At {failure.time:.1f} s: {failure.explanation}"


def episodes_section(store: Store, neighbours: Sequence[Store], examples: int) -> Section:
    episodes = EpisodeStore(store.root)
    frames = sum(entry.frames for entry in store.entries)
    summary = f"{len(episodes):,} episodes, {frames:,} frames."
    if store.manifest.command == "perturb":
        return _replays(store, episodes, neighbours, summary, examples)

    if store.manifest.command == "import":
        return _imports(store, episodes, summary, examples)

    kinds = [
        (each.outcome, next(iter(task_of(each.case).facets(each.case).values())))
        for each in episodes.infos()
    ]
    shown = [episodes[index] for index in varied(kinds, lambda kind: kind, examples)]
    gallery = Gallery("Episodes", [[episode_figure(each, each.info.policy)] for each in shown])
    return Section(f"Episodes: {store.root.name}", summary, (), _balance(episodes), [gallery])


def _imports(store: Store, episodes: EpisodeStore, summary: str, examples: int) -> Section:
    summaries, config = episodes.summaries(), store.manifest.config
    summary += f" From {config['source']}, at {config['fps']:g} Hz. Licence: {config['licence']}."
    notices = []
    if skipped := store.counts["skipped"]:
        notices.append(f"{skipped} bad episodes were skipped. The same import lists them.")
    if summaries:
        robot = next(episodes.infos()).case.embodiment
        summary += f" It is of {robot}."
        if not any(each.commanded for each in robot.action):
            notices.append("It has no commands: the measured motion stands in.")

    counts = {
        "Outcome": Counter(outcome_words(each.outcome) for each in summaries),
        "Split": Counter(each.split for each in summaries),
        "Instruction": Counter(each.instruction or "none" for each in summaries),
    }
    shown = (episodes[i] for i in varied(summaries, lambda x: (x.outcome, x.instruction), examples))
    rows = [[episode_figure(x, x.info.name)] for x in shown]
    tables = [share_table(heading, each, most=7) for heading, each in counts.items()]
    return Section(
        f"Imported: {store.root.name}", summary, notices, tables, [Gallery("Episodes", rows)]
    )


def _balance(episodes: EpisodeStore) -> list[Table]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for info in episodes.infos():
        counts["Outcome"][outcome_words(info.outcome)] += 1
        for heading, value in task_of(info.case).facets(info.case).items():
            counts[heading][value] += 1
    return [share_table(heading, each, most=7) for heading, each in counts.items()]


def _replays(
    store: Store, episodes: EpisodeStore, neighbours: Sequence[Store], summary: str, examples: int
) -> Section:
    result, summaries = summarise_replays(store), episodes.summaries()
    sources = _find_sources(store, neighbours)
    places = {each.id: index for index, each in enumerate(sources.summaries())} if sources else {}

    failures = sorted(
        (index for index, each in enumerate(summaries) if not each.success),
        key=lambda index: (
            -result.families[summaries[index].family],
            -result.outcomes[summaries[index].outcome],
        ),
    )
    rows = []
    for rank in _unlike([summaries[each] for each in failures], examples):
        replay = summaries[failures[rank]]
        rows.append(
            [
                episode_figure(
                    episodes[failures[rank]], f"Replayed with {replay.family.replace('_', ' ')}"
                )
            ]
        )
        if sources and replay.source in places:
            rows[-1].insert(0, episode_figure(sources[places[replay.source]], "Source"))

    missing = "The source store has moved. Name it too, to see each failure beside its source."
    return Section(
        f"Failures: {store.root.name}",
        f"{summary} {result.failures:,} verified failures came of {result.replays:,} replays."
        + f" {result.corrections:,} have a verified correction." * bool(result.corrections),
        [missing] * (sources is None),
        [
            _yields("Yield by family", result.yield_by_family),
            _yields("Misses by offset", result.yield_by_offset),
            share_table("Outcome", {outcome_words(k): v for k, v in result.outcomes.items()}),
        ],
        [Gallery("Each failure beside its source", rows)],
    )


def _unlike(kinds: Sequence[Summary], count: int) -> list[int]:
    """Each of the task and the family that have been shown least so far."""
    left, shown, chosen = dict(enumerate(kinds)), Counter[str](), list[int]()
    while left and len(chosen) < count:
        chosen.append(min(left, key=lambda x: shown[left[x].task_kind] + shown[left[x].family]))
        kind = left.pop(chosen[-1])
        shown.update([kind.task_kind, kind.family])
    return chosen


def _yields(heading: str, yields: dict[str, Yield]) -> Table:
    rows = [(name, each.replays, each.failures, Bar(each.rate)) for name, each in yields.items()]
    return Table(heading, ("", "Replays", "Failures", "Yield"), rows)


def _find_sources(store: Store, neighbours: Sequence[Store]) -> EpisodeStore | None:
    """Among the report's other stores, or where it was when the replays were made."""
    for other in neighbours:
        if other.digest == store.manifest.inputs["store"]:
            return EpisodeStore(other.root)
    try:
        return EpisodeStore(locate(store.manifest.config["store"]))
    except RollyardError:
        return None
