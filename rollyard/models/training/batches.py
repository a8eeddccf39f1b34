"""Which examples a step trains on: a function of the seed and the step, for any worker count."""

import gc
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from typing import Any

from rollyard.models.card import Card
from rollyard.models.config import TrainerConfig
from rollyard.models.training.learner import Examples
from rollyard.models.training.loading import map_in_processes
from rollyard.platform.core.case import Split
from rollyard.platform.core.config import merge
from rollyard.platform.core.embodiment import Embodiment
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.seeding import random_stream
from rollyard.platform.records.record import KINDS, RecordKind
from rollyard.platform.records.shard import Shard, ShardSet
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.part import Part

_PASSES = 3  # over the windows, so that training does not end on one window alone
_VALIDATION_BATCHES, _VALIDATION_PARTS = 4, 8


class Batches:
    """Keeps one window of shards in memory, with the general questions beside it."""

    def __init__(
        self, sets: Sequence[ShardSet], kind: type[Examples], card: Card, config: TrainerConfig
    ) -> None:
        self._root, self._kind, self._card, self._config = sets[0].store.root, kind, card, config
        self._records = _records_for(card)

        self._parts, self._general, size = list[Part](), list[Shard](), 0
        for shards in sets:
            parts, general = _useful_parts(shards, card, "train")
            if not parts:
                raise self._nothing_in(shards.store.root, shards.info.embodiments)
            self._parts += parts
            self._general += map(Shard.read, general)
            size += sum(map(shards.size_in_memory, parts))
        self._windows = min(int(size / (config.memory_gb * 1e9)) + 1, len(self._parts))
        self._loaded: tuple[int, Examples] | None = None

    def fitted(self) -> Card:
        """A robot may be absent from the first window, so with several all are read."""
        card = self._card
        for turn in reversed(
            range(self._windows if card.embodiments and card.kind != "judge" else 1)
        ):
            card = self.examples(turn).fitted(card)
        return card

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

    def stream(self, card: Card, start: int, shares: range, ways: int) -> Iterator[Any]:
        """For each step after `start`, these `shares` of its batch, which is split `ways` ways."""
        config, turns = self._config, _PASSES * self._windows if self._windows > 1 else 1

        def make(turn: int, steps: range, index: int) -> Any:
            step, share = steps[index // len(shares)], shares[index % len(shares)]
            random = random_stream("batch", config.seed, step)
            return self.examples(turn).batch(card, random, config.batch, slice(share, None, ways))

        for turn in range(turns):
            first, stop = (-(-each * config.steps // turns) for each in (turn, turn + 1))
            if steps := range(max(first, start), stop):
                self.examples(turn)
                passes = len(steps) * len(shares)
                yield from map_in_processes(partial(make, turn, steps), passes, config.loaders)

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

    def _nothing_in(self, root: Location, robots: Sequence[Embodiment] = ()) -> RollyardError:
        if self._records and robots:
            return RollyardError(
                f"{root} has no T records of the train split. An episode gives them if it did not "
                "fail, and has actions or else an instruction and poses. Build from such episodes."
            )
        return RollyardError(
            f"{root} has nothing of the train split for {self._card.kind} to learn from. Build it "
            "from episodes collected with --split train"
            f"{'' if self._records else ', and with clips'}."
        )


def validation_batches(
    sets: Sequence[ShardSet],
    kind: type[Examples],
    card: Card,
    config: TrainerConfig,
    shares: range,
    ways: int,
) -> list[Any]:
    """These `shares` of a few fixed batches of the dev split. With no such split, none."""
    shards = []
    for each in sets:
        parts, general = _useful_parts(each, card, "dev")
        chosen = parts[:_VALIDATION_PARTS] + general[:1] if parts else []
        shards += [Shard.read(part, _records_for(card)) for part in chosen]
    if not len(examples := kind(shards, card, split="dev")):
        return []

    as_they_come = {"models": {"world": {"learning": {"failure_share": None}}}}
    card = Card.model_validate(merge(card.model_dump(), as_they_come))
    return [
        examples.batch(card, random_stream("dev", turn), config.batch, slice(share, None, ways))
        for turn, share in product(range(_VALIDATION_BATCHES), shares)
    ]


def _records_for(card: Card) -> Sequence[RecordKind]:
    return KINDS if card.kind == "sys1" else ()


def _useful_parts(shards: ShardSet, card: Card, split: Split) -> tuple[list[Part], list[Part]]:
    """Those of episodes, and those of general questions."""
    parts, general = shards.parts_of(split)
    needed = "records.T" if _records_for(card) else "clips."
    parts = [part for part in parts if any(key.startswith(needed) for key in part.commit.counts)]
    return parts, general if _records_for(card) else []
