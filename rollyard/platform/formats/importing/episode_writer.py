"""`rollyard.EpisodeWriter`: an import whose reader is the user's own code."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from contextlib import ExitStack
from functools import partial
from os import PathLike
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ValidationError

from rollyard.platform.core.episode import Episode, Outcome
from rollyard.platform.core.errors import RollyardError, unknown_name
from rollyard.platform.core.mapping import UNKNOWN_LICENCE, DataMapping, Imported
from rollyard.platform.formats.files.bad_data import BadData
from rollyard.platform.formats.importing.assembly import Labels, assemble
from rollyard.platform.formats.reader import (
    SPLITS,
    Develop,
    Footage,
    RawCamera,
    RawEpisode,
    named_cameras,
    usual_columns,
)
from rollyard.platform.storage.episodes import PartFiller, arrays_of, entry_of, pack_episodes
from rollyard.platform.storage.location import locate
from rollyard.platform.storage.manifest import Manifest
from rollyard.platform.storage.output import open_output
from rollyard.platform.storage.part import write_part
from rollyard.platform.storage.store import LICENCE_FILE

_OUTCOMES = {True: Outcome.SUCCESS, False: Outcome.FAILED, None: Outcome.UNJUDGED}


class EpisodeWriter:
    """Writes a store from arrays, one episode at a time. Use it in a `with` block.

    `source` names the data set, and `licence_text` is stored beside it. `image_size` shrinks frames
    until no side is longer. Any other keyword is a key of an import's mapping file, such as
    `robot`, `state`, `action` or `arm`.

    The same program run again finishes the store, and one that adds more episodes grows it.
    """

    def __init__(
        self,
        out: str | PathLike,
        *,
        fps: float,
        source: str,
        licence: str = UNKNOWN_LICENCE,
        licence_text: str = "",
        image_size: int | None = None,
        **mapping: Any,
    ) -> None:
        try:
            self._mapping = DataMapping.model_validate({"fps": fps, **mapping})
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"])) or "keywords"
            raise RollyardError(f"Correct the {place} of EpisodeWriter: {first['msg']}") from None
        self._source, self._licence, self._image_size = source, licence, image_size

        settings = {"source": source, "licence": licence, "image_size": image_size}
        settings |= self._mapping.model_dump(mode="json", exclude_unset=True)
        manifest = Manifest(
            kind="episodes", command="import", seed=0, config=settings, identity=settings
        )
        with ExitStack() as opened:
            self._output = opened.enter_context(open_output(locate(out), manifest))
            self._output.add_files({LICENCE_FILE: licence_text.encode()} if licence_text else {})
            self._opened: ExitStack | None = opened.pop_all()

        self._stored = [each.digest for commit in self._output.commits for each in commit.entries]
        self._filler, self._waiting = PartFiller(), list[Episode]()
        self._names, self._layout = set[str](), dict[str, str]()

    def add(
        self,
        name: str,
        columns: Mapping[str, ArrayLike],
        cameras: Mapping[str, Iterable[ArrayLike]] | None = None,
        *,
        times: ArrayLike | None = None,
        camera_times: Mapping[str, ArrayLike] | None = None,
        instruction: str = "",
        success: bool | None = None,
        split: str = "train",
    ) -> None:
        """Each column has one row a step, and each camera gives RGB frames `[H, W, 3]`.

        `times` are the rows' (s), by default evenly at `fps` from 0. A camera has one frame a row,
        unless `camera_times` says when its frames were taken, on the same clock. A refused episode
        leaves the store as it was.
        """
        if self._opened is None:
            raise RollyardError("This EpisodeWriter is closed. Add episodes inside its block.")
        label = f"The episode {name!r}"
        if str(name) in self._names:
            raise BadData(f"{label} was added before. Give each a name of its own.")
        if split not in SPLITS:
            raise BadData(unknown_name("split", split, SPLITS))
        if not isinstance(success, Hashable) or success not in _OUTCOMES:
            raise BadData(f"{label} has the `success` {success!r}. Give True, False or None.")

        numbers = {key: _numbers(each, f"'{key}'", label) for key, each in columns.items()}
        if not numbers:
            raise BadData(f"{label} has no columns. Give its state or its actions.")
        rows = max(map(len, numbers.values()))
        if times is None:
            times = np.arange(rows) / (self._mapping.fps or 1)
        clock = _times(times, "`times`", label)
        if len(clock) != rows:
            raise BadData(f"{label} has {len(clock)} `times` for {rows} rows. Give one for each.")
        clocks = {
            k: _times(x, f"the times of '{k}'", label) for k, x in (camera_times or {}).items()
        }
        if stray := clocks.keys() - (cameras or {}):
            raise BadData(f"{label} has times of the camera '{min(stray)}', and no frames of it.")

        raw = RawEpisode(
            file=label,
            columns=numbers,
            cameras={
                key: RawCamera(label, partial(_footage, each, clocks.get(key), key, label))
                for key, each in (cameras or {}).items()
            },
            times=clock,
            instructions=((0, instruction or ""),),
            outcome=_OUTCOMES[success],
        )
        imported = Imported(
            source=self._source,
            licence=self._licence,
            format="arrays",
            episode=str(name),
            mapping=self._stated(raw, clocks.values()).under(self._mapping),
        )
        episode = assemble(raw, rows, Labels(imported, SPLITS[split], self._image_size))
        self._require_alike(episode, label)
        self._keep(episode, label)
        self._names.add(str(name))

    def close(self) -> None:
        """Finishes the store."""
        if (opened := self._opened) is None:
            return
        self._opened = None
        with opened:
            if not self._names:
                raise RollyardError(f"No episode was added to {self._output.root}. Add one.")
            if len(self._names) < len(self._stored):
                raise RollyardError(
                    f"{self._output.root} already holds {len(self._stored)} episodes, and never "
                    "shrinks. Add them all, or write to another folder."
                )
            self._flush()
            self._output.finish()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        """After an error the store stays unfinished, so that nothing takes a part for the whole."""
        if kind is None:
            self.close()
        elif opened := self._opened:
            self._opened = None
            opened.close()

    def _stated(self, raw: RawEpisode, clocks: Iterable[np.ndarray]) -> DataMapping:
        """A row may be as far from a slower camera's frame as its rate makes necessary."""
        stated = usual_columns(raw.columns).model_copy(update={"fps": self._mapping.fps})
        gaps = [round(float(np.median(np.diff(x))) / 2, 3) for x in clocks if len(x) > 1]
        tolerance = max(gaps) if gaps and max(gaps) > stated.tolerance else None
        cameras = named_cameras(
            (x for x in raw.cameras if x != self._mapping.reference), colours_only=False
        )
        return stated.model_copy(update={"cameras": cameras, "sync_tolerance": tolerance})

    def _require_alike(self, episode: Episode, label: str) -> None:
        robot = episode.embodiment
        if not robot.action:
            raise BadData(
                f"{label} has no column named `state` or `action`. Say which hold them, as "
                "EpisodeWriter(..., state=[COLUMN], action=[COLUMN])."
            )
        layout = {
            name: f"{x.dtype} rows of shape {x.shape[1:]}" for name, x in episode.channels.items()
        } | {f"camera {x.name}": f"{x.width} x {x.height} px" for x in robot.cameras}
        self._layout = self._layout or layout
        for name in sorted(layout | self._layout):
            if (own := layout.get(name, "nothing")) != (first := self._layout.get(name, "nothing")):
                raise BadData(
                    f"{label} has {own} as '{name}', and the first episode has {first}. Make them "
                    "alike, or write each kind to a store of its own."
                )

    def _keep(self, episode: Episode, label: str) -> None:
        if (number := len(self._names)) < len(self._stored):
            if entry_of(episode).digest != self._stored[number]:
                raise RollyardError(
                    f"{label} is not the one that {self._output.root} holds in its place. Add the "
                    "same episodes in the same order, or write to another folder."
                )
            return
        if number == len(self._stored):
            self._output.missing(number + 1)  # which marks a finished store as growing
        if self._filler.begins_part(None, sum(x.nbytes for x in arrays_of(episode).values())):
            self._flush()
        self._waiting.append(episode)

    def _flush(self) -> None:
        if self._waiting:
            units = range(len(self._names) - len(self._waiting), len(self._names))
            counts = Counter(f"split.{each.info.case.split}" for each in self._waiting)
            contents = pack_episodes(self._waiting, counts)
            self._output.commit(write_part(self._output.root, units, contents))
            self._waiting = []


def _numbers(values: ArrayLike, what: str, label: str) -> np.ndarray:
    """A copy, since the caller may fill its array again. JSON writes 0.0 as 0, so a list of whole
    numbers is taken as floats, unless that would change them."""
    try:
        array = np.array(values)
    except ValueError:
        raise BadData(f"{label} has rows of different lengths in {what}. Pad them.") from None
    if not array.ndim or array.dtype.kind not in "biuf":
        raise BadData(f"{label} has no rows of numbers in {what}. Give one row for each step.")
    is_listed = isinstance(values, list | tuple) and array.dtype == np.int64
    if is_listed and np.abs(array).max() < 2**53:
        return array.astype(float)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _times(values: ArrayLike, what: str, label: str) -> np.ndarray:
    times = _numbers(values, what, label).astype(float)
    if times.ndim != 1 or not np.isfinite(times).all() or (np.diff(times) <= 0).any():
        raise BadData(f"{label} needs seconds that rise as {what}. Correct them.")
    return times


def _footage(
    frames: Iterable[ArrayLike], times: np.ndarray | None, key: str, label: str, develop: Develop
) -> Footage:
    developed, shapes = [], set()
    for frame in map(np.array, frames):
        shapes.add(frame.shape)
        if frame.shape[2:] not in ((3,), (4,)) or not frame.size or len(shapes) > 1:
            raise BadData(
                f"{label} has a frame of shape {frame.shape} in '{key}'. Give RGB frames of one "
                "size, as [height, width, 3]."
            )
        developed.append(develop(frame[None, ..., :3]))
    if not developed:
        raise BadData(f"{label} has no frames of '{key}'. Give some, or leave that camera out.")
    if times is not None and len(times) != len(developed):
        raise BadData(
            f"{label} has {len(developed)} frames of '{key}' and {len(times)} times. Give one time "
            "for each frame."
        )
    return Footage(np.concatenate(developed), times)
