"""A part: one immutable Zarr group with its Parquet tables, made by one writer."""

import secrets
import shutil
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import zarr
from pydantic import model_validator
from zarr.codecs import ZstdCodec

from rollyard.platform.config import Config
from rollyard.platform.store.digest import digest_bytes
from rollyard.platform.store.files import FileSum, require_intact, seal, writing_to

_CHUNK_BYTES = 1 << 20


class Entry(Config):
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


def write_part(root: Path, units: range, contents: Contents) -> Commit:
    """Write into a folder of its own, so that a retry never meets an earlier attempt."""
    folder = root / "parts" / f"{units.start:08d}-{units.stop:08d}-{secrets.token_hex(4)}"
    with writing_to(root):
        try:
            group = zarr.create_group(folder)
            for name, array in contents.arrays.items():
                _write_array(group, name, array)
            for name, table in contents.tables.items():
                pq.write_table(table, folder / f"{name}.parquet", compression="zstd")
            found = sorted(file for file in folder.rglob("*") if file.is_file())
            files = {file.relative_to(folder).as_posix(): seal(file) for file in found}
        except OSError:
            shutil.rmtree(folder, ignore_errors=True)
            raise

    return Commit(
        start=units.start,
        stop=units.stop,
        folder=folder.name,
        files=files,
        entries=tuple(contents.entries),
        counts=dict(sorted(contents.counts.items())),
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

    def __init__(self, root: Path, commit: Commit) -> None:
        self.commit = commit
        self._folder = root / "parts" / commit.folder
        self._arrays: dict[str, zarr.Array] = {}

    @property
    def array_names(self) -> list[str]:
        return [name.split("/")[0] for name in self.commit.files if name.endswith("/zarr.json")]

    def array(self, name: str) -> zarr.Array:
        if name not in self._arrays:
            self._check(f"{name}/")
            self._arrays[name] = zarr.open_array(self._folder / name, mode="r", zarr_format=3)
        return self._arrays[name]

    def read(self, name: str, rows: slice = slice(None)) -> np.ndarray:
        return np.asarray(self.array(name)[rows])

    def table(self, name: str, columns: list[str] | None = None) -> pa.Table | None:
        if (file := f"{name}.parquet") not in self.commit.files:
            return None
        self._check(file)
        return pq.ParquetFile(self._folder / file).read(columns, use_threads=False)

    def _check(self, prefix: str) -> None:
        files = {name: each for name, each in self.commit.files.items() if name.startswith(prefix)}
        require_intact(self._folder, files)
