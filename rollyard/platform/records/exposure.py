"""What a model has learned from: which scenes, and what they cover.

`build` notes each episode in its shard, and `train` gathers the notes into the checkpoint.
"""

import io
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rollyard.platform.core.case import Case, SceneCase
from rollyard.platform.core.episode import EpisodeInfo
from rollyard.platform.core.seeding import stable_id
from rollyard.platform.records.coverage import Coverage
from rollyard.platform.storage.files import for_each
from rollyard.platform.storage.part import Part
from rollyard.platform.storage.store import Store

TABLE = "exposure"

type Material = Literal["records", "clips"]


def scene_keys(source: Case | EpisodeInfo) -> tuple[int, ...]:
    """Two cases begin alike if they share one of these.

    A scene's id changes with any setting, even one that leaves the scene as it is. So a scene is
    also known by what it is. The id still ties a replay whose objects were moved to its source.
    """
    case = source.case if isinstance(source, EpisodeInfo) else source
    names: list[object] = [case.scene_id]
    if isinstance(case, SceneCase):
        objects = case.scene.objects
        names.append(
            sorted((x.asset, *np.round([*x.position, x.yaw], 4).tolist()) for x in objects)
        )
    elif case.seed is not None:
        names = [(case.task_kind, case.seed)]
    elif isinstance(source, EpisodeInfo) and source.name != source.id:
        names.append((case.source, source.name, round(case.time_limit, 3)))
    return tuple(int(stable_id(each), 16) >> 1 for each in names)  # 63 bits fit any int64


class ExposureRow(Coverage):
    """One episode of a shard's train split."""

    scenes: tuple[int, ...]
    records: bool
    clips: bool

    @classmethod
    def noting(cls, info: EpisodeInfo, records: bool, clips: bool) -> Self:
        shown = dict(Coverage.of(info.case))
        return cls(**shown, scenes=scene_keys(info), records=records, clips=clips)


@dataclass(frozen=True, eq=False)
class Exposure:
    scenes: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))  # sorted keys
    coverage: Coverage = field(default_factory=Coverage)
    complete: bool = True  # False if it also learned from data that kept no such notes

    def has_seen(self, source: Case | EpisodeInfo) -> bool:
        keys = scene_keys(source)
        return bool(
            (self.scenes.searchsorted(keys, "right") > self.scenes.searchsorted(keys)).any()
        )

    @classmethod
    def union(cls, parts: Iterable["Exposure"]) -> Self:
        parts = [cls(), *parts]
        return cls(
            np.unique(np.concatenate([each.scenes for each in parts])),
            Coverage.union(each.coverage for each in parts),
            all(each.complete for each in parts),
        )

    @classmethod
    def of_shards(cls, sets: Sequence[Store], material: Material) -> Self:
        read = partial(_of_part, material=material)
        return cls.union(each for x in sets for each in for_each(x.root, read, x.parts()))

    def to_parquet(self) -> bytes:
        about = {"coverage": self.coverage.model_dump(), "complete": self.complete}
        table = pa.table({"scene": self.scenes}, metadata={"about": json.dumps(about)})
        pq.write_table(
            table,
            stream := io.BytesIO(),
            use_dictionary=False,
            column_encoding="DELTA_BINARY_PACKED",
            compression="zstd",
        )
        return stream.getvalue()

    @classmethod
    def from_parquet(cls, content: bytes) -> Self:
        table = pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
        about = json.loads(table.schema.metadata[b"about"])
        return cls(table["scene"].to_numpy(), Coverage(**about["coverage"]), about["complete"])


def _of_part(part: Part, material: Material) -> Exposure:
    if (table := part.table(TABLE)) is None:
        has_episodes = any(each.frames for each in part.commit.entries)
        return Exposure(complete=not (has_episodes and part.commit.counts.get("splits.train")))

    table = table.filter(table[material])
    found = {x: pc.unique(pc.list_flatten(table[x])) for x in ("scenes", *Coverage.model_fields)}
    scenes = np.sort(found.pop("scenes").to_numpy())
    return Exposure(scenes, Coverage(**{name: each.to_pylist() for name, each in found.items()}))
