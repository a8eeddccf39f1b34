"""What `select` takes, in which splits and parts. It reads the stores' indexes alone."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self, get_args

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt, model_validator

from rollyard.platform.core.case import SceneCase, Split
from rollyard.platform.core.episode import EpisodeInfo
from rollyard.platform.core.seeding import drawn_by_share
from rollyard.platform.scenes.objects.families import split_of
from rollyard.platform.selection.filters import EpisodeFilter, Sieve
from rollyard.platform.selection.merge import Merged, hashed
from rollyard.platform.selection.objects import merged_objects
from rollyard.platform.storage.episodes import Described, PartFiller, Summary, pack_episodes
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.part import Contents
from rollyard.platform.storage.store import LICENCE_FILE

_SPLITS: tuple[Split, ...] = get_args(Split.__value__)


class SelectSettings(EpisodeFilter):
    limit: PositiveInt | None = None
    """A random sample of at most this many of the episodes that pass the filters."""
    splits: dict[Split, NonNegativeFloat] = {}
    """Draw the splits anew, before --split filters: such as train=8,dev=1,test=1."""
    seed: int = 0
    """Of the sample and the splits."""

    @model_validator(mode="after")
    def _has_a_share(self) -> Self:
        if self.splits and not any(self.splits.values()):
            raise ValueError("--splits needs a share above 0")
        return self


@dataclass(frozen=True)
class SelectJob:
    episodes: Merged
    splits: np.ndarray  # of each episode, as an index into _SPLITS
    parts: list[range]  # of episodes. Each is one unit of the work.

    def produce(self, units: range) -> Contents:
        episodes = []
        for number in (each for unit in units for each in self.parts[unit]):
            episode = self.episodes.load(number)
            case = episode.info.case.model_copy(update={"split": _SPLITS[self.splits[number]]})
            episodes.append(replace(episode, info=episode.info.model_copy(update={"case": case})))
        return pack_episodes(episodes, Counter(f"split.{x.info.case.split}" for x in episodes))


def plan_selection(
    everything: Merged, settings: SelectSettings
) -> tuple[SelectJob, dict[str, bytes]]:
    """Also gives the files that go beside the parts."""
    splits, sieve = _splits(everything, settings), Sieve(settings)
    passes, ranks = np.zeros(len(everything), bool), np.zeros(len(everything), np.uint64)
    for number, each in enumerate(everything.described()):
        summary = replace(Summary.of(each.info, each.frames), split=_SPLITS[splits[number]])
        passes[number], ranks[number] = sieve.passes(summary), hashed(settings.seed, summary.id)
    sieve.require_known()
    if not passes.any():
        raise sieve.none_passed()

    # By a rank of its own, so that a larger sample holds the smaller one.
    passed = np.flatnonzero(passes)
    taken = np.sort(passed[ranks[passed].argsort(kind="stable")[: settings.limit]])
    chosen, filler, parts = everything.taken(taken), PartFiller(), list[range]()
    shown: dict[Location, set[str]] = defaultdict(set)
    for number, each in enumerate(chosen.described()):
        root, case = chosen.root_of(number), each.info.case
        if isinstance(case, SceneCase):
            shown[root] |= {x.asset for x in case.scene.objects}
        is_first = filler.begins_part(_layout(each, root), each.pixels * 3)
        parts.append(range(number if is_first else parts.pop().start, number + 1))

    licence = {LICENCE_FILE: text} if (text := chosen.licence_text) else {}
    return SelectJob(chosen, splits[taken], parts), merged_objects(shown) | licence


def _layout(episode: Described, root: Location) -> object:
    """A part joins its episodes' arrays, so they must be of one kind."""
    return root, episode.info.credit, episode.info.case.embodiment


def _splits(episodes: Merged, settings: SelectSettings) -> np.ndarray:
    """A replay takes its source's split, wherever that source is among the episodes."""
    splits, sources = np.zeros(len(episodes), np.uint8), np.zeros(len(episodes), np.uint64)
    for number, each in enumerate(episodes.described()):
        splits[number] = _SPLITS.index(_split(each.info, settings.splits, settings.seed))
        sources[number] = hashed(each.info.source)

    order = episodes.rows["id"].argsort()
    nearest = order[episodes.rows["id"][order].searchsorted(sources).clip(max=len(order) - 1)]
    return np.where(episodes.rows["id"][nearest] == sources, splits[nearest], splits)


def _split(info: EpisodeInfo, shares: Mapping[Split, float], seed: int) -> Split:
    """By the scene, which a replay shares with its source, even one in another store.

    `build` keeps held-out objects out of training, so a user's object has one split for all of its
    episodes, and a held-out family never moves to train.
    """
    case, subject = info.case, info.case.subject
    if not shares:
        return case.split
    if subject and subject.colour is None:
        return drawn_by_share(shares, "splits", seed, subject.asset)
    drawn = drawn_by_share(shares, "splits", seed, case.scene_id)
    return (split_of(subject.asset) or case.split) if subject and drawn == "train" else drawn
