"""Turns a run of planned units, episodes or general questions, into one shard."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from rollyard.platform.core.case import Split
from rollyard.platform.core.episode import SIMULATOR, Episode
from rollyard.platform.core.seeding import random_stream, stable_id
from rollyard.platform.records.clips import make_clips
from rollyard.platform.records.config import RecordConfig
from rollyard.platform.records.demonstrated import action_chunks, demonstrated_records
from rollyard.platform.records.quality import (
    episode_fault,
    reproduces,
    sound_records,
)
from rollyard.platform.records.questions.general import make_general
from rollyard.platform.records.questions.user_file import Question
from rollyard.platform.records.record import Record
from rollyard.platform.records.resampling import Resampling
from rollyard.platform.records.shard_packer import ShardPacker
from rollyard.platform.records.taught.maker import maker_of
from rollyard.platform.rollout.diagnosis.labels import failure_of, with_failure
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.storage.episodes import EpisodeStore
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.part import Contents


@dataclass(frozen=True, slots=True)
class EpisodeUnit:
    store: Location
    digest: str  # of the store, so that a worker never reuses what it read of an older one
    index: int
    clips: int  # at most


@dataclass(frozen=True, slots=True)
class GeneralUnit:
    """Built-in questions `first` up to `first + count` of a split."""

    split: Split
    first: int
    count: int


@dataclass(frozen=True, slots=True)
class UserUnit:
    file: Location
    first: int
    questions: Sequence[Question]


type Unit = EpisodeUnit | GeneralUnit | UserUnit


def build_shard(units: Sequence[Unit], config: RecordConfig, image_size: int) -> Contents:
    packer = ShardPacker()
    for unit in units:
        match unit:
            case EpisodeUnit():
                episodes, catalogue = _open(unit.store, unit.digest)
                episode, resampling = episodes[unit.index], Resampling(image_size, config.rate)
                chunks = action_chunks(episode, resampling, config.horizon_of(episode.embodiment))
                episode = resampling.episode(with_failure(episode, failure_of(episode)))
                add_episode(packer, episode, catalogue, config, unit.clips, chunks)
            case GeneralUnit():
                for index in range(unit.first, unit.first + unit.count):
                    name = stable_id("general", config.seed, unit.split, index)
                    general = make_general(config.seed, unit.split, index, image_size)
                    packer.add_general(name, general, random_stream(name))
            case UserUnit():
                for index, question in enumerate(unit.questions, unit.first):
                    name = stable_id("user", config.seed, index, question.question)
                    general = question.as_general(unit.file, image_size)
                    packer.add_general(name, general, random_stream(name))
    return packer.contents()


def add_episode(
    packer: ShardPacker,
    episode: Episode,
    catalogue: Catalogue,
    config: RecordConfig,
    clips: int,
    chunks: Sequence[np.ndarray] = (),
) -> None:
    random = random_stream("build", config.seed, episode.info.id)
    maker = maker_of(episode.info.case)
    fault = episode_fault(episode) or (maker.flaw_of(episode) if maker else None)
    if not fault and episode.info.simulator == SIMULATOR and random.random() < config.replay_share:
        packer.counts["checked.replay"] += 1
        fault = None if reproduces(episode, catalogue) else "replay"
    if fault:
        packer.counts[f"filtered_episodes.{fault}"] += 1
        return

    records = list[Record]()
    if config.records and maker and episode.info.simulator == SIMULATOR:
        records = maker(episode, catalogue, config, random, packer.counts).records()
    elif config.records:
        shown = demonstrated_records(episode, chunks, packer.counts)
        records = sound_records(episode, shown, packer.counts)
    packer.add_episode(episode, records, make_clips(episode, config, clips, random))


@lru_cache(maxsize=1)
def _open(store: Location, digest: str) -> tuple[EpisodeStore, Catalogue]:
    return EpisodeStore(store), Catalogue.of_store(store)
