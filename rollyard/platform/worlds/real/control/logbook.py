"""What the rig's machine remembers about an arm, whichever process or Ray drives it."""

import os
from pathlib import Path

from filelock import FileLock, Timeout

from rollyard.platform.core.config import Config
from rollyard.platform.core.errors import DamageError, RollyardError
from rollyard.platform.storage.files import read_record, write_atomically, writing_to
from rollyard.platform.worlds.real.rig_file import RigFile
from rollyard.platform.worlds.real.stops import LATCHING, Stop


class Commissioning(Config):
    """The last `robot check`."""

    format_version: int = 1
    passed: bool
    setup: str
    """A digest of the rig file and of what the devices said of themselves."""
    at: float
    checks: dict[str, str]


class Logbook:
    def __init__(self, rig: RigFile) -> None:
        state = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state").expanduser()
        name = f"twin-{rig.name}" if rig.twin else rig.arm.serial.replace(" ", "").lower()
        self._folder = state / "rollyard" / name
        self._latch = self._folder / "latched.json"
        self._lock = FileLock(self._folder / "lock", blocking=False, thread_local=False)

    def take(self, who: str) -> bool:
        """False if another process has the arm, as one in another Ray may."""
        with writing_to(self._folder):
            self._folder.mkdir(parents=True, exist_ok=True)
            try:
                self._lock.acquire()
            except Timeout:
                return False
            try:
                (self._folder / "holder").write_text(who, "utf-8", "replace")
            except OSError:
                self._lock.release()
                raise
        return True

    def give_back(self) -> None:
        self._lock.release()

    def holder(self) -> str | None:
        if not (file := self._folder / "holder").exists():
            return None
        try:
            with FileLock(self._lock.lock_file, blocking=False):
                return None
        except Timeout:
            return file.read_text("utf-8")

    def note(self, stop: Stop) -> None:
        content = stop.model_dump_json().encode()
        if stop.cause in LATCHING:
            write_atomically(self._latch, content)
        write_atomically(self._folder / "stops" / f"{stop.at:017.6f}.json", content)

    def last_stop(self, take: str | None = None) -> Stop | None:
        for file in sorted(self._folder.glob("stops/*.json"), reverse=True):
            if take in (None, (stop := _read(Stop, file)).take):
                return stop
        return None

    @property
    def latched(self) -> Stop | None:
        return _read(Stop, self._latch) if self._latch.exists() else None

    def unlatch(self) -> None:
        self._latch.unlink(missing_ok=True)

    @property
    def commissioning(self) -> Commissioning | None:
        file = self._folder / "commissioning.json"
        return _read(Commissioning, file) if file.exists() else None

    def commission(self, record: Commissioning) -> None:
        write_atomically(self._folder / "commissioning.json", record.model_dump_json().encode())


def _read[C: Config](kind: type[C], file: Path) -> C:
    try:
        return read_record(kind, file)
    except DamageError as error:
        raise RollyardError(f"{error}. Look the rig over, then delete that file.") from None
