"""Reads any folder that Rollyard wrote: episodes, shards, a checkpoint, a run or a calibration."""

import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path

from rollyard.platform.core.errors import DamageError, RollyardError
from rollyard.platform.storage import format1
from rollyard.platform.storage.digest import digest_set
from rollyard.platform.storage.files import (
    AFTER_DAMAGE,
    FileSum,
    find_damage,
    for_each,
    read_intact,
    read_record,
)
from rollyard.platform.storage.labels import Label, labelled_parts, read_labels
from rollyard.platform.storage.location import Location, children
from rollyard.platform.storage.manifest import Kind, read_manifest
from rollyard.platform.storage.part import Commit, Entry, Part

LICENCE_FILE = "LICENSE"

_MADE_BY = {
    "episodes": "collect",
    "shards": "build",
    "checkpoint": "train",
    "run": "evaluate",
    "calibration": "calibrate",
    "weights": "stage",
}


class Store:
    def __init__(self, root: Location, *kinds: Kind) -> None:
        """With `kinds`, any other kind of folder is refused."""
        self.root = root
        self.manifest = read_manifest(root)
        if kinds and self.manifest.kind not in kinds:
            raise RollyardError(
                f"{root} was written by `rollyard {self.manifest.command}`. "
                f"Give the output of `rollyard {_MADE_BY[kinds[0]]}` instead."
            )

    @cached_property
    def commits(self) -> list[Commit]:
        """In order of their units."""
        if lost := self._lost_commits():
            raise DamageError(f"{lost[0]}. Run the command that wrote the store again.")
        return read_commits(self.root)

    def parts(self) -> list[Part]:
        return [Part(self.root, commit) for commit in self.commits]

    @property
    def entries(self) -> list[Entry]:
        """A label changes its episode's digest, so that nothing made without it is reused."""
        entries, labels = (x for commit in self.commits for x in commit.entries), self.labels
        return [_with_label(x, labels[x.id]) if x.id in labels else x for x in entries]

    @cached_property
    def labels(self) -> dict[str, Label]:
        """By the ids of their episodes."""
        names = sorted(labelled_parts(self.root))
        found = for_each(self.root, lambda name: read_labels(self.root, name).labels, names)
        return {episode: label for each in found for episode, label in each.items()}

    @property
    def counts(self) -> Counter[str]:
        counts = sum((Counter(commit.counts) for commit in self.commits), Counter())
        counts.update(f"outcome.{each.outcome}" for each in self.labels.values())
        return counts - Counter(f"outcome.{each.recorded}" for each in self.labels.values())

    @property
    def digest(self) -> str:
        """Of the content alone: the same for any worker count, order or division into parts."""
        if self.manifest.kind in ("checkpoint", "weights"):
            return digest_set(each.digest for each in self.manifest.files.values())
        return digest_set(entry.digest for entry in self.entries)

    @property
    def state_digest(self) -> str:
        return digest_set(entry.state_digest for entry in self.entries)

    def require_finished(self) -> None:
        if not self.manifest.finished:
            raise RollyardError(
                f"{self.root} is unfinished. Run its `rollyard {self.manifest.command}` again."
            )

    def read(self, name: str) -> bytes:
        """A file outside the parts, checked against the manifest."""
        return format1.file(name, read_intact(self.root, {name: self.manifest.files[name]})[name])

    @contextmanager
    def on_disk(self, name: str) -> Iterator[Path]:
        """The same, for a file that may not fit in memory."""
        with tempfile.TemporaryDirectory(prefix="rollyard-") as scratch:
            file = stored = self.root / name
            if not isinstance(file, Path):
                file = Path(scratch, "file")
                if not isinstance(stored, Path) and stored.is_file():
                    stored.download(file)
            if not file.is_file() or FileSum.of_file(file) != self.manifest.files[name]:
                state = "altered" if file.is_file() else "missing"
                raise DamageError(f"{stored} is {state}. {AFTER_DAMAGE}")
            yield file

    def object_files(self) -> dict[str, bytes]:
        """The user's objects, by their names within the store."""
        files = self.manifest.files
        return read_intact(self.root, {k: v for k, v in files.items() if k.startswith("objects/")})

    def licence_files(self) -> dict[str, bytes]:
        """The licence that came with imported data, which goes with whatever is made of it."""
        return (
            {LICENCE_FILE: self.read(LICENCE_FILE)} if LICENCE_FILE in self.manifest.files else {}
        )

    def problems(self) -> list[str]:
        """Every file that is missing or altered. This reads the whole store."""
        problems = find_damage(self.root, self.manifest.files) + self._lost_commits()
        for file in commit_files(self.root):
            try:
                commit = read_record(Commit, file)
            except DamageError as error:
                problems.append(str(error))
            else:
                problems += find_damage(file.parent / commit.folder, commit.files)
        for name in sorted(labelled_parts(self.root)):
            try:
                read_labels(self.root, name)
            except DamageError as error:
                problems.append(str(error))
        return problems

    def _lost_commits(self) -> list[str]:
        files = {self.root / "parts" / f"{name}.json" for name in self.manifest.parts}
        return sorted(f"{file} is missing" for file in files - {*commit_files(self.root)})


def _with_label(entry: Entry, label: Label) -> Entry:
    said = label.model_dump_json()
    digest, state_digest = (digest_set([each, said]) for each in (entry.digest, entry.state_digest))
    return Entry(entry.id, entry.frames, digest, state_digest)


def commit_files(root: Location) -> list[Location]:
    return [each for each in children(root / "parts") if fnmatch(each.name, "[0-9]*.json")]


def read_commits(root: Location) -> list[Commit]:
    return for_each(root, lambda file: read_record(Commit, file), commit_files(root))


def under(counts: Mapping[str, int], heading: str) -> dict[str, int]:
    """The counts named `heading.NAME`, by NAME."""
    prefix = f"{heading}."
    return {k.removeprefix(prefix): v for k, v in sorted(counts.items()) if k.startswith(prefix)}
