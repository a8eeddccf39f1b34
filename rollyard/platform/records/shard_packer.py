"""Fills a shard with records, clips and their frames."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from rollyard.platform.core.episode import Episode
from rollyard.platform.core.seeding import stable_id
from rollyard.platform.records.exposure import TABLE, ExposureRow
from rollyard.platform.records.questions.general import General
from rollyard.platform.records.record import (
    Clip,
    Group,
    Inputs,
    Provenance,
    Record,
    Targets,
)
from rollyard.platform.records.shard import CALIBRATION, FIELDS, TRACKS, EpisodeRow, RowLabels
from rollyard.platform.storage.digest import digest_arrays
from rollyard.platform.storage.part import Contents, Entry
from rollyard.platform.storage.tables import to_table


class ShardPacker:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._arrays: dict[str, list[np.ndarray]] = {}
        self._tables: dict[str, list[BaseModel]] = {}
        self._entries: list[Entry] = []

    def add_episode(self, episode: Episode, records: list[Record], clips: list[Clip]) -> None:
        """Records and clips come with the episode's own frame numbers."""
        used = {record.inputs.frame for record in records if record.inputs.frame is not None}
        frames = sorted(used.union(*(clip.frames for clip in clips)))
        if not frames:
            return

        arrays = {f"view.{name}": view.frames[frames] for name, view in episode.views.items()}
        for track in TRACKS:
            own = {f"{track}.{f}": getattr(getattr(episode, track), f) for f in FIELDS}
            arrays |= {k: v[frames] for k, v in own.items() if v is not None and v.size}
        if episode.reference is not None:
            arrays["picture"] = episode.reference[None]

        first, picture = self._rows(next(iter(arrays))), self._rows("picture")
        self._add(episode.info.id, len(frames), arrays, [*records, *clips])

        row = {frame: first + index for index, frame in enumerate(frames)}
        for record in records:
            assert record.inputs.frame is not None
            reference = None if record.inputs.reference is None else picture
            self._add_record(record, frame=row[record.inputs.frame], reference=reference)
        for clip in clips:
            moved = {
                name: tuple(row[f] for f in getattr(clip, name)) for name in ("context", "future")
            }
            placed = clip.model_copy(update=moved | {"first": row[clip.first]})
            self._tables.setdefault("clips", []).append(placed)
            self.counts["clips.failure" if clip.failure else "clips.success"] += 1
            self.counts[f"splits.{clip.provenance.split}"] += 1

        source = EpisodeRow(
            id=episode.info.id,
            first_row=first,
            frames=tuple(frames),
            views=episode.embodiment.views,
            calibration=CALIBRATION.dump_json(episode.info.case.calibration).decode(),
            labels=_labels(episode, frames).model_dump_json(),
        )
        self._tables.setdefault("episodes", []).append(source)
        if episode.info.case.split == "train":
            note = ExposureRow.noting(episode, bool(records), bool(clips))
            self._tables.setdefault(TABLE, []).append(note)

    def add_general(self, name: str, general: General, random: np.random.Generator) -> None:
        candidates, answers = general.choice.shuffled(random)
        record = Record(
            kind="G",
            topic=general.choice.topic,
            group=Group(episode=stable_id(general.source)),
            inputs=Inputs(
                notes=(general.context,) if general.context else (),
                question=general.choice.question,
                candidates=candidates,
                output_schema="choice",
            ),
            targets=Targets(answers=answers),
            provenance=Provenance(
                teacher="user" if general.choice.topic == "user" else "construction",
                verifier="none",
                split=general.split,
                source=general.origin,
                licence=general.licence,
            ),
        )
        given = {"picture": general.picture, "reference": general.reference}
        pictures = {role: image for role, image in given.items() if image is not None}
        rows = {role: self._rows("picture") + index for index, role in enumerate(pictures)}
        self._add(
            name, 0, {"picture": np.stack([*pictures.values()])} if pictures else {}, [record]
        )
        self._add_record(record, **rows)

    def contents(self) -> Contents:
        arrays = {name: np.concatenate(pieces) for name, pieces in self._arrays.items()}
        tables = {name: to_table(rows) for name, rows in self._tables.items()}
        return Contents(arrays, tables, self._entries, self.counts)

    def _rows(self, array: str) -> int:
        return sum(map(len, self._arrays.get(array, ())))

    def _add(
        self, name: str, frames: int, arrays: dict[str, np.ndarray], rows: Sequence[BaseModel]
    ) -> None:
        """The digests are taken before rows are renumbered, so they hold for any size of shard."""
        images = {key: array for key, array in arrays.items() if array.dtype == np.uint8}
        text = "".join(row.model_dump_json() for row in rows)
        state = digest_arrays(text, {key: arrays[key] for key in arrays.keys() - images})
        entry = Entry(
            id=name, frames=frames, digest=digest_arrays(state, images), state_digest=state
        )
        self._entries.append(entry)
        for key, array in arrays.items():
            self._arrays.setdefault(key, []).append(array)

    def _add_record(self, record: Record, **rows: int | None) -> None:
        placed = record.model_copy(update={"inputs": record.inputs.model_copy(update=rows)})
        self._tables.setdefault(record.kind, []).append(placed)

        self.counts[f"records.{record.kind}"] += 1
        self.counts[f"splits.{record.provenance.split}"] += 1
        if record.kind == "T":
            self.counts[f"label_sources.{record.provenance.teacher}"] += 1
        if record.pair:
            self.counts[f"pair_halves.{record.pair.kind}"] += 1


def _labels(episode: Episode, frames: list[int]) -> RowLabels:
    info = episode.info
    family = info.perturbation.family if info.perturbation else info.outcome
    return RowLabels(
        times=episode.times[frames].tolist(),
        progress=() if episode.progress is None else episode.progress[frames].tolist(),
        family=family if info.failure else "",
        failure=info.failure,
        corrected_from=info.correction.time if info.correction else None,
    )
