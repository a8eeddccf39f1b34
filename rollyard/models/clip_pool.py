"""One split's clips of shards with the same robot and cameras, their rows numbered through."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from rollyard.models.world.sight import calibrations
from rollyard.platform.core.case import Split
from rollyard.platform.core.embodiment import Camera
from rollyard.platform.core.episode import ArmTrack
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.records.shard import FIELDS, TRACKS, Shard


class ClipPool:
    def __init__(self, shards: Sequence[Shard], split: Split = "train") -> None:
        self._shards = shards
        self._views = [[s.views[name] for name in sorted(s.views)] for s in shards]
        self._starts = np.cumsum([0, *(len(views[0]) for views in self._views)])
        own = [[c for c in shard.clips if c.provenance.split == split] for shard in shards]

        self.clips = [clip for clips in own for clip in clips]
        self.offsets = np.repeat(self._starts[:-1], [*map(len, own)])  # of each clip's rows
        measured, executed = ([getattr(shard, track) for shard in shards] for track in TRACKS)
        self.tracks = _joined(measured), _joined(executed)
        failed = np.array([clip.failure for clip in self.clips], bool)
        self.body = shards[0].clips[0].body or ""
        judged = [clip.known is None or any(clip.known) for clip in self.clips]
        # With none, the judge's inverse dynamics may still have something to learn.
        self.for_judge = np.flatnonzero(judged) if any(judged) else np.arange(len(self.clips))
        self._failed, self._lengths = failed, np.array([len({*x.future}) for x in self.clips])

    def draw(
        self, random: np.random.Generator, size: int, frames: int, failure_share: float | None
    ) -> np.ndarray:
        """A clip counts for as many of its next `frames` as come before its episode's end."""
        weights = self._lengths.clip(max=frames).astype(float)
        if failure_share is not None:
            self._balance(weights, failure_share)
        return random.choice(len(weights), size, p=weights / weights.sum())

    @cached_property
    def progress(self) -> np.ndarray:
        """For each row, or NaN."""
        return np.concatenate([shard.progress for shard in self._shards])

    @cached_property
    def endings(self) -> np.ndarray:
        """Those of `for_judge` that run past their episode's end."""
        futures = [self.clips[index].future for index in self.for_judge]
        return self.for_judge[[each[-1] == each[-2] for each in futures]]

    @cached_property
    def for_progress(self) -> np.ndarray:
        """The clips that tell their progress in frames of which no verdict tells anything."""
        pairs = zip(self.clips, self.offsets, strict=True)
        return np.flatnonzero(
            [not all(x.known or ()) and np.isfinite(self.progress[at + x.first]) for x, at in pairs]
        )

    def cameras(self, picks: np.ndarray) -> list[Sequence[Camera]]:
        shards = self._starts.searchsorted(self.offsets[picks], side="right") - 1
        pairs = zip(shards, picks, strict=True)
        found = (self._shards[k].cameras_at(self.clips[index].first) for k, index in pairs)
        return [calibrations(each) for each in found]

    def _balance(self, weights: np.ndarray, failure_share: float) -> None:
        for clips, share, name in (
            (~self._failed, 1 - failure_share, "successes"),
            (self._failed, failure_share, "failures"),
        ):
            if share and not clips.any():
                raise RollyardError(
                    f"A failure share of {failure_share} needs clips of {name}, and the shards "
                    "have none. Build them from episodes of both kinds, or change "
                    "models.world.learning.failure_share."
                )
            weights[clips] *= share / max(weights[clips].sum(), 1)

    def frames(self, rows: np.ndarray) -> np.ndarray:
        """uint8 `[*rows.shape, V, H, W, 3]`, with the views in the order of their names."""
        shards = self._starts.searchsorted(rows.ravel(), side="right") - 1
        places = zip(shards, rows.ravel() - self._starts[shards], strict=True)
        frames = np.stack([view[row] for shard, row in places for view in self._views[shard]])
        return frames.reshape(*rows.shape, -1, *frames.shape[1:])


def clip_pools(shards: Sequence[Shard], split: Split = "train") -> list[ClipPool]:
    alike = defaultdict(list)
    for shard in (each for each in shards if each.clips):
        cameras = frozenset((name, view.shape[1]) for name, view in shard.views.items())
        alike[cameras, shard.clips[0].body].append(shard)
    return [pool for each in alike.values() if (pool := ClipPool(each, split)).clips]


def choose_pool(pools: Sequence[ClipPool], random: np.random.Generator) -> ClipPool:
    """In proportion to their clips."""
    sizes = np.array([len(pool.clips) for pool in pools])
    return pools[random.choice(len(pools), p=sizes / sizes.sum())]


def _joined(tracks: Sequence[ArmTrack]) -> ArmTrack:
    names = (name for name in FIELDS if getattr(tracks[0], name) is not None)
    return ArmTrack(**{k: np.concatenate([getattr(each, k) for each in tracks]) for k in names})
