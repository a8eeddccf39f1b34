"""`rollyard probe`"""

import copy
from collections.abc import Iterator
from itertools import batched
from typing import Annotated

import pyarrow.compute as pc
from pydantic import (
    BaseModel,
    Field,
    PositiveInt,
)

from rollyard.models.card import checkpoint_folder, read_card
from rollyard.models.sys1.learning.from_records import request_of
from rollyard.models.sys1.model import Sys1
from rollyard.models.sys1.probes import ProbeScore, probe_batch, score_probes
from rollyard.models.sys1.request import Sys1Request
from rollyard.platform.core.case import Split
from rollyard.platform.core.config import Config, OneOrMany
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.progress import progress_bar
from rollyard.platform.core.seeding import random_stream
from rollyard.platform.policies.config import Device
from rollyard.platform.records.record import KINDS, Record, RecordKind
from rollyard.platform.records.shard import Shard, ShardSet
from rollyard.platform.storage.location import Location


class ProbeConfig(Config):
    """Ask Sys1 checkpoints the held-out B and G questions of a shard set."""

    shards: Location
    """The output of build."""
    checkpoint: Annotated[tuple[str, ...], OneOrMany] = Field(("reference",), min_length=1)
    """Folders from `train sys1`, or reference."""
    split: Split = "test"
    questions: PositiveInt = 500
    """The most of each kind."""
    seed: int = 0
    device: Device = "cpu"


_BATCH = 32


class ProbeResult(BaseModel):
    results: list[ProbeScore]


def probe(config: ProbeConfig) -> ProbeResult:
    for name in config.checkpoint:
        read_card(checkpoint_folder(name, "sys1"), "sys1")
    shards = ShardSet(config.shards)
    samples = [some for kind in KINDS[1:] if (some := [*_sample(shards, kind, config)])]
    if not samples:
        raise RollyardError(
            f"{config.shards} has no B or G question of the {config.split} split. Build it from "
            f"episodes collected with --split {config.split}, or choose another --split."
        )

    results = []
    with progress_bar("probe", len(config.checkpoint) * sum(map(len, samples))) as advance:
        for name in config.checkpoint:
            model = Sys1.load(name, config.device)
            for sample in samples:
                found = []
                for asked in batched(sample, _BATCH):
                    found += probe_batch(model, asked)
                    advance(len(asked))
                results.append(score_probes(name, found))
    return ProbeResult(results=results)


def _sample(
    shards: ShardSet, kind: RecordKind, config: ProbeConfig
) -> Iterator[tuple[Record, Sys1Request]]:
    """The same questions for every checkpoint, drawn evenly from the split."""
    parts, counts = shards.store.parts(), []
    for part in parts:
        table = part.table(kind, ["provenance"])
        splits = [] if table is None else pc.struct_field(table["provenance"], "split").to_pylist()
        counts.append(splits.count(config.split))

    drawn = random_stream("probe", config.seed, kind).permutation(sum(counts))[: config.questions]
    for part, count in zip(parts, counts, strict=True):
        if own := sorted(drawn[(drawn >= 0) & (drawn < count)]):
            shard = Shard.read(part, [kind])
            records = shard.records(kind, config.split)
            # A copy, since a view of a frame would keep its whole shard in memory.
            yield from (
                (records[i], copy.deepcopy(request_of(shard, records[i].inputs))) for i in own
            )
        drawn = drawn - count
