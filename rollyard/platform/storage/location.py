"""Where data is: on a file system, or under an `s3://` URL."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.storage.s3 import S3Path


def locate(name: str | PathLike | S3Path) -> Path | S3Path:
    """Absolute, because a worker's current folder is not the caller's."""
    text = str(name)
    if is_url(text):
        if not (path := text[3:].strip("/")):
            raise RollyardError(f"{text} names no bucket. Write s3://BUCKET/FOLDER.")
        if re.search(r"^[^/]*[:@]|\?.*=", path):
            raise RollyardError(
                "An s3:// URL takes no keys, host or query. Write s3://BUCKET/FOLDER, and set "
                "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and, if need be, AWS_ENDPOINT_URL."
            )
        return S3Path(PurePosixPath(path))
    if "://" in text:
        raise RollyardError(f"{text} is no s3:// URL. Give one, or a path.")
    return Path(text).expanduser().resolve()


def is_url(name: str) -> bool:
    return name.lower().startswith("s3:/")  # `Path` would have made one slash of the two


def _validated(value: Any) -> Path | S3Path:
    if not isinstance(value, str | PathLike | S3Path):
        raise ValueError(f"{value!r} is no path or s3:// URL")
    try:
        return locate(value)
    except RollyardError as error:
        raise ValueError(error) from None


Location = Annotated[Path | S3Path, PlainValidator(_validated), PlainSerializer(str)]


def children(folder: Location) -> list[Location]:
    """In order of name. A folder that is missing has none."""
    return sorted(folder.iterdir(), key=str) if folder.is_dir() else []


def remove_folder(folder: Location) -> None:
    if isinstance(folder, Path):
        shutil.rmtree(folder, ignore_errors=True)
    else:
        for file in folder.files():
            file.unlink()


@contextmanager
def local_copy(folder: Location) -> Iterator[Path]:
    """For libraries that read only from a disk."""
    if isinstance(folder, Path):
        yield folder
        return
    if not (files := list(folder.files())):
        raise RollyardError(f"{folder} holds nothing. Check the URL.")
    with tempfile.TemporaryDirectory(prefix="rollyard-") as scratch:
        copy = Path(scratch, folder.name.strip("."))  # a folder's name may be its object's
        for file in files:
            if ".." not in file.path.parts:
                file.download(copy / file.path.relative_to(folder.path))
        try:
            yield copy
        except RollyardError as error:
            raise RollyardError(str(error).replace(str(copy), str(folder))) from None
