"""LeRobot v2.1 and v3."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

import numpy as np
import pyarrow as pa

from rollyard.platform.core.episode import Outcome
from rollyard.platform.core.mapping import DataMapping
from rollyard.platform.formats.exporting.flat import INDEXES
from rollyard.platform.formats.exporting.labels import TEXTS
from rollyard.platform.formats.exporting.note import read_note
from rollyard.platform.formats.files import video
from rollyard.platform.formats.files.bad_data import RESTORE, BadData, BadValues, reading
from rollyard.platform.formats.files.stills import decode_still
from rollyard.platform.formats.files.tree import Tree
from rollyard.platform.formats.lerobot.index import Address, Film, Index, read_tasks
from rollyard.platform.formats.lerobot.layout import EXPORT, INFO, read_info
from rollyard.platform.formats.lerobot.parquet import (
    EPISODE,
    EpisodeRows,
    episode_numbers,
    numbers_of,
    read_table,
)
from rollyard.platform.formats.lerobot.videos import paired, span_of
from rollyard.platform.formats.reader import (
    Contents,
    Develop,
    Footage,
    Place,
    RawCamera,
    RawEpisode,
    named_cameras,
    picture_size,
    usual_columns,
)

_SUCCESS = "next.success"
_FRAMES_PER_ROW = 16  # at most
_SAMPLED = 4  # episodes that are tried, to learn what the tables really hold


class LeRobotReader:
    def __init__(self, tree: Tree) -> None:
        self._tree, self._info = tree, read_info(tree)
        self._tasks, self._has_stray_videos = read_tasks(tree), False
        self._rows, self._remainders = EpisodeRows(tree), EpisodeRows(tree)
        self._note = read_note(tree.read(EXPORT), tree.label(EXPORT)) if tree.has(EXPORT) else None

    def contents(self) -> Contents:
        index, features = Index(self._tree, self._info), self._info.features
        self._has_stray_videos = index.has_stray_videos
        columns = {name: each.row_shape for name, each in features.items() if each.is_numbers}
        cameras = {
            name: size
            for name, each in features.items()
            if each.is_camera and (size := picture_size(each.row_shape))
        }
        present = {*features}
        if sample := self._sample(index.places):
            present = {*sample.column_names}
            columns |= {name: each.shape[1:] for name, each in _columns(sample).items()}
        columns = {name: shape for name, shape in columns.items() if name not in INDEXES}

        # Where no camera has any files, they were not downloaded, and each episode says so.
        found = {"video": index.filmed, "image": present}
        absent = [name for name in cameras if name not in found[features[name].dtype]]
        absent = absent if len(absent) < len(cameras) else []
        cameras = {name: size for name, size in cameras.items() if name not in absent}
        warnings = [f"{INFO} lists the camera {x}, which has no frames at all." for x in absent]

        stated = usual_columns(columns).model_copy(
            update={
                "robot": self._info.robot_type,
                "fps": self._info.fps,
                "cameras": named_cameras(cameras),
            }
        )
        stated = self._note.mapping if self._note else stated
        names = {
            name: each.number_names
            for name, each in features.items()
            if each.number_names and math.prod(columns.get(name, (0,))) == len(each.number_names)
        }
        left_out = {*features, *index.filmed} - {*columns, *cameras, *absent, *INDEXES}
        return Contents(
            format="lerobot",
            places=index.places,
            columns=columns,
            cameras=cameras,
            stated=stated.model_copy(update={"names": names}),
            licence=self._note.licence if self._note else self._card_licence(),
            left_out=tuple(sorted(left_out - {*TEXTS} if self._note else left_out)),
            unreadable=index.lost,
            warnings=(*warnings, *index.warnings),
        )

    @contextmanager
    def open(self, place: Place, mapping: DataMapping) -> Iterator[RawEpisode]:
        address: Address = place.address
        file, flaws = self._tree.label(address.data), list[str]()
        with reading(file):
            table = self._table(address, flaws)
            columns = {k: each for k, each in _columns(table).items() if k not in INDEXES}
            times = np.arange(len(table)) / self._info.fps
            times = columns.get("timestamp", times).ravel().astype(float)
            instructions = () if mapping.instruction else self._instructions(address, table, flaws)
        if place.frames and len(table) != place.frames:
            flaws.append("has another length than meta/episodes says. Its own rows are imported.")
        listed = {name for name, each in self._info.features.items() if each.is_numbers}
        unlisted = {x for x in table.column_names if x not in self._info.features and x[:2] != "__"}
        for name in sorted((listed | unlisted) - {*columns, *INDEXES}):
            flaws.append(f"has no numbers of one shape in '{name}', which is left out.")

        cameras = {
            key: RawCamera(self._tree.label(film.file), partial(self._video, film, times, flaws))
            for key, film in address.videos.items()
        }
        for key, feature in self._info.features.items():
            if feature.dtype == "image" and key in table.column_names:
                cameras[key] = RawCamera(file, partial(self._pictures, table[key], file))
        yield RawEpisode(
            file=file,
            columns=columns,
            cameras=cameras,
            times=times,
            instructions=instructions,
            outcome=address.outcome or _outcome(columns.get(_SUCCESS)),
            remainder=partial(self._remainder, address) if self._note else None,
            rows=len(table),
            lineage=address.lineage if self._note else "",
            flaws=flaws,
        )

    def _sample(self, places: list[Place]) -> pa.Table | None:
        for place in places[:_SAMPLED]:
            with suppress(BadData), reading(self._tree.label(place.address.data)):
                rows = self._table(place.address, [])
                self._rows = EpisodeRows(self._tree)  # or what it keeps would go to every worker
                return rows
        return None

    def _table(self, address: Address, flaws: list[str]) -> pa.Table:
        """An episode's rows, in their order."""
        file = self._tree.label(address.data)
        if self._info.is_v3:
            table = self._rows.read(address.data, address.index)
        else:
            table = read_table(self._tree, address.data)
            numbers = episode_numbers(table) if EPISODE in table.column_names else np.empty(0)
            if len(stated := np.unique(numbers)) > 1:
                table = table.filter(numbers == address.index)
            elif len(stated) and stated[0] != address.index:
                if self._has_stray_videos:
                    raise BadData(
                        f"{file} has the {EPISODE} {stated[0]}, and there are videos without a "
                        "table. If the tables were renumbered, renumber the videos too."
                    )
                flaws.append(f"has another {EPISODE} in its rows. Its files' names are believed.")
        if not len(table):
            raise BadData(
                f"{file} has no rows with the {EPISODE} {address.index}. {RESTORE} If the "
                "episodes were renumbered, correct that column."
            )

        if "frame_index" in table.column_names:
            order = numbers_of(table["frame_index"])
            if order is not None and len(np.unique(order)) == len(table):
                return table.take(order.ravel().argsort())
        return table

    def _instructions(
        self, address: Address, table: pa.Table, flaws: list[str]
    ) -> tuple[tuple[int, str], ...]:
        """By the rows' `task_index`, as lerobot has it; or else from the episode's own line."""
        numbers = numbers_of(table["task_index"]) if "task_index" in table.column_names else None
        texts = [] if numbers is None else [self._tasks.get(x) for x in numbers.ravel().tolist()]
        if not texts or None in texts:
            if len(address.tasks) == 1:
                return ((0, address.tasks[0]),)
            flaws.append("has no task that meta/tasks lists, and so no instruction.")
            return ()

        # A line whose task is not among the tasks is from before that was reworded.
        listed = [each for each in address.tasks if each in self._tasks.values()]
        if listed and {*listed}.isdisjoint(texts):
            raise BadData(
                f"{self._tree.label(address.data)} has the task_index of {texts[0]!r}, and "
                f"meta/episodes gives it the task {listed[0]!r}. Correct the one that is wrong."
            )
        changes = [row for row, text in enumerate(texts) if not row or text != texts[row - 1]]
        return tuple((row, str(texts[row])) for row in changes)

    def _video(self, film: Film, rows: np.ndarray, flaws: list[str], develop: Develop) -> Footage:
        fps, listed = self._info.fps, film.own.rows
        with self._tree.open(film.file) as stream, reading(self._tree.label(film.file)):
            span = span_of(film.own, film.claims, video.extent_of(stream), fps, len(rows))
            stream.seek(0)
            footage = video.decode(stream, span, fps, _FRAMES_PER_ROW * len(rows), develop)

        if len(rows) + 1 < listed == len(footage.frames):
            raise BadValues(
                f"has {listed} frames, as meta/episodes says, and the episode's table has only "
                f"{len(rows)} rows. Restore the table from a copy."
            )
        footage = paired(footage, rows, fps)
        if footage.times is not None and footage.times[-1] > rows[-1] + 2.5 / fps:
            flaws.append("has a video that goes on after its last row. They are paired by time.")
        return footage

    def _pictures(self, column: pa.ChunkedArray, file: str, develop: Develop) -> Footage:
        """A cell holds a picture's bytes, or else its path within the data set."""
        frames = []
        with reading(file):
            for cell in (each.as_py() for each in column):
                content = cell["bytes"] or self._tree.read(cell["path"])
                frames.append(develop(decode_still(content)))
            return Footage(np.concatenate(frames))

    def _remainder(self, address: Address) -> bytes:
        table = self._remainders.read(address.remainder, address.index)
        with reading(self._tree.label(address.remainder)):
            return table["remainder"][0].as_py()

    def _card_licence(self) -> str | None:
        card = self._tree.read("README.md") if self._tree.has("README.md") else b""
        header = card.decode("utf-8-sig", "replace").partition("\n---")[0]
        found = re.search(r"^license:[\s-]*['\"]?(\w[^'\"\r\n]*)", header, re.MULTILINE)
        return found[1].strip() if found and header.startswith("---") else None


def _columns(table: pa.Table) -> dict[str, np.ndarray]:
    """Those that hold numbers, whether or not info.json lists them. `__` begins pandas' own."""
    found = {x: numbers_of(table[x]) for x in table.column_names if not x.startswith("__")}
    return {name: each for name, each in found.items() if each is not None}


def _outcome(success: np.ndarray | None) -> Outcome:
    if success is None or np.isnan(success).all():
        return Outcome.UNJUDGED
    return Outcome.SUCCESS if (success > 0).any() else Outcome.FAILED
