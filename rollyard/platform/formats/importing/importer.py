"""Turns a run of a source's episodes into one part."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from rollyard.platform.core.case import Split
from rollyard.platform.core.episode import Episode
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.mapping import DataMapping, Format, Imported
from rollyard.platform.formats.columns import parse_key
from rollyard.platform.formats.exporting.flat import LEROBOT, ROBOMIMIC
from rollyard.platform.formats.exporting.remainder import restored
from rollyard.platform.formats.files.bad_data import BadData
from rollyard.platform.formats.importing.assembly import Labels, assemble
from rollyard.platform.formats.importing.splits import drawn_split, identity_of
from rollyard.platform.formats.reader import Place, RawEpisode, Reader
from rollyard.platform.storage.episodes import pack_episodes
from rollyard.platform.storage.part import Contents

SOURCES = "sources"  # a part's table of what it was made from
SKIP_ADVICE = "To go on without it, add --skip-bad."

_EPISODE_LIMIT = 16 << 30  # bytes, with its frames decoded


@dataclass(frozen=True)
class ImportJob:
    reader: Reader
    format: Format
    places: Sequence[Place]
    stated: DataMapping
    given: DataMapping
    source: str
    licence: str
    row_bytes: int
    image_size: int | None
    restore: bool
    skip_bad: bool
    splits: Mapping[Split, float]
    seed: int

    @property
    def mapping(self) -> DataMapping:
        return self.stated.under(self.given)

    def produce(self, units: range) -> Contents:
        episodes, rows = self.read(units)
        counts = Counter(f"split.{each.info.case.split}" for each in episodes)
        flawed = sum(bool(row["flaws"]) for row in rows)
        counts += Counter(skipped=len(rows) - len(episodes), flawed=flawed)
        contents = pack_episodes(episodes, counts)
        contents.tables = {**contents.tables, SOURCES: pa.Table.from_pylist(rows)}
        return contents

    def read(self, units: range) -> tuple[list[Episode], list[dict[str, str]]]:
        """The sound episodes, and a row of the table of sources for every one."""
        episodes, rows = [], []
        for place in (self.places[unit] for unit in units):
            problem, flaws, known = "", list[str](), {"numbers": "", "split": ""}
            try:
                episode, raw = self._episode(place)
                episodes.append(episode)
                flaws = raw.flaws
                known = {"numbers": identity_of(raw, place.name), "split": episode.info.case.split}
            except BadData as error:
                problem = str(error)
                if not self.skip_bad:
                    raise RollyardError(f"In {place.name}: {error}\n{SKIP_ADVICE}") from None
            row = {"episode": place.name, "stamp": place.stamp, "problem": problem}
            rows.append(row | known | {"flaws": "\n".join(dict.fromkeys(flaws))})
        return episodes, rows

    def _episode(self, place: Place) -> tuple[Episode, RawEpisode]:
        self._require_room(place.frames)
        with self.reader.open(place, self.mapping) as raw:
            self._require_room(rows := raw.rows or place.frames)
            imported = Imported(
                source=self.source,
                licence=self.licence,
                format=self.format,
                episode=place.name,
                mapping=self.stated.under(raw.stated).under(self.given),
            )
            split = place.split
            if self.splits:
                split = drawn_split(raw, place.name, self.splits, self.seed)
            raw = _without_misfits(raw, rows, imported.mapping)
            episode = assemble(raw, rows, Labels(imported, split, self.image_size))
            if raw.remainder and self.restore:
                naming = LEROBOT if self.format == "lerobot" else ROBOMIMIC
                episode = restored(episode, raw.remainder(), naming, raw.file)
        return episode, raw

    def _require_room(self, rows: int) -> None:
        if (size := rows * self.row_bytes) > _EPISODE_LIMIT:
            raise BadData(
                f"{self.source} would need {size / 2**30:.0f} GiB for its {rows} frames, "
                f"and the limit is {_EPISODE_LIMIT >> 30}. Shrink them with --image-size."
            )


def _without_misfits(raw: RawEpisode, rows: int, mapping: DataMapping) -> RawEpisode:
    """An array of another length, such as a calibration, is no column. If the mapping needs it,
    it stays, to be refused."""
    needed = {parse_key(key, raw.columns)[0] for key in mapping.column_keys}
    columns = {k: each for k, each in raw.columns.items() if len(each) == rows or k in needed}
    if misfits := ", ".join(sorted(raw.columns.keys() - columns)):
        raw.flaws.append(f"has arrays that are not one row a step, and are left out: {misfits}.")
    return replace(raw, columns=columns)
