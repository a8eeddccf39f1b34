"""Which examples a step trains on: a function of the seed and the step, for any worker count."""

import gc
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from rollyard.models.card import Card
from rollyard.models.config import TrainerConfig
from rollyard.models.learner import Examples
from rollyard.models.loading import map_in_processes
from rollyard.platform.errors import RollyardError
from rollyard.platform.records.record import KINDS
from rollyard.platform.records.shard import Shard
from rollyard.platform.records.shard_set import ShardSet
from rollyard.platform.seeding import random_stream
from rollyard.platform.store.part import Part

_PASSES = 3  # over the windows, so that training does not end on one window alone


class Batches:
    """Keeps one window of shards in memory, with the general questions beside it."""

    def __init__(
        self, sets: Sequence[ShardSet], kind: type[Examples], card: Card, config: TrainerConfig
    ) -> None:
        self._root, self._kind, self._card, self._config = sets[0].store.root, kind, card, config
        self._records = KINDS if card.kind == "sys1" else ()

        self._parts, self._general, size = list[Part](), list[Shard](), 0
        needed = "records.T" if self._records else "clips."
        for shards in sets:
            parts, general = shards.training_parts()
            parts = [p for p in parts if any(key.startswith(needed) for key in p.commit.counts)]
            if not parts:
                raise self._nothing_in(shards.store.root)
            self._parts += parts
            self._general += [Shard.read(part) for part in general if self._records]
            size += sum(map(shards.size_in_memory, parts))
        self._windows = min(int(size / (config.memory_gb * 1e9)) + 1, len(self._parts))
        self._loaded: tuple[int, Examples] | None = None

    def examples(self, turn: int = 0) -> Examples:
        if not self._loaded or self._loaded[0] != turn:
            self._loaded = None
            gc.unfreeze()
            gc.collect()
            # The collector would walk these millions of small objects again and again.
            gc.disable()
            try:
                self._loaded = turn, self._load(turn)
            finally:
                gc.freeze()
                gc.enable()
        return self._loaded[1]

    def stream(self, card: Card, rank: int, workers: int) -> Iterator[Any]:
        """This worker's share of the batch of each step."""
        turns = _PASSES * self._windows if self._windows > 1 else 1
        config, share = self._config, slice(rank, None, workers)

        def make(turn: int, steps: list[int], index: int) -> Any:
            random = random_stream("batch", config.seed, steps[index])
            return self.examples(turn).batch(card, random, config.batch, share)

        for turn, group in groupby(range(config.steps), lambda step: step * turns // config.steps):
            steps = list(group)
            self.examples(turn)
            yield from map_in_processes(partial(make, turn, steps), len(steps), config.loaders)

    def _load(self, turn: int) -> Examples:
        sweep, window = divmod(turn, self._windows)
        order = random_stream("windows", self._config.seed, sweep).permutation(len(self._parts))
        chosen = [self._parts[index] for index in sorted(order[window :: self._windows])]
        with ThreadPoolExecutor(self._config.loaders or 1) as pool:
            shards = list(pool.map(partial(Shard.read, kinds=self._records), chosen))

        examples = self._kind([*shards, *self._general], self._card, self._config.loaders)
        if not len(examples):
            raise self._nothing_in(self._root)
        return examples

    def _nothing_in(self, root: Path) -> RollyardError:
        return RollyardError(
            f"{root} has nothing of the train split for {self._card.kind} to learn from. Build it "
            "from episodes collected with --split train"
            f"{'' if self._records else ', and with clips'}."
        )
