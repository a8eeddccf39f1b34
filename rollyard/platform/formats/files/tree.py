"""A source's files, in a folder, under an `s3://` URL or in a zip. Nothing is ever unpacked.

fsspec would reach S3 through s3fs, and so lose the retries and messages of `storage/s3.py`.
"""

import io
import os
import zipfile
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from posixpath import join, split
from typing import IO, Any

from rollyard.platform.core.seeding import stable_id
from rollyard.platform.formats.files.bad_data import RESTORE, BadData, MissingFile, reading
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.s3 import S3Path

type Listing = dict[str, str | None]  # what changes when a file does; None for a folder

_LFS = b"version https://git-lfs"
_READ_AHEAD = 1 << 20  # bytes in a request to S3
_METADATA_LIMIT = 256 << 20  # bytes


class Tree(ABC):
    """Names are relative, with forward slashes. One that leads outside is refused."""

    def __init__(self, root: Location, inner: str = "") -> None:
        self.root, self._inner = root, inner
        self._listings: dict[str, Listing] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.root, self._inner)

    def within(self, folder: str) -> "Tree":
        return type(self)(self.root, self._full(folder))

    def label(self, name: str = "") -> str:
        return join(str(self.root), self._inner, name).rstrip("/")

    def listing(self, folder: str = "") -> Listing:
        if folder not in self._listings:
            self._listings[folder] = dict(sorted(self._list(self._full(folder)).items()))
        return self._listings[folder]

    def has(self, name: str) -> bool:
        folder, base = split(name)
        return self.listing(folder).get(base) is not None

    def walk(self, folder: str, depth: int) -> Iterator[str]:
        for name, stamp in self.listing(folder).items():
            if stamp is not None:
                yield join(folder, name)
            elif depth:
                yield from self.walk(join(folder, name), depth - 1)

    def stamp(self, names: Iterable[str]) -> str:
        """Changes when any of these files does."""
        return stable_id([self.listing(folder).get(base) for folder, base in map(split, names)])

    def open(self, name: str) -> IO[bytes]:
        label, full = self.label(name), self._full(name)
        with reading(label):
            try:
                stream = self._open(full)
            except (FileNotFoundError, NotADirectoryError):
                raise MissingFile(f"{label} is missing. {RESTORE}") from None
            except PermissionError:
                raise BadData(f"{label} may not be read. Change its permissions.") from None
            if stream.read(len(_LFS)) == _LFS:
                stream.close()
                raise BadData(f"{label} is a Git LFS pointer, not the file. Run `git lfs pull`.")
            stream.seek(0)
        return stream

    def read(self, name: str, limit: int = _METADATA_LIMIT) -> bytes:
        pieces, size = [], 0
        with self.open(name) as stream, reading(self.label(name)):
            while size <= limit and (piece := stream.read(16 << 20)):
                pieces.append(piece)
                size += len(piece)
        if size > limit:
            raise BadData(f"{self.label(name)} is above its limit of {limit >> 20} MiB. Check it.")
        return b"".join(pieces)

    def _full(self, name: str) -> str:
        if name.startswith("/") or "\0" in name or ".." in name.replace("\\", "/").split("/"):
            raise BadData(
                f"{self.label()} names {name!r}, which is outside it. Make that path relative."
            )
        return join(self._inner, name).rstrip("/")

    @abstractmethod
    def _list(self, folder: str) -> Listing: ...

    @abstractmethod
    def _open(self, name: str) -> IO[bytes]: ...


class Folder(Tree):
    def _list(self, folder: str) -> Listing:
        place = self.root / folder
        if isinstance(place, S3Path):
            return place.tags()
        if not place.is_dir():
            return {}
        with reading(str(place)), os.scandir(place) as entries:
            return {x.name: _stamp(x) for x in entries if x.is_dir() or x.is_file()}

    def _open(self, name: str) -> IO[bytes]:
        return _opened(self.root / name)


class Zip(Tree):
    @cached_property
    def _archive(self) -> zipfile.ZipFile:
        with reading(str(self.root)):
            return zipfile.ZipFile(_opened(self.root))

    @cached_property
    def _folders(self) -> dict[str, Listing]:
        folders: dict[str, Listing] = defaultdict(dict)
        for member in self._archive.infolist():
            name = member.filename
            if member.is_dir() or name.startswith("/") or ".." in name.split("/"):
                continue
            stamp: str | None = f"{member.file_size} {member.CRC}"
            while name:
                name, base = split(name)
                folders[name][base], stamp = stamp, None
        return folders

    def _list(self, folder: str) -> Listing:
        return self._folders.get(folder, {})

    def _open(self, name: str) -> IO[bytes]:
        try:
            return self._archive.open(name)
        except KeyError:
            raise FileNotFoundError(name) from None


class _Ranges(io.RawIOBase):
    """An object on S3 as a file, since a video or an HDF5 file is read in pieces."""

    def __init__(self, file: S3Path) -> None:
        self._file, self._size, self._place = file, file.size(), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._place = (0, self._place, self._size)[whence] + offset
        return self._place

    def readinto(self, buffer: Any) -> int:
        stop = min(self._place + len(buffer), self._size)
        content = self._file.read_range(self._place, stop) if stop > self._place else b""
        buffer[: len(content)] = content
        self._place += len(content)
        return len(content)


def _opened(file: Location) -> IO[bytes]:
    if not isinstance(file, Path):
        return io.BufferedReader(_Ranges(file), _READ_AHEAD)
    if not file.is_file():  # a pipe would never end
        raise FileNotFoundError(file)
    return file.open("rb")


def _stamp(entry: os.DirEntry) -> str | None:
    return None if entry.is_dir() else f"{entry.stat().st_size} {entry.stat().st_mtime_ns}"
