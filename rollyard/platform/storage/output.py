"""The folder that a command writes: begun, resumed or grown, by one command at a time."""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from fnmatch import fnmatch
from typing import Any

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.storage import format1
from rollyard.platform.storage.files import FileSum, write_atomically, write_files, writing_to
from rollyard.platform.storage.location import Location, children, remove_folder
from rollyard.platform.storage.lock import Confirm, sole_writer
from rollyard.platform.storage.manifest import (
    FILE,
    FORMAT_VERSION,
    Manifest,
    package_versions,
    read_manifest,
)
from rollyard.platform.storage.part import Commit
from rollyard.platform.storage.store import Store, commit_files, read_commits


class Output:
    """Workers write parts, but only this commits them, so a retried or stray worker adds none."""

    def __init__(self, root: Location, manifest: Manifest, confirm: Confirm) -> None:
        self.root = root
        self.manifest = manifest
        self.commits = read_commits(root)
        self._confirm = confirm

    def missing(self, total: int) -> list[range]:
        """The units below `total` that no part covers. If there are any, the work is unfinished."""
        self.require_at_most(total)
        gaps, reached = [], 0
        for commit in sorted(self.commits, key=lambda each: each.start):
            gaps.append(range(reached, commit.start))
            reached = max(reached, commit.stop)

        needed = [gap for gap in (*gaps, range(reached, total)) if gap]
        if needed:
            self._update(format_version=FORMAT_VERSION, finished=False, parts=self._part_names())
        return needed

    def require_at_most(self, total: int) -> None:
        if (reached := max((each.stop for each in self.commits), default=0)) > total:
            raise RollyardError(
                f"{self.root} already holds more than this command asks for, and never shrinks. "
                f"Ask for {reached} or more, or choose another --out."
            )

    def commit(self, commit: Commit) -> None:
        self._confirm()
        if not (self.root / "parts" / commit.folder).is_dir():
            raise RollyardError(
                f"A worker wrote to a {self.root} that this node cannot see. Give --out an s3:// "
                "URL, or a folder that every node shares."
            )
        write_atomically(self._file_of(commit), commit.model_dump_json().encode())
        # One that takes another's place leaves that one's folder to `sweep`.
        self.commits = [*(each for each in self.commits if each.name != commit.name), commit]

    def become(self, wanted: Manifest) -> None:
        """For a command that adds to every part. The output is unfinished until it has."""
        settings = {name: getattr(wanted, name) for name in ("config", "identity", "inputs")}
        self._update(**settings, format_version=FORMAT_VERSION, finished=False)

    def forget_policies(self, names: Collection[str]) -> None:
        self._update(policies={k: v for k, v in self.manifest.policies.items() if k not in names})

    def drop(self, commit: Commit) -> None:
        """Only for a part that the manifest does not list yet."""
        self._confirm()
        self._file_of(commit).unlink(missing_ok=True)
        self.commits.remove(commit)
        remove_folder(self.root / "parts" / commit.folder)

    def add_files(self, files: Mapping[str, bytes]) -> None:
        self._confirm()
        self.record_files(write_files(self.root, files))

    def record_files(self, sums: Mapping[str, FileSum]) -> None:
        self._update(files={**self.manifest.files, **sums})

    def record_policy(self, name: str, fingerprint: Mapping[str, Any]) -> None:
        self._update(policies={**self.manifest.policies, name: fingerprint})

    def finish(self) -> Store:
        self.sweep()
        self._update(finished=True, parts=self._part_names())
        return Store(self.root)

    def sweep(self) -> None:
        """Remove what stopped workers left uncommitted."""
        committed = {commit.folder for commit in self.commits}
        self._confirm()
        for folder in children(self.root / "parts"):
            if fnmatch(folder.name, "[0-9]*-*-*") and folder.name not in committed:
                remove_folder(folder)

    def _file_of(self, commit: Commit) -> Location:
        return self.root / "parts" / f"{commit.name}.json"

    def _part_names(self) -> tuple[str, ...]:
        return tuple(sorted(commit.name for commit in self.commits))

    def _update(self, **changes: Any) -> None:
        self._confirm()
        self.manifest = self.manifest.model_copy(update=changes)
        write_atomically(self.root / FILE, self.manifest.model_dump_json(indent=1).encode())


@contextmanager
def open_output(root: Location, wanted: Manifest) -> Iterator[Output]:
    """Begin the folder, or go on with one that the same settings and inputs began."""
    with writing_to(root):
        names = {each.name for each in children(root) if not each.name.startswith(".")}
    if names and FILE not in names:
        raise RollyardError(f"{root} holds other files. Choose a new or empty --out.")

    with sole_writer(root) as confirm:
        manifest = wanted.model_copy(update={"packages": package_versions() | wanted.packages})
        if (root / FILE).exists():
            stored = read_manifest(root)
            # A command that failed before it stored anything has no claim on the folder.
            if stored.finished or commit_files(root):
                _require_same(root, stored, wanted)
                if not stored.finished:
                    format1.require_resumable(str(root), stored.format_version, stored.kind)
                manifest = stored.model_copy(update={"config": wanted.config})
            else:
                for name in stored.files:
                    (root / name).unlink(missing_ok=True)

        output = Output(root, manifest, confirm)
        output.add_files({})
        output.sweep()
        yield output


def _require_same(root: Location, stored: Manifest, wanted: Manifest) -> None:
    old, new = (
        _flatten({"command": each.command, **each.identity, "digest of": each.inputs})
        for each in (stored, wanted)
    )
    newer = tuple(f"{name}." for name in wanted.at_default if not _has(stored.identity, name))
    changed = [key for key in old | new if old.get(key) != new.get(key)]
    if changed := [key for key in changed if not f"{key}.".startswith(newer)]:
        key = changed[0]
        raise RollyardError(
            f"{root} was made with other settings or inputs: {key} was {old.get(key)}, and is now "
            f"{new.get(key)}. Use the same ones to go on with it, or choose another --out."
        )


def _has(values: Any, name: str) -> bool:
    first, _, rest = name.partition(".")
    return (
        isinstance(values, Mapping) and first in values and (not rest or _has(values[first], rest))
    )


def _flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    flat: dict[str, str] = {}
    for key, value in values.items():
        if isinstance(value, list) and value and isinstance(value[0], Mapping):
            value = dict(enumerate(value)) if value[1:] else value[0]
        if isinstance(value, Mapping):
            flat |= _flatten(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = json.dumps(value)
    return flat
