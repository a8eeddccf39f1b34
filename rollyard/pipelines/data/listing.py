"""`rollyard list`"""

from dataclasses import dataclass
from sys import intern

from pydantic import BaseModel

from rollyard.platform.core.episode import EpisodeInfo
from rollyard.platform.rollout.diagnosis.labels import failure_of
from rollyard.platform.selection.filters import EpisodeFilter, Sieve
from rollyard.platform.storage.episodes import EpisodeStore, Summary
from rollyard.platform.storage.location import Location


class ListConfig(EpisodeFilter):
    """List a store's episodes, with their outcomes and failures."""

    store: Location
    """Episodes, failures or a run."""


@dataclass(frozen=True, slots=True)
class ListedFailure:
    family: str
    time: float  # s
    stage: str
    explanation: str


@dataclass(frozen=True, slots=True)
class ListedEpisode:
    index: int  # in `EpisodeStore`
    id: str
    task: str
    split: str
    frames: int
    outcome: str
    progress: float | None  # the furthest that it got, if its task can tell
    failure: ListedFailure | None
    corrects: str | None  # the id of the failure that it recovers from
    instruction: str


class ListResult(BaseModel):
    episodes: list[ListedEpisode]


def list_(config: ListConfig) -> ListResult:
    """Reads no frames, and needs no Ray."""
    store, sieve, listed = EpisodeStore(config.store), Sieve(config), []
    for index, (each, progress) in enumerate(zip(store.described(), store.progress(), strict=True)):
        if sieve.passes(summary := Summary.of(each.info, each.frames)):
            listed.append(
                ListedEpisode(
                    index=index,
                    id=summary.id,
                    task=intern(summary.task_kind),
                    split=summary.split,
                    frames=summary.frames,
                    outcome=str(summary.outcome),
                    progress=progress,
                    failure=_failure(store, index, each.info, summary) if summary.failed else None,
                    corrects=each.info.correction.of if each.info.correction else None,
                    instruction=intern(summary.instruction),
                )
            )
    sieve.require_known()
    return ListResult(episodes=listed)


def _failure(store: EpisodeStore, index: int, info: EpisodeInfo, summary: Summary) -> ListedFailure:
    failure = info.failure or failure_of(store.load(index, images=False))
    assert failure
    return ListedFailure(summary.failure, failure.time, intern(failure.stage), failure.explanation)
