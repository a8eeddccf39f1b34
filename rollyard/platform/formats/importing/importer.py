"""Turns a run of a source's episodes into one part."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from rollyard.platform.core.episode import Episode
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.imported import Format, Imported
from rollyard.platform.core.mapping import DataMapping
from rollyard.platform.formats.exporting.flat import LEROBOT, ROBOMIMIC
from rollyard.platform.formats.exporting.remainder import restored
from rollyard.platform.formats.files.bad_data import BadData
from rollyard.platform.formats.importing.assembly import Labels, assemble
from rollyard.platform.formats.reader import Place, Reader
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

    @property
    def mapping(self) -> DataMapping:
        return self.stated.under(self.given)

    def produce(self, units: range) -> Contents:
        episodes, rows = self.read(units)
        counts = Counter(f"split.{each.info.case.split}" for each in episodes)
        contents = pack_episodes(episodes, counts + Counter(skipped=len(rows) - len(episodes)))
        contents.tables = {**contents.tables, SOURCES: pa.Table.from_pylist(rows)}
        return contents

    def read(self, units: range) -> tuple[list[Episode], list[dict[str, str]]]:
        """The sound episodes, and a row of the table of sources for every one."""
        episodes, rows = [], []
        for place in (self.places[unit] for unit in units):
            problem = ""
            try:
                episodes.append(self._episode(place))
            except BadData as error:
                problem = str(error)
                if not self.skip_bad:
                    raise RollyardError(f"In {place.name}: {error}\n{SKIP_ADVICE}") from None
            rows.append({"episode": place.name, "stamp": place.stamp, "problem": problem})
        return episodes, rows

    def _episode(self, place: Place) -> Episode:
        if (size := place.frames * self.row_bytes) > _EPISODE_LIMIT:
            raise BadData(
                f"{self.source} would need {size / 2**30:.0f} GiB for its {place.frames} frames, "
                f"and the limit is {_EPISODE_LIMIT >> 30}. Shrink them with --image-size."
            )

        with self.reader.open(place, self.mapping) as raw:
            imported = Imported(
                source=self.source,
                licence=self.licence,
                format=self.format,
                episode=place.name,
                mapping=self.stated.under(raw.stated).under(self.given),
                simulator=raw.simulator,
            )
            episode = assemble(raw, place.frames, Labels(imported, place.split, self.image_size))
            if not (raw.remainder and self.restore):
                return episode
            naming = LEROBOT if self.format == "lerobot" else ROBOMIMIC
            return restored(episode, raw.remainder(), naming, raw.file)
