"""`rollyard list`"""

from dataclasses import dataclass
from sys import intern

from pydantic import BaseModel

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
    time: float | None = None  # s
    stage: str | None = None
    explanation: str | None = None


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
                    failure=ListedFailure(summary.failure) if summary.failed else None,
                    instruction=intern(summary.instruction),
                )
            )
    sieve.require_known()
    return ListResult(episodes=listed)
