"""A part: one immutable Zarr group with its Parquet tables, made by one writer."""

import io
import secrets
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import zarr
from pydantic import Field, model_validator
from zarr.buffer.cpu import Buffer, NDBuffer
from zarr.codecs import ZstdCodec
from zarr.storage import MemoryStore

from rollyard.platform.core.config import Config
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.storage import format1
from rollyard.platform.storage.digest import digest_bytes
from rollyard.platform.storage.files import FileSum, read_intact, write_files
from rollyard.platform.storage.location import Location, remove_folder

_CHUNK_BYTES = 1 << 20


@dataclass(frozen=True, slots=True)  # a command holds one for each episode
class Entry:
    """One episode of a part, or one general question."""

    id: str
    frames: int
    digest: str
    state_digest: str
    """Without the pixels, which are exact only for one renderer."""


class Commit(Config):
    """What a part holds. The part exists for readers once this is on the disk."""

    start: int
    stop: int
    """The part covers the job's units from `start` up to `stop`."""
    folder: str
    files: dict[str, FileSum]
    entries: tuple[Entry, ...]
    counts: dict[str, int]
    checksum: str = ""
    report: Any = Field(None, exclude=True)
    """From its writer to the command that commits it. It is not stored."""

    @property
    def name(self) -> str:
        return f"{self.start:08d}-{self.stop:08d}"

    def signed(self) -> Self:
        return self.model_copy(update={"checksum": self._checksum()})

    def _checksum(self) -> str:
        return digest_bytes(self.model_dump_json(exclude={"checksum"}).encode())

    @model_validator(mode="after")
    def _is_unaltered(self) -> Self:
        if self.checksum not in ("", self._checksum()):
            raise ValueError("the checksum does not match")
        return self


@dataclass
class Contents:
    arrays: Mapping[str, np.ndarray]
    tables: Mapping[str, pa.Table]
    entries: list[Entry]
    counts: Counter[str] = field(default_factory=Counter)
    report: Any = None


def write_part(root: Location, units: range, contents: Contents) -> Commit:
    """Write into a folder of its own, so that a retry never meets an earlier attempt."""
    encoded: dict[str, Any] = {}
    group = zarr.create_group(MemoryStore(encoded))
    for name, array in contents.arrays.items():
        _write_array(group, name, array)
    blobs = {name: encoded.pop(name).to_bytes() for name in [*encoded]}
    for name, table in contents.tables.items():
        pq.write_table(table, stream := io.BytesIO(), compression="zstd")
        blobs[f"{name}.parquet"] = stream.getvalue()

    folder = root / "parts" / f"{units.start:08d}-{units.stop:08d}-{secrets.token_hex(4)}"
    try:
        files = write_files(folder, dict(sorted(blobs.items())))
    except RollyardError:
        if isinstance(folder, Path):
            remove_folder(folder)  # the disk may be full
        raise

    return Commit(
        start=units.start,
        stop=units.stop,
        folder=folder.name,
        files=files,
        entries=tuple(contents.entries),
        counts=dict(sorted(contents.counts.items())),
        report=contents.report,
    ).signed()


def _write_array(group: zarr.Group, name: str, array: np.ndarray) -> None:
    """One shard file for the whole array, in chunks that can be read alone."""
    rows = int(np.clip(_CHUNK_BYTES // array[0].nbytes, 1, len(array)))
    stored = group.create_array(
        name,
        shape=array.shape,
        dtype=array.dtype,
        chunks=(rows, *array.shape[1:]),
        shards=(-(-len(array) // rows) * rows, *array.shape[1:]),
        compressors=ZstdCodec(level=1, checksum=True),
        chunk_key_encoding={"name": "default", "separator": "."},
        config={"write_empty_chunks": True},
    )
    stored[:] = array


class Part:
    """Reads a committed part. Zarr reads a missing chunk as zeros, so files are checked first."""

    def __init__(self, root: Location, commit: Commit) -> None:
        self.commit = commit
        self._folder = root / "parts" / commit.folder

    @property
    def array_names(self) -> list[str]:
        return [name.split("/")[0] for name in self.commit.files if name.endswith("/zarr.json")]

    def open(self, names: Collection[str]) -> dict[str, zarr.Array]:
        """These hold their files in memory, and decompress the rows that are asked for."""
        wanted = {k: v for k, v in self.commit.files.items() if k.split("/")[0] in names}
        found = read_intact(self._folder, wanted)
        store = MemoryStore({k: Buffer.from_bytes(v) for k, v in found.items()}, read_only=True)
        return {name: zarr.open_array(store, path=name, mode="r", zarr_format=3) for name in names}

    def read(self, names: Collection[str]) -> dict[str, np.ndarray]:
        return {name: _whole(array) for name, array in self.open(names).items()}

    def table(self, name: str, columns: list[str] | None = None) -> pa.Table | None:
        if (file := f"{name}.parquet") not in self.commit.files:
            return None
        content = read_intact(self._folder, {file: self.commit.files[file]})[file]
        read = partial(pq.ParquetFile(pa.BufferReader(content)).read, use_threads=False)
        return format1.table(name, read(columns), read)


def _whole(array: zarr.Array) -> np.ndarray:
    # Fresh pages are slow to touch, and Zarr would touch those of every reader on its one thread.
    found = np.full(array.shape, 0, array.dtype)
    array.get_basic_selection(out=NDBuffer(found))
    return found
