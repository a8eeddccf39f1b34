"""A shard: a part that holds records, clips, and each frame that they use, once."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, Field, TypeAdapter

from rollyard.platform.core.config import Config
from rollyard.platform.core.embodiment import Camera, Embodiment
from rollyard.platform.core.episode import ArmTrack, Failure
from rollyard.platform.records.record import KINDS, Clip, Record, RecordKind
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.part import Part
from rollyard.platform.storage.store import Store
from rollyard.platform.storage.tables import from_table

TRACKS, FIELDS = ("measured", "executed"), ("joints", "tcp", "gripper", "vector")


CALIBRATION = TypeAdapter(tuple[Camera, ...])


class RowLabels(BaseModel):
    """How an episode went. Times are seconds from its start."""

    times: tuple[float, ...] = ()  # of its rows
    progress: tuple[float, ...] = ()  # likewise, if its task can tell
    family: str = ""
    failure: Failure | None = None
    corrected_from: float | None = None


class EpisodeRow(BaseModel):
    """Which rows of a shard's arrays came from which episode."""

    id: str
    first_row: int
    frames: tuple[int, ...]
    views: tuple[str, ...]
    calibration: str  # JSON: a list of cameras, which may be empty
    labels: str = "{}"  # JSON: its `RowLabels`


class QuestionRow(NamedTuple):
    """What a B record adds to the T record of its frame and instruction."""

    frame: int | None
    instruction: str
    question: str
    candidates: tuple[str, ...]
    answers: Sequence[int]


@dataclass(frozen=True)
class Shard:
    """One part, read into memory. Records are parsed when they are asked for."""

    views: dict[str, np.ndarray]  # uint8 [F, H, W, 3]
    pictures: np.ndarray  # uint8 [P, H, W, 3]
    measured: ArmTrack | None
    executed: ArmTrack | None
    tables: dict[str, pa.Table | None]

    @classmethod
    def read(cls, part: Part, kinds: Sequence[RecordKind] = KINDS) -> "Shard":
        arrays = part.read(part.array_names)
        frames = sum(entry.frames for entry in part.commit.entries)
        measured, executed = (_track(arrays, name, frames) if frames else None for name in TRACKS)
        return cls(
            views={k.removeprefix("view."): v for k, v in arrays.items() if k.startswith("view.")},
            pictures=arrays.get("picture", np.empty(0, np.uint8)),
            measured=measured,
            executed=executed,
            tables={name: part.table(name) for name in (*kinds, "clips", "episodes")},
        )

    @cached_property
    def clips(self) -> list[Clip]:
        return from_table(Clip, self.tables["clips"])

    def records(self, kind: RecordKind, split: str | None = None) -> list[Record]:
        return from_table(Record, self._table(kind, split))

    def questions(self, kind: RecordKind, split: str) -> list[QuestionRow]:
        """Many times faster than `records`."""
        if (table := self._table(kind, split)) is None:
            return []
        columns = [pc.struct_field(table["inputs"], name) for name in QuestionRow._fields[:-1]]
        columns.append(pc.struct_field(table["targets"], "answers"))
        return list(map(QuestionRow._make, zip(*(c.to_pylist() for c in columns), strict=True)))

    @cached_property
    def progress(self) -> np.ndarray:
        """For each frame, how far its task has come, or NaN.

        Where nothing measured that, a success is taken to advance evenly with time.
        """
        judged = (clip for clip in self.clips if clip.provenance.verifier != "none")
        successes, found = {clip.first for clip in judged if not clip.failure}, []
        for row in from_table(EpisodeRow, self.tables["episodes"]):
            labels = RowLabels.model_validate_json(row.labels)
            if labels.progress:
                found.append(np.array(labels.progress))
            elif labels.times and row.first_row in successes:
                found.append(np.interp(labels.times, (labels.times[0], labels.times[-1]), (0, 1)))
            else:
                found.append(np.full(len(row.frames), np.nan))
        return np.concatenate([np.empty(0), *found])

    def cameras_at(self, frame: int) -> dict[str, Camera | None]:
        """Each view in order, with its calibration if it has one."""
        firsts, cameras = self._cameras
        return cameras[bisect_right(firsts, frame) - 1]

    @cached_property
    def _cameras(self) -> tuple[list[int], list[dict[str, Camera | None]]]:
        rows = from_table(EpisodeRow, self.tables["episodes"])
        cameras = [
            dict.fromkeys(row.views)
            | {x.name: x for x in CALIBRATION.validate_json(row.calibration)}
            for row in rows
        ]
        return [row.first_row for row in rows], cameras

    def _table(self, kind: RecordKind, split: str | None) -> pa.Table | None:
        table = self.tables[kind]
        if table is None or split is None:
            return table
        return table.filter(pc.equal(pc.struct_field(table["provenance"], "split"), split))


def _track(arrays: dict[str, np.ndarray], name: str, frames: int) -> ArmTrack:
    """What a robot lacks is not stored."""
    none = np.empty((frames, 0))
    found = {"joints": none, "tcp": np.empty((frames, 0, 7)), "gripper": none}
    return ArmTrack(**found | {f: arrays[key] for f in FIELDS if (key := f"{name}.{f}") in arrays})


DESCRIPTION = "shards.json"


class ShardsInfo(Config):
    views: tuple[str, ...]
    image_size: int
    clip_context: int
    clip_future: int
    data_tag: str
    """`S-sim` for simulated and general data alone; `S-mix` with real data added."""
    rate: float
    """Frames a second."""
    horizon: int = 0
    """The most actions in a T record."""
    phases: tuple[str, ...] = ()
    """Those of its tasks."""
    looks: tuple[str, ...] = ("plain",)
    """Those of its simulated scenes. In a checkpoint, of all its trainings."""
    drawn_by: tuple[str, ...] = ("opengl",)
    """The renderers of those scenes, likewise."""
    embodiments: tuple[Embodiment, ...] = ()
    """All but single arms under Sys0, which share one form."""
    judged: tuple[str, ...] = ()
    """The keys of those whose episodes include successes and failures."""
    only_won: tuple[str, ...] = Field((), exclude_if=lambda keys: not keys)
    only_lost: tuple[str, ...] = Field((), exclude_if=lambda keys: not keys)
    """Likewise, with one kind alone. Another shard set or training may bring the other."""


class ShardSet:
    def __init__(self, root: Location) -> None:
        self.store = Store(root, "shards")
        self.store.require_finished()
        self.info = ShardsInfo.model_validate_json(self.store.read(DESCRIPTION))

    def parts_of(self, split: str) -> tuple[list[Part], list[Part]]:
        """Those with anything of the split: parts of episodes, and of general questions."""
        parts = [part for part in self.store.parts() if part.commit.counts.get(f"splits.{split}")]
        general = [part for part in parts if "records.G" in part.commit.counts]
        return [part for part in parts if part not in general], general

    def size_in_memory(self, part: Part) -> int:
        frames = sum(entry.frames for entry in part.commit.entries)
        return frames * len(self.info.views) * self.info.image_size**2 * 3
