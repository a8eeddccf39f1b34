"""How far a command has come, in a file beside its output, for `rollyard status`."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread

from pydantic import BaseModel

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.storage.files import write_atomically
from rollyard.platform.storage.location import Location

_FILE = ".progress.json"
_BEAT = 5.0  # s between two writes
_SILENCE = 4 * _BEAT

type Advance = Callable[[int], None]


class Pace(BaseModel):
    """Times are seconds since 1970."""

    command: str
    total: int
    done: int
    earlier: int  # of those, by earlier commands
    began: float
    advanced: float
    written: float

    @classmethod
    def read(cls, root: Location) -> "Pace | None":
        try:
            return cls.model_validate_json((root / _FILE).read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return None

    @property
    def is_running(self) -> bool:
        return time.time() < self.written + _SILENCE

    @property
    def seconds_left(self) -> float | None:
        """At this command's rate so far."""
        if not self.is_running or self.done <= self.earlier:
            return None
        each = (self.advanced - self.began) / (self.done - self.earlier)
        return max(each * (self.total - self.done) - (time.time() - self.advanced), 0)


@contextmanager
def paced(
    root: Location, command: str, total: int, done: int, bar: Advance, earlier: int | None = None
) -> Iterator[Advance]:
    """Gives a function that advances both this and `bar`. The file stays if the work fails."""
    now, ended = time.time(), Event()
    times = {"began": now, "advanced": now, "written": now}
    pace = Pace(command=command, total=total, done=done, earlier=earlier or done, **times)

    def advance(count: int) -> None:
        if count:
            pace.done, pace.advanced = pace.done + count, time.time()
        bar(count)

    def beat() -> None:
        while not ended.is_set():
            pace.written = time.time()
            with suppress(RollyardError):  # the work itself meets a full disk or an outage too
                write_atomically(root / _FILE, pace.model_dump_json().encode())
            ended.wait(_BEAT)

    beating = Thread(target=beat, daemon=True)
    beating.start()
    try:
        yield advance
    finally:
        ended.set()
    beating.join()
    (root / _FILE).unlink(missing_ok=True)
