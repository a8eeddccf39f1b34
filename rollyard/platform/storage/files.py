"""Files that appear whole or not at all, and checks that they have stayed as written."""

import errno
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from pydantic import BaseModel, ValidationError

from rollyard.platform.core.config import Config
from rollyard.platform.core.errors import DamageError, RollyardError
from rollyard.platform.storage.digest import digest_bytes, digest_file
from rollyard.platform.storage.location import Location

AFTER_DAMAGE = "Restore it from a copy; `rollyard verify` lists all the damage."

_REQUESTS = 16  # under way at once


class FileSum(Config):
    size: int
    digest: str

    @classmethod
    def of(cls, content: bytes) -> "FileSum":
        return cls(size=len(content), digest=digest_bytes(content))

    @classmethod
    def of_file(cls, file: Path) -> "FileSum":
        return cls(size=file.stat().st_size, digest=digest_file(file))


@contextmanager
def writing_to(folder: Location) -> Iterator[None]:
    """Turn the file system's refusals into messages."""
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        remedy = "Free some space" if full else "Check the path and its permissions"
        raise RollyardError(
            f"Cannot write to {folder}: {error.strerror or error}. {remedy}, then run the same "
            "command again. Nothing that was committed is lost."
        ) from None


def write_atomically(file: Location, content: bytes) -> FileSum:
    if not isinstance(file, Path):
        file.write_bytes(content)
        return FileSum.of(content)

    with _drafted(file) as stream:
        stream.write(content)
    return FileSum.of(content)


def copy_atomically(source: Path, file: Location) -> None:
    """For a file that may not fit in memory."""
    if not isinstance(file, Path):
        file.upload(source)
        return

    with _drafted(file) as stream, source.open("rb") as original:
        shutil.copyfileobj(original, stream)


@contextmanager
def drafted_path(file: Location) -> Iterator[Path]:
    """For a library that writes by name. What it wrote there becomes `file` at the end."""
    if not isinstance(file, Path):
        with tempfile.TemporaryDirectory(prefix="rollyard-") as scratch, writing_to(Path(scratch)):
            yield Path(scratch, file.name)
            file.upload(Path(scratch, file.name))
        return

    with writing_to(file.parent):
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_name(f".{file.name}.draft")
        try:
            yield draft
            with draft.open("r+b") as stream:
                os.fsync(stream.fileno())
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def _drafted(file: Path) -> Iterator[BinaryIO]:
    with drafted_path(file) as draft, draft.open("wb") as stream:
        yield stream


def write_files(folder: Location, files: Mapping[str, bytes]) -> dict[str, FileSum]:
    sums = for_each(folder, lambda name: write_atomically(folder / name, files[name]), files)
    return dict(zip(files, sums, strict=True))


def read_intact(folder: Location, files: Mapping[str, FileSum]) -> dict[str, bytes]:
    try:
        found = for_each(folder, lambda name: _read(folder / name, files[name]), files)
    except DamageError as error:
        raise DamageError(f"{error}. {AFTER_DAMAGE}") from None
    return dict(zip(files, found, strict=True))


def find_damage(folder: Location, files: Mapping[str, FileSum]) -> list[str]:
    """A line for each file that is missing or altered."""
    problems = []
    for name, expected in files.items():
        try:
            _read(folder / name, expected)
        except DamageError as error:
            problems.append(str(error))
    return problems


def read_record[M: BaseModel](kind: type[M], file: Location) -> M:
    try:
        return kind.model_validate_json(file.read_bytes())
    except ValidationError:
        raise DamageError(f"{file} is altered") from None


def for_each[A, B](folder: Location, access: Callable[[A], B], items: Iterable[A]) -> list[B]:
    """On S3, where a request is mostly waiting, several at a time."""
    if isinstance(folder, Path):
        return [*map(access, items)]
    pool = ThreadPoolExecutor(_REQUESTS)
    try:
        return [*pool.map(access, items)]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _read(file: Location, expected: FileSum) -> bytes:
    try:
        content = file.read_bytes()
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
        raise DamageError(f"{file} is missing") from None
    if FileSum.of(content) != expected:
        raise DamageError(f"{file} is altered")
    return content
