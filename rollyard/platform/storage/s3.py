"""Objects in an S3 bucket, behind the few methods of `Path` that Rollyard uses.

It is on boto3 alone. obstore has no way to retry a status 400, as a stalled upload gets. s3fs holds
botocore to a few older releases.
"""

import errno
import io
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any, Self

import tenacity

from rollyard.platform.core.errors import RollyardError, without_secrets

PATIENCE_VARIABLE = "ROLLYARD_S3_PATIENCE"

_PATIENCE = 300  # s
_CONNECTIONS = 32
_PASSING = (408, 429, 500, 502, 503, 504)  # HTTP statuses
# S3 gives these with status 400, though they mean that a body stalled or was damaged on its way.
_PASSING_CODES = ("RequestTimeout", "BadDigest", "IncompleteBody", "XAmzContentSHA256Mismatch")


@dataclass(frozen=True, order=True)
class S3Path:
    path: PurePosixPath  # the bucket, then the key

    def __str__(self) -> str:
        return f"s3://{self.path}"

    def __truediv__(self, name: str) -> Self:
        return type(self)(PurePosixPath(os.path.normpath(self.path / name)))

    @property
    def parent(self) -> Self:
        return type(self)(self.path.parent)

    @property
    def name(self) -> str:
        return self.path.name

    def read_bytes(self) -> bytes:
        return self._ask(lambda s3: s3.get_object(**self._object)["Body"].read())

    def read_range(self, start: int, stop: int) -> bytes:
        span = f"bytes={start}-{stop - 1}"
        return self._ask(lambda s3: s3.get_object(**self._object, Range=span)["Body"].read())

    def size(self) -> int:
        key = self._object["Key"]
        (found,) = self._pages(1, Prefix=key, MaxKeys=1)
        for each in found.get("Contents", ()):
            if each["Key"] == key:
                return each["Size"]
        raise FileNotFoundError(errno.ENOENT, "No such object", str(self))

    def read_text(self, encoding: str) -> str:
        return io.TextIOWrapper(io.BytesIO(self.read_bytes()), encoding).read()

    def write_bytes(self, content: bytes) -> None:
        """An object appears whole or not at all."""
        self._ask(lambda s3: s3.upload_fileobj(io.BytesIO(content), **self._object))

    def upload(self, file: Path) -> None:
        with file.open("rb"):  # so that a missing file is not taken for a fault of the server's
            self._ask(lambda s3: s3.upload_file(str(file), **self._object))

    def download(self, file: Path) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        self._ask(lambda s3: s3.download_file(**self._object, Filename=str(file)))

    def unlink(self, missing_ok: bool = True) -> None:
        self._ask(lambda s3: s3.delete_object(**self._object))

    def is_file(self) -> bool:
        try:
            self.size()
        except FileNotFoundError:
            return False
        return True

    def is_dir(self) -> bool:
        return bool(self._pages(1, Prefix=self._prefix, MaxKeys=1)[0]["KeyCount"])

    def exists(self) -> bool:
        return self.is_file() or self.is_dir()

    def iterdir(self) -> Iterator[Self]:
        return iter(self._list(Delimiter="/"))

    def tags(self) -> dict[str, str | None]:
        """Each child's ETag, or None for a folder."""
        return {child.name: tag for child, tag in self._list(Delimiter="/").items()}

    def files(self) -> Iterator[Self]:
        """At any depth."""
        return iter(self._list())

    def _list(self, **options: str) -> dict[Self, str | None]:
        tags: dict[str, str | None] = {}
        for page in self._pages(None, Prefix=self._prefix, **options):
            tags |= {x["Key"]: x["ETag"] for x in page.get("Contents", ()) if x["Key"][-1] != "/"}
            tags |= {each["Prefix"]: None for each in page.get("CommonPrefixes", ())}
        return {type(self)(PurePosixPath(self._bucket, key)): tag for key, tag in tags.items()}

    def _pages(self, most: int | None, **options: Any) -> list[dict[str, Any]]:
        """A SeaweedFS that is shutting down lists nothing, with no error. It does fail a look-up,
        so one must be answered before an empty page is believed."""

        def listed(s3: Any) -> list[dict[str, Any]]:
            paginator = s3.get_paginator("list_objects_v2")
            pages = [*islice(paginator.paginate(Bucket=self._bucket, **options), most)]
            try:
                if not pages[-1]["KeyCount"]:
                    s3.head_object(Bucket=self._bucket, Key=f"{self._prefix}.absent")
            except s3.exceptions.ClientError as error:
                if _may_pass(error):
                    raise
            return pages

        return self._ask(listed)

    @property
    def _bucket(self) -> str:
        return self.path.parts[0]

    @property
    def _object(self) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": "/".join(self.path.parts[1:])}

    @property
    def _prefix(self) -> str:
        return "".join(f"{each}/" for each in self.path.parts[1:])

    def _ask[T](self, request: Callable[[Any], T]) -> T:
        """Waits out an outage. A missing object raises `FileNotFoundError`."""
        from boto3.exceptions import Boto3Error
        from botocore.exceptions import BotoCoreError, ClientError

        patience = float(os.environ.get(PATIENCE_VARIABLE, _PATIENCE))

        def tell(state: tenacity.RetryCallState) -> None:
            from rollyard.platform.core.progress import warn

            if state.attempt_number == 3 and state.outcome:
                cause = without_secrets(str(state.outcome.exception()))  # it names the endpoint
                warn(f"{self}: {cause}. Trying again for {patience:g} s.")

        patiently = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_may_pass),
            wait=tenacity.wait_random_exponential(0.2, 5),
            stop=tenacity.stop_after_delay(patience),
            before_sleep=tell,
            reraise=True,
        )
        try:
            return patiently(request, _client())
        except (Boto3Error, BotoCoreError, ClientError, ValueError) as error:
            if isinstance(error, ClientError) and error.response["Error"]["Code"] == "NoSuchKey":
                raise FileNotFoundError(errno.ENOENT, "No such object", str(self)) from None
            raise RollyardError(
                f"Cannot use {self}: {error}. Check the bucket, AWS_ENDPOINT_URL and the keys, "
                "then run the same command again. Nothing that was committed is lost."
            ) from None


def _may_pass(error: BaseException) -> bool:
    from boto3.exceptions import RetriesExceededError, S3UploadFailedError
    from botocore import exceptions

    if isinstance(error, S3UploadFailedError) and error.__context__:
        return _may_pass(error.__context__)
    if isinstance(error, exceptions.ClientError):
        status = error.response["ResponseMetadata"]["HTTPStatusCode"]
        return status in _PASSING or error.response["Error"].get("Code") in _PASSING_CODES
    broken = (
        exceptions.ConnectionError,
        exceptions.HTTPClientError,
        exceptions.IncompleteReadError,
        exceptions.FlexibleChecksumError,
    )
    return isinstance(error, (*broken, RetriesExceededError))


@cache
def _client() -> Any:
    import boto3
    from botocore.config import Config

    # botocore's own retries are counted, not timed, and leave out a body that breaks off.
    config = Config(
        retries={"total_max_attempts": 1}, connect_timeout=10, max_pool_connections=_CONNECTIONS
    )
    return boto3.Session().client("s3", config=config)
