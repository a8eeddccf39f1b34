"""LeRobot v3. A batch of episodes is one file of each kind, and can be written on any worker."""

import io
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rollyard.platform.core.episode import Episode, Outcome
from rollyard.platform.formats.exporting.flat import (
    LEROBOT,
    columns_of,
    ends_of,
    fps_of,
)
from rollyard.platform.formats.exporting.labels import TEXTS, label_columns, labels_of
from rollyard.platform.formats.exporting.plan import ExportPlan
from rollyard.platform.formats.exporting.remainder import remainder_of
from rollyard.platform.formats.files import video
from rollyard.platform.formats.files.video import Codec
from rollyard.platform.formats.lerobot.layout import REMAINDERS, filled
from rollyard.platform.formats.lerobot.statistics import histogram_of, picture_stats, stats_of
from rollyard.platform.storage.files import copy_atomically, write_atomically, writing_to
from rollyard.platform.storage.location import Location

DATA = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
VIDEOS = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
EPISODES = "meta/episodes/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
FILES_PER_CHUNK = 1000
HISTOGRAM = "histogram."  # begins a column beside the remainders, for each camera

_BATCH_EPISODES = 64
# lerobot finds a frame by its time in float32, to 0.1 ms, which fails in a longer video.
_BATCH_SECONDS = 400


def numbers_of_batch(batch: int) -> dict[str, int]:
    return {"chunk_index": batch // FILES_PER_CHUNK, "file_index": batch % FILES_PER_CHUNK}


@dataclass(frozen=True)
class LeRobotWriter:
    plan: ExportPlan
    out: Location
    codec: Codec

    @cached_property
    def batches(self) -> list[range]:
        batches, frames = list[range](), 0
        for index, length in enumerate(self.plan.episodes.rows["frames"]):
            frames += length
            if (
                batches
                and len(batches[-1]) < _BATCH_EPISODES
                and frames <= _BATCH_SECONDS * self.fps
            ):
                batches[-1] = range(batches[-1].start, index + 1)
            else:
                batches.append(range(index, index + 1))
                frames = length
        return batches

    @property
    def fps(self) -> float:
        return fps_of(self.plan.first)

    def index_file(self, batch: int) -> Location:
        """Written last, so a batch that has one is whole."""
        return self.out / filled(EPISODES, **numbers_of_batch(batch))

    def columns(self, episode: Episode, index: int) -> dict[str, np.ndarray]:
        columns = columns_of(episode, LEROBOT, without=self.plan.uneven)
        for name, kind in self.plan.layout.types.items():
            columns[name] = columns[name].astype(np.result_type(kind, columns[name]), copy=False)
        if self.plan.note.mapping.reference:
            columns.setdefault(
                "has_reference", np.full(len(episode), episode.reference is not None)
            )
        for name, values in label_columns(episode, self.plan.labels).items():
            columns.setdefault(name, values)
        last, success = ends_of(episode)
        columns.setdefault("next.done", last)
        if self._is_judged:
            columns.setdefault("next.success", success)
            columns.setdefault("next.reward", success.astype(np.float32))
        rows = np.arange(len(episode))
        return columns | {
            "timestamp": (rows / self.fps).astype(np.float32),
            "frame_index": rows,
            "episode_index": np.full(len(rows), index),
            "index": self._firsts[index] + rows,
            "task_index": np.array([self._tasks[each] for each in _instructions(episode)]),
        }

    def write(self, batch: int) -> None:
        numbers, pictures = numbers_of_batch(batch), self.plan.pictures
        tables, remainders, rows = [], [], []
        with tempfile.TemporaryDirectory(prefix="rollyard-") as scratch:
            films = {key: Path(scratch, f"{number}.mp4") for number, key in enumerate(pictures)}
            with writing_to(Path(scratch)), ExitStack() as stack:
                encoders = {
                    key: stack.enter_context(video.encoder(films[key], self.codec, self.fps, shape))
                    for key, shape in pictures.items()
                }
                for index in self.batches[batch]:
                    episode, histograms = self.plan.episodes.load(index), {}
                    for key, frames in self.plan.films(episode):
                        encoders[key].add(frames)
                        histograms[key] = histogram_of(frames)

                    columns = self.columns(episode, index)
                    tables.append(_table(columns, labels_of(episode)))
                    remainder = {"episode_index": [index], "remainder": [remainder_of(episode)]}
                    colours = {HISTOGRAM + key: [x.ravel()] for key, x in histograms.items()}
                    remainders.append(pa.table(remainder | colours))
                    rows.append(self._index_row(episode, index, batch, columns, histograms))

            for key, film in films.items():
                copy_atomically(film, self.out / filled(VIDEOS, video_key=key, **numbers))
        write_atomically(self.out / filled(DATA, **numbers), parquet_of(tables))
        write_atomically(self.out / filled(REMAINDERS, **numbers), parquet_of(remainders))
        write_atomically(self.index_file(batch), parquet_of([pa.Table.from_pylist(rows)]))

    @cached_property
    def _firsts(self) -> np.ndarray:
        return np.cumulative_sum(self.plan.episodes.rows["frames"], include_initial=True)

    @cached_property
    def _tasks(self) -> dict[str, int]:
        return {text: index for index, text in enumerate(self.plan.tasks)}

    @cached_property
    def _is_judged(self) -> bool:
        return any(each != Outcome.UNJUDGED for each in self.plan.outcomes)

    def _index_row(
        self,
        episode: Episode,
        index: int,
        batch: int,
        columns: dict[str, np.ndarray],
        histograms: dict[str, np.ndarray],
    ) -> dict[str, Any]:
        first, end = self._firsts[index : index + 2].tolist()
        before = int(self._firsts[self.batches[batch].start])
        row: dict[str, Any] = {
            "episode_index": index,
            "tasks": [*dict.fromkeys(_instructions(episode))],
            "length": len(episode),
            "dataset_from_index": first,
            "dataset_to_index": end,
            **labels_of(episode),
        }
        stats, headings = (
            {k: stats_of(each) for k, each in columns.items()},
            ["data", "meta/episodes"],
        )
        for key, histogram in histograms.items():
            stats[key] = picture_stats(histogram)
            headings.append(f"videos/{key}")
            row[f"videos/{key}/from_timestamp"] = (first - before) / self.fps
            row[f"videos/{key}/to_timestamp"] = (end - before) / self.fps

        row |= {f"{h}/{k}": n for h in headings for k, n in numbers_of_batch(batch).items()}
        return row | {f"stats/{key}/{k}": v for key, own in stats.items() for k, v in own.items()}


def parquet_of(tables: list[pa.Table]) -> bytes:
    """With a row group for each table."""
    stream = io.BytesIO()
    with pq.ParquetWriter(stream, tables[0].schema, compression="zstd") as writer:
        for table in tables:
            writer.write_table(table.cast(tables[0].schema))
    return stream.getvalue()


def _instructions(episode: Episode) -> Iterator[str]:
    return (episode.info.case.goal_at(time).instruction for time in episode.times)


def _table(columns: dict[str, np.ndarray], labels: dict[str, str]) -> pa.Table:
    texts = {name: [labels[name]] * len(columns["index"]) for name in TEXTS}
    return pa.table({name: _nested(values) for name, values in columns.items()} | texts)


def _nested(values: np.ndarray) -> pa.Array:
    """lerobot has one number as a scalar, a vector at a fixed size, and more as nested lists."""
    array, shape = pa.array(values.ravel()), values.shape[1:]
    if len(shape) == 1 and shape != (1,):
        return pa.FixedSizeListArray.from_arrays(array, shape[0])
    for size in reversed(shape) if len(shape) > 1 else ():
        array = pa.ListArray.from_arrays(np.arange(0, len(array) + 1, size, dtype=np.int32), array)
    return array
