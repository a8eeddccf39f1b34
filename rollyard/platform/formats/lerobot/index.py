"""The episodes and tasks that a LeRobot data set lists, in v2's JSON Lines or v3's Parquet."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from rollyard.platform.core.case import Split
from rollyard.platform.core.episode import Outcome
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.formats.files.bad_data import RESTORE, reading
from rollyard.platform.formats.files.tree import Tree
from rollyard.platform.formats.lerobot.layout import INFO, REMAINDERS, Info, filled
from rollyard.platform.formats.lerobot.parquet import read_table
from rollyard.platform.formats.reader import SPLITS, Place

type Row = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Address:
    index: int
    data: str
    videos: dict[str, tuple[str, float, float]]  # each camera's file, and its start and stop (s)
    outcome: Outcome | None
    remainder: str = ""


def list_places(tree: Tree, info: Info) -> list[Place]:
    found = []
    for file, rows in _episode_rows(tree, info):
        with reading(tree.label(file)):
            for row in rows:
                address = (_v3_address if info.is_v3 else _v2_address)(row, info)
                files = [address.data, *(name for name, _, _ in address.videos.values())]
                split = SPLITS.get(row.get("split", "")) or _split_of(address.index, info)
                name, stamp = f"episode {address.index}", tree.stamp(files)
                found.append(Place(name, int(row["length"]), stamp, split, address))

    if len(found) < (info.total_episodes or 0):
        raise RollyardError(
            f"{tree.label(INFO)} counts {info.total_episodes} episodes, and meta/episodes lists "
            f"{len(found)}. {RESTORE} If some were taken out, correct total_episodes."
        )
    return sorted(found, key=lambda place: place.address.index)


def read_tasks(tree: Tree, info: Info) -> dict[int, str]:
    file = "meta/tasks.parquet" if info.is_v3 else "meta/tasks.jsonl"
    with reading(tree.label(file)):
        rows = read_table(tree, file).to_pylist() if info.is_v3 else _lines(tree, file)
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


def _video_keys(info: Info) -> list[str]:
    return [key for key, feature in info.features.items() if feature.dtype == "video"]


def _v2_address(row: Row, info: Info) -> Address:
    index = int(row["episode_index"])
    numbers = {"episode_index": index, "episode_chunk": index // info.chunks_size}
    videos = {
        key: (filled(info.video_path or "", video_key=key, **numbers), 0.0, math.inf)
        for key in _video_keys(info)
    }
    return Address(index, filled(info.data_path, **numbers), videos, None)


def _v3_address(row: Row, info: Info) -> Address:
    def numbers(heading: str) -> dict[str, int]:
        return {name: int(row[f"{heading}/{name}"]) for name in ("chunk_index", "file_index")}

    videos = {
        key: (
            filled(info.video_path or "", video_key=key, **numbers(f"videos/{key}")),
            float(row[f"videos/{key}/from_timestamp"]),
            float(row[f"videos/{key}/to_timestamp"]),
        )
        for key in _video_keys(info)
        if row.get(f"videos/{key}/file_index") is not None
    }
    outcome = Outcome(row["outcome"]) if row.get("outcome") in [*Outcome] else None
    data, remainder = (filled(each, **numbers("data")) for each in (info.data_path, REMAINDERS))
    return Address(int(row["episode_index"]), data, videos, outcome, remainder)


def _split_of(index: int, info: Info) -> Split:
    for name, span in info.splits.items():
        start, _, stop = str(span).partition(":")
        if (
            name in SPLITS
            and start.isdigit()
            and stop.isdigit()
            and int(start) <= index < int(stop)
        ):
            return SPLITS[name]
    return "train"
