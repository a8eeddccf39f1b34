"""HDF5 files: reading another's, where nothing may lead to a second file, and writing our own."""

import io
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from rollyard.platform.formats.files.bad_data import RESTORE, BadData, reading
from rollyard.platform.formats.files.tree import Tree

SIGNATURE = b"\x89HDF\r\n\x1a\n"

_COLUMN_LIMIT = 4 << 30  # bytes in one episode
_METADATA_CACHE = 1 << 20  # bytes
_REMEDY = "Rollyard opens no file but the one that it is given. Copy the data into it."


@contextmanager
def open_hdf5(tree: Tree, name: str) -> Iterator[h5py.File]:
    with tree.open(name) as stream:
        with reading(tree.label(name)):
            file = h5py.File(stream, "r")
        with file:
            yield file


@contextmanager
def create_hdf5(file: Path) -> Iterator[tuple[h5py.File, Callable[[], None]]]:
    """Also gives a function to call now and then, which raises if a write has failed."""
    with _ForgivingFile(file, "w+") as stream:
        with h5py.File(stream, "w") as root:
            # HDF5 counts its cache by the size on disk, and takes many times that in memory.
            cache = root.id.get_mdc_config()
            cache.set_initial_size = True
            cache.min_size = cache.initial_size = cache.max_size = _METADATA_CACHE
            root.id.set_mdc_config(cache)
            yield root, stream.require_written
        stream.require_written()


class _ForgivingFile(io.FileIO):
    """HDF5 crashes the process as it closes a file that it could not write to, as on a full disk.

    So it is never told. From the first failure on, what it writes is kept in memory.
    """

    def __init__(self, file: Path, mode: str) -> None:
        super().__init__(file, mode)
        self._failure: OSError | None = None
        self._unwritten: list[tuple[int, bytes]] = []

    def require_written(self) -> None:
        if self._failure:
            raise self._failure

    def write(self, content: Any) -> int:
        start, content = self.tell(), bytes(content)
        try:
            while not self._failure and (done := self.tell() - start) < len(content):
                super().write(content[done:])
        except OSError as error:
            self._failure = error
        if self._failure:
            self._unwritten.append((start, content))
        self.seek(start + len(content))
        return len(content)

    def readinto(self, buffer: Any) -> int:
        start, size = self.tell(), len(buffer)
        content = bytearray(self.read(size).ljust(size, b"\0"))
        for place, piece in self._unwritten:
            first, stop = max(start, place), min(start + size, place + len(piece))
            if first < stop:
                content[first - start : stop - start] = piece[first - place : stop - place]
        memoryview(buffer).cast("B")[:] = content
        return size

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self._failure = self._failure or error
            return size or 0


def child(group: h5py.Group, name: str, label: str) -> Any:
    """A group or a data set that lies in this very file, or None."""
    if (link := group.get(name, getlink=True)) is None:
        return None
    # A soft link can lead through an external one.
    if not isinstance(link, h5py.HardLink):
        raise BadData(f"{label} has a link in place of {group.name}/{name}. {_REMEDY}")
    found = group[name]
    if isinstance(found, h5py.Dataset) and (found.is_virtual or found.external):
        raise BadData(f"{label} keeps {found.name} in another file. {_REMEDY}")
    return found


def datasets(group: h5py.Group, label: str) -> dict[str, h5py.Dataset]:
    """At any depth. A group that has two names, or that holds itself, is entered once."""
    found, entered, waiting = {}, {group}, [("", group)]
    while waiting:
        prefix, parent = waiting.pop(0)
        for name in parent:
            item = child(parent, name, label)
            if isinstance(item, h5py.Dataset):
                found[prefix + name] = item
            elif isinstance(item, h5py.Group) and item not in entered:
                entered.add(item)
                waiting.append((f"{prefix}{name}/", item))
    return found


def require_written(dataset: h5py.Dataset, label: str) -> None:
    """HDF5 reads what was never written as zeros."""
    whole = dataset.id.get_storage_size() > 0
    if dataset.chunks:
        grid = zip(dataset.shape, dataset.chunks, strict=True)
        whole = dataset.id.get_num_chunks() == math.prod(-(-n // size) for n, size in grid)
    if not whole:
        raise BadData(f"{label} has parts of {dataset.name} that were never written. {RESTORE}")


def is_track(dataset: h5py.Dataset) -> bool:
    """Whether it has rows of numbers."""
    return bool(dataset.shape and dataset.size and dataset.dtype.kind in "biuf")


def numbers_in(dataset: h5py.Dataset, rows: int, label: str) -> np.ndarray:
    if dataset.nbytes > _COLUMN_LIMIT:
        raise BadData(f"{label} has over 4 GiB in {dataset.name}. Take that out.")
    require_written(dataset, label)
    return dataset[:rows].astype(dataset.dtype.newbyteorder("="))


def text_of(item: h5py.Group, name: str) -> str:
    value = item.attrs.get(name)
    if isinstance(value, bytes | np.bytes_):
        return value.decode(errors="replace")
    return value if isinstance(value, str) else ""
