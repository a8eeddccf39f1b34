"""What a model has learned from: which scenes, what they cover, and how the robot moved.

`build` notes each episode in its shard, and `train` gathers the notes into the checkpoint.
"""

import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from rollyard.platform.core.case import Case, SceneCase
from rollyard.platform.core.episode import Episode, EpisodeInfo
from rollyard.platform.core.seeding import stable_id
from rollyard.platform.records.action_range import Span, spans_of, widest
from rollyard.platform.records.coverage import Coverage
from rollyard.platform.records.first_frames import Album, albums_for, is_unlike, sketch_of
from rollyard.platform.storage.files import for_each
from rollyard.platform.storage.part import Part
from rollyard.platform.storage.store import Store
from rollyard.platform.storage.tables import from_table

TABLE, EXPOSURE = "exposure", "exposure.parquet"
# A calibration says where the cameras are. A frame that is only a little unusual is then chance.
_CALIBRATED_SLACK = 1.3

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
    """One episode of a shard's train split, or of a calibration."""

    scenes: tuple[int, ...]
    records: bool
    clips: bool
    seconds: float
    actions: tuple[Span, ...]
    sketch: bytes
    """Of its first frame, unless a view of it is hidden."""

    @classmethod
    def noting(cls, episode: Episode, records: bool, clips: bool) -> Self:
        case = episode.info.case
        return cls(
            **dict(Coverage.of(case)),
            scenes=scene_keys(episode.info),
            records=records,
            clips=clips,
            seconds=episode.times[-1] - episode.times[0],
            actions=spans_of(episode),
            sketch=b"" if case.dropped_at(0) else sketch_of(episode.observation(0).views),
        )


class _About(BaseModel):
    coverage: Coverage
    complete: bool
    seconds: float = 0
    actions: tuple[Span, ...] = ()
    albums: tuple[Album, ...] = ()


@dataclass(frozen=True, eq=False)
class Exposure:
    scenes: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))  # sorted keys
    coverage: Coverage = field(default_factory=Coverage)
    complete: bool = True  # False if it also learned from data that kept no such notes
    seconds: float = 0  # of its longest episode
    actions: tuple[Span, ...] = ()
    albums: tuple[Album, ...] = ()

    def can_compare(self, case: Case) -> bool:
        return bool(self._albums_for(case))

    def finds_new(self, case: Case, first: Mapping[str, np.ndarray]) -> bool:
        """Whether a case's first views are unlike all that it saw, as far as it can tell."""
        albums, slack = self._albums_for(case), _CALIBRATED_SLACK if case.calibration else 1
        return bool(albums) and is_unlike(albums, sketch_of(first), slack)

    def _albums_for(self, case: Case) -> list[Album]:
        own = Coverage.of(case)
        return albums_for(self.albums, own.tasks[0], own.cameras[0])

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
            max(each.seconds for each in parts),
            widest(span for each in parts for span in each.actions),
            tuple({x.model_dump_json(): x for each in parts for x in each.albums}.values()),
        )

    @classmethod
    def of_shards(cls, sets: Sequence[Store], material: Material) -> Self:
        """Each set keeps albums of its own, so that a small one is not lost among large ones."""
        found, read = [], partial(_of_part, material=material)
        for store in sets:
            parts, albums = [], dict[tuple[str, str], Album]()
            for part in for_each(store.root, read, store.parts()):
                for each in part.albums:
                    key = each.task, each.cameras
                    albums[key] = albums.get(key, each).adding(each.sketches)
                parts.append(replace(part, albums=()))
            found.append(replace(cls.union(parts), albums=tuple(albums[x] for x in sorted(albums))))
        return cls.union(found)

    def to_parquet(self) -> bytes:
        about = _About(**{name: getattr(self, name) for name in _About.model_fields})
        table, stream = pa.table({"scene": self.scenes}), io.BytesIO()
        with pq.ParquetWriter(
            stream,
            table.schema,
            use_dictionary=False,
            column_encoding="DELTA_BINARY_PACKED",
            compression="zstd",
        ) as writer:
            writer.write_table(table)
            writer.add_key_value_metadata({"about": about.model_dump_json()})
        return stream.getvalue()

    @classmethod
    def from_parquet(cls, content: bytes) -> Self:
        file = pq.ParquetFile(pa.BufferReader(content))
        about = _About.model_validate_json(file.metadata.metadata[b"about"])
        return cls(file.read(use_threads=False)["scene"].to_numpy(), **dict(about))


def exposure_of(rows: Sequence[ExposureRow]) -> Exposure:
    sketches: dict[tuple[str, str], dict[int, bytes]] = {}
    for row in (each for each in rows if each.sketch):
        sketches.setdefault((row.tasks[0], row.cameras[0]), {})[row.scenes[0]] = row.sketch
    names = Coverage.model_fields
    return Exposure(
        scenes=np.unique(np.array([key for row in rows for key in row.scenes], np.int64)),
        coverage=Coverage.union(Coverage(**{x: getattr(row, x) for x in names}) for row in rows),
        seconds=max((row.seconds for row in rows), default=0),
        actions=widest(span for row in rows for span in row.actions),
        albums=tuple(Album(task=k[0], cameras=k[1]).adding(x) for k, x in sorted(sketches.items())),
    )


def _of_part(part: Part, material: Material) -> Exposure:
    if (table := part.table(TABLE)) is None:
        has_episodes = any(each.frames for each in part.commit.entries)
        return Exposure(complete=not (has_episodes and part.commit.counts.get("splits.train")))
    found = exposure_of(from_table(ExposureRow, table.filter(table[material])))
    # A policy is scored on any scene that it did not learn, so it needs no first frames.
    return found if material == "clips" else replace(found, albums=())
