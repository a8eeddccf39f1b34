"""LeRobot v2.1 and v3."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
import pyarrow as pa
from PIL import Image

from rollyard.platform.core.episode import Outcome
from rollyard.platform.core.mapping import DataMapping
from rollyard.platform.formats.exporting.note import read_note
from rollyard.platform.formats.files import video
from rollyard.platform.formats.files.bad_data import RESTORE, BadData, BadValues, reading
from rollyard.platform.formats.files.tree import Tree
from rollyard.platform.formats.lerobot.index import Address, list_places, read_tasks
from rollyard.platform.formats.lerobot.layout import EXPORT, INDEXES, read_info
from rollyard.platform.formats.lerobot.parquet import EpisodeRows, numbers_of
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


class LeRobotReader:
    def __init__(self, tree: Tree) -> None:
        self._tree, self._info = tree, read_info(tree)
        self._tasks = read_tasks(tree, self._info)
        self._rows, self._remainders = EpisodeRows(tree), EpisodeRows(tree)
        self._note = read_note(tree.read(EXPORT), tree.label(EXPORT)) if tree.has(EXPORT) else None

    def contents(self) -> Contents:
        features = {k: each for k, each in self._info.features.items() if k not in INDEXES}
        columns = {name: each.shape for name, each in features.items() if each.is_numbers}
        cameras = {
            name: size
            for name, each in features.items()
            if each.is_camera and (size := picture_size(each.shape))
        }
        stated = usual_columns(columns).model_copy(
            update={
                "robot": self._info.robot_type,
                "fps": self._info.fps,
                "cameras": named_cameras(cameras),
            }
        )
        return Contents(
            format="lerobot",
            places=list_places(self._tree, self._info),
            columns=columns,
            cameras=cameras,
            stated=self._note.mapping if self._note else stated,
            licence=self._note.licence if self._note else self._card_licence(),
            left_out=() if self._note else tuple(sorted(features.keys() - columns - {*cameras})),
        )

    @contextmanager
    def open(self, place: Place, mapping: DataMapping) -> Iterator[RawEpisode]:
        address: Address = place.address
        table, file = self._rows.read(address.data, address.index), self._tree.label(address.data)
        if len(table) != place.frames or not len(table):
            raise BadData(f"{file} has {len(table)} of its {place.frames} rows. {RESTORE}")

        with reading(file):
            own = (k for k, each in self._info.features.items() if each.is_numbers)
            found = {name: numbers_of(table[name]) for name in own if name not in INDEXES}
            columns = {name: each for name, each in found.items() if each is not None}
            times = columns["timestamp"].ravel().astype(float)
            tasks = table["task_index"].to_numpy()
            changes = np.flatnonzero(np.diff(tasks, prepend=-1)).tolist()
            instructions = tuple((row, self._tasks[tasks[row]]) for row in changes)

        cameras = {
            key: RawCamera(self._tree.label(name), partial(self._video, name, (start, stop), times))
            for key, (name, start, stop) in address.videos.items()
        }
        for key, feature in self._info.features.items():
            if feature.dtype == "image" and key in table.column_names:
                cameras[key] = RawCamera(file, partial(_pictures, table[key], file))
        yield RawEpisode(
            file=file,
            columns=columns,
            cameras=cameras,
            times=times,
            instructions=instructions,
            outcome=address.outcome or _outcome(columns.get(_SUCCESS)),
            remainder=partial(self._remainder, address) if self._note else None,
        )

    def _video(
        self, name: str, span: tuple[float, float], rows: np.ndarray, develop: Develop
    ) -> Footage:
        fps = self._info.fps
        with self._tree.open(name) as stream, reading(self._tree.label(name)):
            footage = video.decode(stream, span, fps, _FRAMES_PER_ROW * len(rows), develop)

        assert footage.times is not None
        # A slower camera's last frame serves several rows, and jitter moves it.
        spacing = np.median(np.diff(footage.times)) if len(footage.times) > 1 else 0
        covers = np.ptp(footage.times) + max(spacing, 1 / fps)
        if len(footage.times) < len(rows) and covers < np.ptp(rows) + 0.5 / fps:
            raise BadValues(
                f"is cut short: it has {len(footage.times)} frames for {len(rows)} rows. {RESTORE}"
            )
        return footage

    def _remainder(self, address: Address) -> bytes:
        table = self._remainders.read(address.remainder, address.index)
        with reading(self._tree.label(address.remainder)):
            return table["remainder"][0].as_py()

    def _card_licence(self) -> str | None:
        card = self._tree.read("README.md") if self._tree.has("README.md") else b""
        header = card.decode("utf-8-sig", "replace").partition("\n---")[0]
        found = re.search(r"^license:[\s-]*['\"]?(\w[^'\"\r\n]*)", header, re.MULTILINE)
        return found[1].strip() if found and header.startswith("---") else None


def _outcome(success: np.ndarray | None) -> Outcome:
    if success is None:
        return Outcome.UNJUDGED
    return Outcome.SUCCESS if success.any() else Outcome.FAILED


def _pictures(column: pa.ChunkedArray, file: str, develop: Develop) -> Footage:
    """Only the bytes in the table are read, never the path beside them."""
    frames = []
    with reading(file):
        for cell in column:
            image = Image.open(io.BytesIO(cell["bytes"].as_py()), formats=("PNG", "JPEG"))
            frames.append(develop(np.asarray(image.convert("RGB"))[None]))
        return Footage(np.concatenate(frames))
