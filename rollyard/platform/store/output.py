"""The folder that a command writes: begun, resumed or grown, by one command at a time."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from rollyard.platform.errors import RollyardError
from rollyard.platform.store.files import read_record, write_atomically, writing_to
from rollyard.platform.store.manifest import FILE, Manifest, package_versions, read_manifest
from rollyard.platform.store.part import Commit
from rollyard.platform.store.store import Store, commit_files

_LOCK = ".lock"


class Output:
    """Workers write parts, but only this commits them, so a retried or stray worker adds none."""

    def __init__(self, root: Path, manifest: Manifest) -> None:
        self.root = root
        self.manifest = manifest
        self._commits = [read_record(Commit, file) for file in commit_files(root)]

    def missing(self, total: int) -> list[int]:
        """The units below `total` that no part covers. If there are any, the work is unfinished."""
        done = {unit for commit in self._commits for unit in range(commit.start, commit.stop)}
        if done and max(done) >= total:
            raise RollyardError(
                f"{self.root} already holds more than this command asks for, and never shrinks. "
                f"Ask for {max(done) + 1} or more, or choose another --out."
            )

        needed = [unit for unit in range(total) if unit not in done]
        if needed:
            self._update(finished=False, parts=self._part_names())
        return needed

    def commit(self, commit: Commit) -> None:
        file = self.root / "parts" / f"{commit.name}.json"
        write_atomically(file, commit.model_dump_json().encode())
        self._commits.append(commit)

    def add_files(self, files: Mapping[str, bytes]) -> None:
        sums = {name: write_atomically(self.root / name, data) for name, data in files.items()}
        self._update(files=self.manifest.files | sums)

    def finish(self) -> Store:
        self.sweep()
        self._update(finished=True, parts=self._part_names())
        return Store(self.root)

    def sweep(self) -> None:
        """Remove what stopped workers left uncommitted."""
        committed = {commit.folder for commit in self._commits}
        for folder in (self.root / "parts").glob("[0-9]*-*-*/"):
            if folder.name not in committed:
                shutil.rmtree(folder, ignore_errors=True)

    def _part_names(self) -> tuple[str, ...]:
        return tuple(sorted(commit.name for commit in self._commits))

    def _update(self, **changes: Any) -> None:
        self.manifest = self.manifest.model_copy(update=changes)
        write_atomically(self.root / FILE, self.manifest.model_dump_json(indent=1).encode())


@contextmanager
def open_output(root: Path, wanted: Manifest) -> Iterator[Output]:
    """Begin the folder, or go on with one that the same settings and inputs began."""
    with writing_to(root):
        root.mkdir(parents=True, exist_ok=True)
        if not (root / FILE).exists() and any(not f.name.startswith(".") for f in root.iterdir()):
            raise RollyardError(f"{root} holds other files. Choose a new or empty --out.")
        try:
            lock = FileLock(root / _LOCK).acquire(blocking=False)
        except Timeout:
            raise RollyardError(
                f"Another command is writing to {root}. Wait for it, or choose another --out."
            ) from None

    with lock:
        manifest = wanted.model_copy(update={"packages": package_versions()})
        if (root / FILE).exists():
            stored = read_manifest(root)
            # A command that failed before it stored anything has no claim on the folder.
            if stored.finished or commit_files(root):
                _require_same(root, stored, wanted)
                manifest = stored.model_copy(update={"config": wanted.config})
            else:
                for name in stored.files:
                    (root / name).unlink(missing_ok=True)

        output = Output(root, manifest)
        output.add_files({})
        output.sweep()
        yield output


def _require_same(root: Path, stored: Manifest, wanted: Manifest) -> None:
    old, new = (
        _flatten({"command": each.command, **each.identity, "digest of": each.inputs})
        for each in (stored, wanted)
    )
    if changed := [key for key in old | new if old.get(key) != new.get(key)]:
        key = changed[0]
        raise RollyardError(
            f"{root} was made with other settings or inputs: {key} was {old.get(key)}, and is now "
            f"{new.get(key)}. Use the same ones to go on with it, or choose another --out."
        )


def _flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    flat: dict[str, str] = {}
    for key, value in values.items():
        if isinstance(value, Mapping):
            flat |= _flatten(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = json.dumps(value)
    return flat
