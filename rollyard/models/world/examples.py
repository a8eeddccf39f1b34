"""The world model's training examples: the shards' clips."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from rollyard.models.card import Card
from rollyard.models.judge.examples import JudgeExamples
from rollyard.models.scaling import fit_scale, normalise
from rollyard.models.world.network import Past, WorldBatch
from rollyard.models.world.state import lag_features, state_features
from rollyard.platform.records.shard import Shard


@dataclass(frozen=True, slots=True)
class _Example:
    shard: Shard
    rows: list[int]  # the context, then the future
    state: np.ndarray
    controls: np.ndarray
    lag: np.ndarray


class WorldExamples:
    def __init__(self, shards: Sequence[Shard], card: Card, loaders: int = 0) -> None:
        config = card.models.world
        self._judge = JudgeExamples(shards, card)
        self._examples = []
        for shard in shards:
            if not (shard.measured and shard.executed):
                continue
            states = state_features(shard.measured)
            lags = lag_features(shard.measured, shard.executed)
            for clip in shard.clips:
                if clip.provenance.split == "train":
                    future = list(clip.future[: config.interval])
                    rows = [*clip.context[-config.context :], *future]
                    controls = np.array(clip.controls[: config.interval])
                    state = states[clip.context[-1]]
                    self._examples.append(_Example(shard, rows, state, controls, lags[future]))

    def __len__(self) -> int:
        return len(self._examples)

    def fitted(self, card: Card) -> Card:
        scales = card.scales or {
            name: fit_scale(np.array([getattr(each, name) for each in self._examples]), floor)
            for name, floor in (("state", 0.02), ("controls", 0.03), ("lag", 0.01))
        }
        return card.model_copy(update={"scales": scales})

    def batch(self, card: Card, random: np.random.Generator, size: int, share: slice) -> WorldBatch:
        drawn = [self._examples[index] for index in random.integers(len(self), size=size)[share]]
        video = [
            [[each.shard.views[name][row] for name in card.data.views] for row in each.rows]
            for each in drawn
        ]
        frames, context = torch.from_numpy(np.array(video)), card.models.world.context

        def numbers(name: str) -> torch.Tensor:
            values = np.array([getattr(each, name) for each in drawn])
            return torch.from_numpy(normalise(values, card.scales[name]))

        return WorldBatch(
            past=Past(frames[:, :context], numbers("state"), numbers("controls")),
            frames=frames[:, context:],
            lag=numbers("lag"),
            judge=self._judge.batch(card, random, size, share),
        )
