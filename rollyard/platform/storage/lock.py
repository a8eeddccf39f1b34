"""Keeps a second command away from a folder that one is writing."""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import count
from pathlib import Path
from threading import Event, Thread

from filelock import FileLock, Timeout

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.storage.files import writing_to
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.s3 import S3Path

_LOCK = ".lock"
_RENEWAL, _EXPIRY = 2.0, 10.0  # s

type Confirm = Callable[[], None]


def sole_writer(root: Location) -> AbstractContextManager[Confirm]:
    """Gives a function to call before each write, which raises if the folder has been taken."""
    return _held(root, root / _LOCK)


@contextmanager
def sole_file_writer(file: Location) -> Iterator[Confirm]:
    """The same for one file. Its lock lies beside it, in a user's folder, and so is removed."""
    lock = file.parent / f".{file.name}{_LOCK}"
    with _held(file, lock) as confirm:
        try:
            yield confirm
        finally:
            if isinstance(lock, Path):
                lock.unlink(missing_ok=True)


def _held(root: Location, lock: Location) -> AbstractContextManager[Confirm]:
    return _locked(root, lock) if isinstance(lock, Path) else _leased(root, lock)


@contextmanager
def _locked(root: Location, file: Path) -> Iterator[Confirm]:
    with writing_to(root):
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(file).acquire(blocking=False)
        except Timeout:
            raise _taken(root) from None
    with lock:
        yield lambda: None


@contextmanager
def _leased(root: Location, lease: S3Path) -> Iterator[Confirm]:
    """S3 frees nothing when a process dies, so the holder keeps changing an object.

    Another command takes over when that has stood still. No two clocks are compared.
    """
    token, ended = secrets.token_hex(8), Event()

    def read() -> str:
        try:
            return lease.read_text("ascii")
        except FileNotFoundError:
            return ""

    def confirm() -> None:
        if not read().startswith(token):
            raise _taken(root)

    def renew() -> None:
        with suppress(RollyardError):
            for beat in count(1):
                if ended.wait(_RENEWAL):
                    return
                confirm()
                lease.write_bytes(f"{token} {beat}".encode())

    if seen := read():
        for _ in range(round(_EXPIRY / _RENEWAL)):
            time.sleep(_RENEWAL)
            if read() not in (seen, ""):
                raise _taken(root)

    lease.write_bytes(token.encode())
    renewing = Thread(target=renew, daemon=True)
    renewing.start()
    try:
        yield confirm
    finally:
        ended.set()
        # In an outage the lease is left to expire, so that Ctrl-C does not wait for the server.
        releasing = Thread(target=_release, args=(lease, renewing, confirm), daemon=True)
        releasing.start()
        releasing.join(_RENEWAL)


def _release(lease: S3Path, renewing: Thread, confirm: Confirm) -> None:
    renewing.join()
    with suppress(RollyardError):
        confirm()
        lease.unlink()


def _taken(root: Location) -> RollyardError:
    return RollyardError(
        f"Another command is writing to {root}. Wait for it, or choose another --out."
    )
