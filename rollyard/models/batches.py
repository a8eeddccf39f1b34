"""Which examples a step trains on: a function of the seed and the step, for any worker count."""

from typing import Any

from rollyard.models.card import Card
from rollyard.models.config import TrainerConfig
from rollyard.models.learner import Examples
from rollyard.platform.errors import RollyardError
from rollyard.platform.records.record import KINDS
from rollyard.platform.records.shard import Shard
from rollyard.platform.records.shard_set import ShardSet
from rollyard.platform.seeding import random_stream

_PASSES = 3  # over the windows, so that training does not end on one window alone


class Batches:
    """Keeps one window of shards in memory, with the general questions beside it."""

    def __init__(
        self, shards: ShardSet, kind: type[Examples], card: Card, config: TrainerConfig
    ) -> None:
        self._shards, self._kind, self._card, self._config = shards, kind, card, config
        self._records = KINDS if card.kind == "sys1" else ()

        parts, general = shards.training_parts()
        self._general = [Shard.read(part) for part in general] if self._records else []
        needed = "records.T" if self._records else "clips."
        self._parts = [p for p in parts if any(key.startswith(needed) for key in p.commit.counts)]
        size = sum(shards.size_in_memory(part) for part in self._parts)
        self._windows = min(int(size / (config.memory_gb * 1e9)) + 1, len(self._parts))
        self._loaded: tuple[int, Examples] | None = None

    def examples(self, step: int) -> Examples:
        turn = step * _PASSES * self._windows // self._config.steps if self._windows > 1 else 0
        if not self._loaded or self._loaded[0] != turn:
            self._loaded = None
            self._loaded = turn, self._load(turn)
        return self._loaded[1]

    def batch(self, card: Card, step: int, rank: int, workers: int) -> Any:
        random = random_stream("batch", self._config.seed, step)
        share = slice(rank, None, workers)
        return self.examples(step).batch(card, random, self._config.batch, share)

    def _load(self, turn: int) -> Examples:
        sweep, window = divmod(turn, self._windows or 1)
        order = random_stream("windows", self._config.seed, sweep).permutation(len(self._parts))
        chosen = sorted(order[window :: self._windows or 1])
        shards = [Shard.read(self._parts[index], self._records) for index in chosen]

        examples = self._kind([*shards, *self._general], self._card)
        if not len(examples):
            raise RollyardError(
                f"{self._shards.store.root} has nothing of the train split for {self._card.kind} "
                "to learn from. Build it from episodes collected with --split train."
            )
        return examples
