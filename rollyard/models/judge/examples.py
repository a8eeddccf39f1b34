"""The judge's training examples: single frames of the clips."""

from collections.abc import Sequence

import numpy as np
import torch

from rollyard.models.card import Card
from rollyard.models.judge.network import JudgeBatch
from rollyard.models.text import tokenize
from rollyard.platform.records.shard import Shard


class JudgeExamples:
    def __init__(self, shards: Sequence[Shard], card: Card, loaders: int = 0) -> None:
        self._clips = [
            (shard, clip)
            for shard in shards
            for clip in shard.clips
            if clip.provenance.split == "train"
        ]

    def __len__(self) -> int:
        return len(self._clips)

    def fitted(self, card: Card) -> Card:
        return card

    def batch(self, card: Card, random: np.random.Generator, size: int, share: slice) -> JudgeBatch:
        drawn = random.integers((len(self._clips), card.data.clip_future), size=(size, 2))[share]
        frames = [(*self._clips[index], step) for index, step in drawn]
        views = [
            [shard.views[name][clip.future[step]] for name in card.data.views]
            for shard, clip, step in frames
        ]
        return JudgeBatch(
            views=torch.from_numpy(np.array(views)),
            target=tokenize([clip.target for _, clip, _ in frames]),
            lifted=torch.tensor([clip.lifted[step] for _, clip, step in frames]),
        )
