"""Files that appear whole or not at all, and checks that they have stayed as written."""

import errno
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, ValidationError

from rollyard.platform.config import Config
from rollyard.platform.errors import DamageError, RollyardError
from rollyard.platform.store.digest import digest_bytes


class FileSum(Config):
    size: int
    digest: str


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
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


def write_atomically(file: Path, content: bytes) -> FileSum:
    with writing_to(file.parent):
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_name(f".{file.name}.draft")
        try:
            draft.write_bytes(content)
            total = seal(draft)
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
    return total


def seal(file: Path) -> FileSum:
    """Flush a file to the disk, and take its sum."""
    with file.open("rb") as stream:
        os.fsync(stream.fileno())
        content = stream.read()
    return FileSum(size=len(content), digest=digest_bytes(content))


def find_damage(folder: Path, files: Mapping[str, FileSum], thorough: bool) -> list[str]:
    """A line for each file that is missing or altered. Only `thorough` reads the contents."""
    problems = []
    for name, expected in files.items():
        file = folder / name
        if not file.is_file():
            problems.append(f"{file} is missing")
        elif file.stat().st_size != expected.size or (
            thorough and digest_bytes(file.read_bytes()) != expected.digest
        ):
            problems.append(f"{file} is altered")
    return problems


def require_intact(folder: Path, files: Mapping[str, FileSum]) -> None:
    if problems := find_damage(folder, files, thorough=True):
        raise DamageError(
            f"{problems[0]}. Restore it from a copy; `rollyard verify` lists all the damage."
        )


def read_record[M: BaseModel](kind: type[M], file: Path) -> M:
    try:
        return kind.model_validate_json(file.read_bytes())
    except ValidationError:
        raise DamageError(f"{file} is altered") from None
