"""What a world model reads of the rollouts so far, and the cache that saves reading it again."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import groupby

import numpy as np
from torch import Tensor

from rollyard.models.card import Card
from rollyard.models.training.cuda_graphs import BatchGraphs
from rollyard.models.training.learner import join_arrays, rows_of, to_device
from rollyard.models.vision import DeviceViews, kept_on, views_on
from rollyard.models.world.backbones.interface import Text
from rollyard.models.world.chunks import LEAD_IN, SPAN, Chunks, without_video
from rollyard.models.world.network import Past, WorldNetwork
from rollyard.models.world.sight import calibrations
from rollyard.platform.core.case import Case
from rollyard.platform.core.episode import ArmTrack
from rollyard.platform.core.observation import ArmState, Observation
from rollyard.platform.records.controls import INTERVAL

type _Places = Sequence[tuple[Rollout, int]]  # one chunk of each rollout, by its last frame


@dataclass(frozen=True)
class Seen:
    """One chunk of each of some rollouts, on the device."""

    last_frame: Tensor  # uint8 [B, V, H, W, 3]
    clean: Chunks
    memory: Tensor | None = None  # its keys and values, if they are cached


@dataclass(frozen=True)
class _Unread:
    clips: Tensor  # uint8 [B, LEAD_IN, V, H, W, 3]
    numbers: Chunks
    text: Text


@dataclass
class Rollout:
    """What has been seen decides all that follows. The cache only saves computing it again."""

    case: Case
    text: str
    seen: list[Observation]
    # By a chunk's last frame, the batch that it was read in, and its row there.
    cache: dict[int, tuple[Seen, int]] = field(default_factory=dict)

    def ending_at(self, end: int, count: int) -> list[Observation]:
        """Before the start, the first frame stands in, as it does in the clips."""
        return [self.seen[max(frame, 0)] for frame in range(end + 1 - count, end + 1)]


class Context:
    def __init__(self, network: WorldNetwork, card: Card, graphs: BatchGraphs) -> None:
        self._network, self._card, self._like = network, card, network.state_head.weight
        self._graphs, self._read = graphs, lru_cache(maxsize=4)(network.backbone.read)

    def window(self, rollouts: Sequence[Rollout], cached: bool) -> list[Seen]:
        """The first frame, and then the latest chunks."""
        # It also stands in for every frame before the start, so it is sent to the device once.
        if new := [x.seen for x in rollouts if not isinstance(x.seen[0].views, DeviceViews)]:
            firsts = kept_on(self._like.device, [each[0] for each in new])
            for seen, first in zip(new, firsts, strict=True):
                seen[0] = first

        ages = range(INTERVAL * (self._network.config.context - 1), -1, -INTERVAL)
        windows = [[0, *(max(len(each.seen) - 1 - age, 0) for age in ages)] for each in rollouts]
        for rollout, ends in zip(rollouts, windows, strict=True):
            rollout.cache = {end: kept for end, kept in rollout.cache.items() if end in ends}

        places = ([*zip(rollouts, ends, strict=True)] for ends in zip(*windows, strict=True))
        return [self._recalled(x) if cached else self._encoded(*self._observed(x)) for x in places]

    def earlier(self, rollouts: Sequence[Rollout]) -> Tensor | None:
        """The frames of the model's memory, if it has one."""
        if not (ages := self._network.config.memory_ages):
            return None
        places = ((x, len(x.seen) - 1 - INTERVAL * age) for x in rollouts for age in ages)
        frames = [rollout.ending_at(end, 1)[0] for rollout, end in places]
        return views_on(self._like.device, frames).unflatten(0, (-1, len(ages)))

    def past(self, window: Sequence[Seen], text: Text, earlier: Tensor | None) -> Past:
        network = self._network
        memories = [
            network.remember(each.clean, text) if each.memory is None else each.memory
            for each in window
        ]
        return network.past(memories, window[0].clean, window[-1].clean, text, earlier)

    def keep(self, rollouts: Sequence[Rollout], clips: Tensor, numbers: Chunks) -> None:
        """The chunk that each is about to see. `clips` are uint8 `[B, LEAD_IN, V, H, W, 3]`."""
        self._cache([(each, len(each.seen) - 1 + INTERVAL) for each in rollouts], clips, numbers)

    def text(self, rollouts: Sequence[Rollout]) -> Text:
        return self._read(tuple(each.text for each in rollouts))

    def numbers(self, rollouts: Sequence[Rollout], *tracks: ArmTrack) -> Chunks:
        """From the measured and the commanded spans, one rollout's after another's."""
        rows = np.arange(len(rollouts) * SPAN).reshape(-1, 1, SPAN)
        cases, body = [each.case for each in rollouts], rollouts[0].case.embodiment.key
        cameras = [x.calibration or calibrations(dict.fromkeys(x.embodiment.views)) for x in cases]
        return to_device(without_video(tracks, rows, cameras, self._card, body), self._like)

    def _recalled(self, places: _Places) -> Seen:
        if new := [(rollout, end) for rollout, end in places if end not in rollout.cache]:
            self._cache(new, *self._observed(new))

        parts = []
        for _, group in groupby((each.cache[end] for each, end in places), lambda x: id(x[0])):
            batches, rows = zip(*group, strict=True)
            parts.append(rows_of(batches[0], rows))
        return join_arrays(parts) if len(parts) > 1 else parts[0]

    def _cache(self, places: _Places, clips: Tensor, numbers: Chunks) -> None:
        unread = _Unread(clips, numbers, self.text([each for each, _ in places]))
        seen = self._graphs.run(self._remembered, unread, numbers.body)
        for row, (rollout, end) in enumerate(places):
            rollout.cache[end] = seen, row

    def _remembered(self, unread: _Unread) -> Seen:
        seen = self._encoded(unread.clips, unread.numbers)
        return replace(seen, memory=self._network.remember(seen.clean, unread.text))

    def _encoded(self, clips: Tensor, numbers: Chunks) -> Seen:
        return Seen(clips[:, -1], replace(numbers, video=self._network.encode(clips[:, None])))

    def _observed(self, places: _Places) -> tuple[Tensor, Chunks]:
        frames = [each for rollout, end in places for each in rollout.ending_at(end, LEAD_IN)]
        clips = views_on(self._like.device, frames).unflatten(0, (-1, LEAD_IN))

        spans = [each for rollout, end in places for each in rollout.ending_at(end, SPAN)]
        tracks = map(track_of, ([x.state for x in spans], [x.commanded for x in spans]))
        numbers = self.numbers([each for each, _ in places], *tracks)
        return clips, numbers


def track_of(states: Sequence[ArmState]) -> ArmTrack:
    """Without the set-points between frames. The last state decides whether a track has them."""
    return ArmTrack.of([*states[:-1], replace(states[-1], via=None)])
