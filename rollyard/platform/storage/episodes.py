"""Episodes in parts: each track is one array, with the episodes end to end along its first axis."""

import json
import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
import pyarrow as pa

from rollyard.platform.core.case import SceneCase
from rollyard.platform.core.episode import (
    ArmTrack,
    Conduct,
    DrawnBy,
    Episode,
    EpisodeInfo,
    Outcome,
    TruthTrack,
    ViewTrack,
    WaypointTrack,
)
from rollyard.platform.storage.digest import digest_arrays
from rollyard.platform.storage.labels import Label
from rollyard.platform.storage.location import Location, locate
from rollyard.platform.storage.part import Contents, Entry, Part
from rollyard.platform.storage.store import Store

_TRACKS: dict[str, Any] = {
    "measured": ArmTrack,
    "executed": ArmTrack,
    "requested": WaypointTrack,
    "truth": TruthTrack,
}
_PART_BYTES = 1 << 30
_PART_EPISODES = 64
_TYPICAL_FRAMES = 70


def episodes_per_part(pixels: int, frames: int = _TYPICAL_FRAMES) -> int:
    """Enough to keep under one file an episode, unless so many would not fit in memory."""
    return int(np.clip(_PART_BYTES // (frames * pixels * 3 or 1), 1, _PART_EPISODES))


class PartFiller:
    """Divides episodes among parts as they come, for a writer that knows each one's size."""

    def __init__(self) -> None:
        self._layout: object = None
        self._count = self._bytes = 0

    def begins_part(self, layout: object, size: int) -> bool:
        """A part holds episodes of one `layout`. Packing copies their `size` bytes twice over."""
        is_full = self._count == _PART_EPISODES or self._bytes + size > _PART_BYTES // 4
        if is_full or layout != self._layout:
            self._layout, self._count, self._bytes = layout, 0, 0
        self._count, self._bytes = self._count + 1, self._bytes + size
        return self._count == 1


def entry_of(episode: Episode) -> Entry:
    arrays, text = arrays_of(episode), episode.info.model_dump_json()
    state = digest_arrays(text, {k: v for k, v in arrays.items() if not _is_image(k)})
    digest = digest_arrays(state, {k: v for k, v in arrays.items() if _is_image(k)})
    return Entry(id=episode.info.id, frames=len(episode), digest=digest, state_digest=state)


def pack_episodes(episodes: Sequence[Episode], counts: Counter[str] | None = None) -> Contents:
    pieces: dict[str, list[np.ndarray]] = {}
    rows, entries = [], []
    for episode in episodes:
        arrays, text = arrays_of(episode), episode.info.model_dump_json()
        extents = {}
        for name, array in arrays.items():
            earlier = pieces.setdefault(name, [])
            extents[name] = [sum(map(len, earlier)), *array.shape]
            earlier += [array] if array.size else []

        entries.append(entry_of(episode))
        summary = vars(Summary.of(episode.info, len(episode), episode.conduct.drawn_by))
        conduct = episode.conduct.model_dump_json()
        rows.append(summary | {"info": text, "conduct": conduct, "extents": json.dumps(extents)})

    counts = (counts or Counter()) + Counter(f"outcome.{each.info.outcome}" for each in episodes)
    arrays = {name: _join(parts) for name, parts in pieces.items() if parts}
    return Contents(
        arrays, {"episodes": pa.Table.from_pylist(rows)} if rows else {}, entries, counts
    )


@dataclass(frozen=True)
class Summary:
    """The columns of the index: enough to choose episodes without opening them."""

    id: str
    source: str
    origin: str
    policy: str
    split: str
    outcome: str
    task_kind: str
    asset: str  # the family of the object that it is about
    procedural: bool  # whether that is one of the built-in families
    family: str  # of the perturbation, or ""
    closings: int
    frames: int
    instruction: str
    embodiment: str  # its key
    rate: float  # rows a second
    simulator: str
    look: str  # of a scene that Rollyard drew, or ""
    drawn_by: str  # likewise

    @classmethod
    def of(cls, info: EpisodeInfo, frames: int, drawn_by: DrawnBy = "opengl") -> "Summary":
        case, target = info.case, info.case.subject
        is_ours = isinstance(case, SceneCase) and info.domain == "sim"
        return cls(
            id=info.id,
            source=info.source,
            origin=info.origin,
            policy=info.policy,
            split=case.split,
            outcome=info.outcome,
            task_kind=case.task_kind,
            asset=target.asset if target else "",
            procedural=bool(target and target.colour is not None and not target.assembly),
            family=info.perturbation.family if info.perturbation else "",
            closings=len(info.frames_of("close")),
            frames=frames,
            instruction=case.goals[-1].instruction,
            embodiment=case.embodiment.key,
            rate=1 / case.period,
            simulator=info.simulator,
            look=case.look if is_ours else "",
            drawn_by=drawn_by if is_ours else "",
        )

    def steps_at(self, rate: float) -> int:
        """Its rows once it is resampled."""
        return int((self.frames - 1) / self.rate * rate + 1.001)

    @property
    def success(self) -> bool:
        return self.outcome == Outcome.SUCCESS

    @property
    def failed(self) -> bool:
        return self.outcome not in (Outcome.SUCCESS, Outcome.UNJUDGED)

    @property
    def failure(self) -> str:
        """The perturbation's family, or else the outcome. Empty unless it failed."""
        return str(self.family or self.outcome) if self.failed else ""


@dataclass(frozen=True)
class Described:
    """All that the index says of an episode."""

    info: EpisodeInfo
    shapes: dict[str, tuple[int, ...]]  # of its arrays

    @property
    def frames(self) -> int:
        return self.shapes["time"][0]

    @property
    def pixels(self) -> int:
        return sum(math.prod(x[:3]) for name, x in self.shapes.items() if _is_image(name))


class EpisodeStore(Sequence[Episode]):
    """The episodes of a store or a run, read one at a time. Workers never affect the order."""

    def __init__(self, path: str | Location, labelled: bool = True) -> None:
        """Without `labelled`, they are as they were recorded, whatever a person has said since."""
        self._store = Store(locate(path), "episodes", "run")
        self._labels = self._store.labels if labelled else {}
        self._starts = [0, *accumulate(len(each.entries) for each in self._store.commits)]
        self._part = lru_cache(maxsize=2)(self._open_part)

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: int) -> Episode:  # type: ignore[override]
        return self.load(index)

    def load(self, index: int, images: bool = True) -> Episode:
        """Without `images`, each view keeps its times and has no frames."""
        index = range(len(self))[index]
        part = bisect_right(self._starts, index) - 1
        return self._part(part).episode(index - self._starts[part], images)

    def infos(self) -> Iterator[EpisodeInfo]:
        for row in self._rows(["info"]):
            yield EpisodeInfo.model_validate_json(row["info"])

    def first_infos(self) -> Iterator[EpisodeInfo]:
        """Of each policy in each part. Merged episodes of different robots never share a part,
        but a run's policies may each have cameras of their own."""
        for part in self._store.parts():
            firsts: dict[str, str] = {}
            for row in rows_of(part, ["info", "policy"]):
                firsts.setdefault(row["policy"], row["info"])
            yield from map(EpisodeInfo.model_validate_json, firsts.values())

    def described(self) -> Iterator[Described]:
        for row in self._rows(["info", "extents"]):
            shapes = {k: tuple(extent[1:]) for k, extent in json.loads(row["extents"]).items()}
            yield Described(EpisodeInfo.model_validate_json(row["info"]), shapes)

    def progress(self) -> Iterator[float | None]:
        """The furthest that each episode got, from 0 to 1, if its task can tell."""
        for part in self._store.parts():
            arrays = part.read({"progress"} & {*part.array_names})
            for row in rows_of(part, ["extents"]):
                start, length = json.loads(row["extents"]).get("progress", (0, 0))
                yield float(arrays["progress"][start : start + length].max()) if length else None

    def summaries(self) -> list[Summary]:
        return [each for part in self._store.parts() for each in summaries_of(part, self._labels)]

    def _rows(self, columns: list[str]) -> Iterator[dict]:
        for part in self._store.parts():
            yield from rows_of(part, columns, self._labels)

    def _open_part(self, index: int) -> "OpenPart":
        return OpenPart(Part(self._store.root, self._store.commits[index]), self._labels)


class OpenPart:
    def __init__(self, part: Part, labels: Mapping[str, Label] = {}) -> None:
        self._part = part
        self._rows = rows_of(part, ["info", "conduct", "extents"], labels)
        self._numbers = part.read([name for name in part.array_names if not _is_image(name)])

    @cached_property
    def _images(self) -> dict[str, Any]:
        return self._part.open([*filter(_is_image, self._part.array_names)])

    def episode(self, row: int, images: bool) -> Episode:
        arrays = {}
        for name, (start, length, *shape) in json.loads(self._rows[row]["extents"]).items():
            rows = slice(start, start + length)
            if 0 in (length, *shape):
                arrays[name] = np.empty((length, *shape))
            elif not _is_image(name):
                arrays[name] = self._numbers[name][(rows, *map(slice, shape))].copy()
            elif images:
                arrays[name] = self._images[name][rows][(slice(None), *map(slice, shape))]
            else:
                arrays[name] = np.empty((0, *shape), np.uint8)

        info = EpisodeInfo.model_validate_json(self._rows[row]["info"])
        return episode_from(arrays, info, Conduct.model_validate_json(self._rows[row]["conduct"]))


def episodes_in(part: Part) -> list[Episode]:
    opened = OpenPart(part)
    return [opened.episode(row, images=True) for row in range(len(part.commit.entries))]


def summaries_of(part: Part, labels: Mapping[str, Label]) -> list[Summary]:
    names = [each.name for each in fields(Summary)]
    rows = rows_of(part, names, labels)
    if rows and rows[0].keys() < {*names}:  # a column that is newer than the part
        texts = (each["info"] for each in rows_of(part, ["info"], labels))
        infos = map(EpisodeInfo.model_validate_json, texts)
        return [*map(Summary.of, infos, (row["frames"] for row in rows))]
    return [Summary(**row) for row in rows]


def rows_of(part: Part, columns: list[str], labels: Mapping[str, Label] = {}) -> list[dict]:
    """Of its index, with any labels applied."""
    table = part.table("episodes", columns)
    rows = [] if table is None else table.to_pylist()
    for row, entry in zip(rows, part.commit.entries, strict=False):
        if (label := labels.get(entry.id)) and "outcome" in row:
            row["outcome"] = label.outcome
        if label and "info" in row:
            row["info"] = label.onto(row["info"])
    return rows


def arrays_of(episode: Episode) -> dict[str, np.ndarray]:
    """By the names that they are stored under."""
    arrays: dict[str, np.ndarray | None] = {"time": episode.times, "progress": episode.progress}
    for name, view in episode.views.items():
        arrays |= {f"view.{name}": view.frames, f"view_time.{name}": view.times}
    for name in _TRACKS:
        if track := getattr(episode, name):
            arrays |= {f"{name}.{each.name}": getattr(track, each.name) for each in fields(track)}
    if episode.reference is not None:
        arrays["reference"] = episode.reference[None]

    arrays |= {channel_array(name): each for name, each in episode.channels.items()}
    for name, text in episode.attachments.items():
        arrays[f"attachment.{quote(name, safe='')}"] = np.frombuffer(text.encode(), np.uint8)
    return {name: array for name, array in arrays.items() if array is not None}


def channel_array(name: str) -> str:
    """A source's name may hold slashes, and an array's name is a folder's."""
    return f"channel.{quote(name, safe='')}"


def episode_from(arrays: Mapping[str, np.ndarray], info: EpisodeInfo, conduct: Conduct) -> Episode:
    def under(heading: str) -> dict[str, np.ndarray]:
        own = (key for key in arrays if key.startswith(f"{heading}."))
        return {unquote(key.partition(".")[2]): arrays[key] for key in own}

    return Episode(
        info=info,
        times=arrays["time"],
        views={k: ViewTrack(arrays[f"view_time.{k}"], each) for k, each in under("view").items()},
        reference=next(iter(arrays.get("reference", ())), None),
        conduct=conduct,
        progress=arrays.get("progress"),
        channels=under("channel"),
        attachments={name: each.tobytes().decode() for name, each in under("attachment").items()},
        **{name: kind(**own) for name, kind in _TRACKS.items() if (own := under(name))},
    )


def _is_image(name: str) -> bool:
    return name.startswith("view.") or name == "reference"


def _join(pieces: list[np.ndarray]) -> np.ndarray:
    """End to end, padded with zeros where their other axes differ (the object count, say)."""
    if len({piece.shape[1:] for piece in pieces}) == 1:
        return np.concatenate(pieces)
    widest = np.max([piece.shape for piece in pieces], axis=0)[1:]
    joined = np.zeros((sum(map(len, pieces)), *widest), np.result_type(*pieces))
    start = 0
    for piece in pieces:
        joined[(slice(start, start + len(piece)), *map(slice, piece.shape[1:]))] = piece
        start += len(piece)
    return joined
