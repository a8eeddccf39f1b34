"""The episodes and tasks that a LeRobot data set lists, held against the files that it has.

People merge, trim and convert data sets, and the lists go stale. The files are believed.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from rollyard.platform.core.case import Split
from rollyard.platform.core.task import known_outcomes
from rollyard.platform.formats.files.bad_data import RESTORE, BadData, reading
from rollyard.platform.formats.files.tree import Tree
from rollyard.platform.formats.lerobot.layout import INFO, REMAINDERS, Info, files_like, filled
from rollyard.platform.formats.lerobot.parquet import EPISODE, episodes_in, read_table
from rollyard.platform.formats.lerobot.videos import Claim
from rollyard.platform.formats.reader import SPLITS, Place

type Row = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Film:
    """An episode's part of a video."""

    file: str
    own: Claim
    claims: list[Claim]  # of every episode in the file, in their order


@dataclass(frozen=True, slots=True)
class Address:
    index: int
    data: str
    videos: dict[str, Film]
    tasks: tuple[str, ...]
    outcome: str | None = None
    lineage: str = ""
    remainder: str = ""


class Index:
    def __init__(self, tree: Tree, info: Info) -> None:
        self._tree, self._info = tree, info
        self._claims: dict[str, list[Claim]] = defaultdict(list)
        self._rows = self._listed()
        self._homes = self._data_files()

        self.places: list[Place] = []
        for file, row in self._rows:
            with reading(tree.label(file)):
                self.places.append(self._place(row))
        videos = files_like(info.video_path, tree) if info.video_path else {}
        self.filmed = {fields["video_key"] for fields in videos.values() if "video_key" in fields}
        listed = {place.address.index for place in self.places}
        self.unlisted = sorted(self._homes.keys() - listed)
        # Left behind when the tables were renumbered and the videos were not.
        self.has_stray_videos = any(
            int(fields[EPISODE]) not in listed | self._homes.keys()
            for fields in videos.values()
            if EPISODE in fields
        )

    @property
    def lost(self) -> dict[str, str]:
        """Episodes that are counted and have rows, but that the list has lost."""
        if len(self.places) >= (total := self._info.total_episodes or 0):
            return {}
        return {
            f"episode {index}": (
                f"{self._tree.label(self._homes[index][0])} holds episode {index}, and {INFO} "
                f"counts {total} episodes, but meta/episodes does not list it. {RESTORE} If it "
                "was taken out, correct total_episodes."
            )
            for index in self.unlisted
        }

    @property
    def warnings(self) -> Iterator[str]:
        if self.unlisted and not self.lost:
            some = ", ".join(map(str, self.unlisted[:8])) + " and more" * (len(self.unlisted) > 8)
            yield f"meta/episodes does not list these episodes, so they are not imported: {some}."
        elif not self.lost and (total := self._info.total_episodes or 0) > len(self.places):
            yield f"{INFO} counts {total} episodes, and the data set has {len(self.places)}."

    def _listed(self) -> list[tuple[str, Row]]:
        """In order. Of an episode that was recorded again, the later line counts."""
        found = {}
        for file, rows in _episode_rows(self._tree, self._info):
            with reading(self._tree.label(file)):
                for row in rows:
                    found[int(row[EPISODE]), self._data_path(row)] = file, row
        return [found[key] for key in sorted(found)]

    def _data_files(self) -> dict[int, list[str]]:
        """The files that each episode has rows in."""
        homes = defaultdict(list)
        for name, fields in files_like(self._info.data_path, self._tree).items():
            with suppress(BadData):  # it is reported when its episodes' turn comes
                own = [int(fields[EPISODE])] if EPISODE in fields else episodes_in(self._tree, name)
                for episode in own:
                    homes[episode].append(name)
        return dict(homes)

    def _place(self, row: Row) -> Place:
        index, rows, data = int(row[EPISODE]), int(row.get("length") or 0), self._data_path(row)
        if len(homes := self._homes.get(index, [])) == 1:
            data = homes[0]

        tasks = row.get("tasks") or ()
        address = Address(
            index,
            data,
            dict(self._films(row, Claim(index, rows))),
            tasks=(tasks,) if isinstance(tasks, str) else (*filter(_is_text, tasks),),
            outcome=row["outcome"] if str(row.get("outcome")) in known_outcomes() else None,
            lineage=str(row.get("source_id") or ""),
            remainder=filled(REMAINDERS, **self._fields(row, "data")),
        )
        stamp = self._tree.stamp([data, *(each.file for each in address.videos.values())])
        split = SPLITS.get(row.get("split", "")) or _split_of(index, self._info)
        return Place(f"episode {index}", rows, stamp, split, address)

    def _films(self, row: Row, claim: Claim) -> Iterator[tuple[str, Film]]:
        for key in (k for k, each in self._info.features.items() if each.dtype == "video"):
            heading, own = f"videos/{key}", claim
            if self._info.is_v3:
                if row.get(f"{heading}/file_index") is None:
                    continue
                start, stop = (float(row[f"{heading}/{end}_timestamp"]) for end in ("from", "to"))
                own = replace(claim, start=start, stop=stop)
            file = filled(self._info.video_path or "", video_key=key, **self._fields(row, heading))
            self._claims[file].append(own)
            yield key, Film(file, own, self._claims[file])

    def _data_path(self, row: Row) -> str:
        return filled(self._info.data_path, **self._fields(row, "data"))

    def _fields(self, row: Row, heading: str) -> dict[str, int]:
        """What a path's template may hold."""
        index = int(row[EPISODE])
        chunk, file = index // self._info.chunks_size, index
        if self._info.is_v3:
            chunk, file = (int(row[f"{heading}/{name}_index"]) for name in ("chunk", "file"))
        return {EPISODE: index, "episode_chunk": chunk, "chunk_index": chunk, "file_index": file}


def read_tasks(tree: Tree) -> dict[int, str]:
    table, lines = "meta/tasks.parquet", "meta/tasks.jsonl"
    if not tree.has(file := table if tree.has(table) else lines):
        return {}
    with reading(tree.label(file)):
        rows = read_table(tree, file).to_pylist() if file == table else _lines(tree, file)
        # pandas gives this name to an index that has none.
        return {
            int(row["task_index"]): str(row["task" if "task" in row else "__index_level_0__"])
            for row in rows
        }


def _episode_rows(tree: Tree, info: Info) -> Iterator[tuple[str, list[Row]]]:
    if not info.is_v3:
        yield "meta/episodes.jsonl", _lines(tree, "meta/episodes.jsonl")
    for file in tree.walk("meta/episodes", 1) if info.is_v3 else ():
        if file.endswith(".parquet") and "/." not in file:
            table = read_table(tree, file, lambda name: not name.startswith("stats/"))
            yield file, table.to_pylist()


def _lines(tree: Tree, file: str) -> list[Row]:
    with reading(tree.label(file)):
        lines = tree.read(file).decode("utf-8-sig").split("\n")
        return [json.loads(line) for line in lines if line.strip()]


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value)


def _split_of(index: int, info: Info) -> Split:
    for name, span in (info.splits or {}).items():
        start, _, stop = str(span).partition(":")
        if (
            name in SPLITS
            and start.isdigit()
            and stop.isdigit()
            and int(start) <= index < int(stop)
        ):
            return SPLITS[name]
    return "train"
