"""What people have said of a store's episodes. It lies beside the parts, which never change."""

import json
from collections.abc import Mapping
from typing import Literal

from rollyard.platform.core.config import Config
from rollyard.platform.core.episode import Annotation, Failure, Outcome
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.storage.files import read_record, write_atomically
from rollyard.platform.storage.location import Location, children
from rollyard.platform.storage.lock import sole_file_writer

_FOLDER = "labels"


class Label(Config):
    outcome: str
    recorded: str
    """The outcome in the part."""
    failure: Failure | None = None
    """With none, a failure keeps the time and the explanation that Rollyard reads."""
    is_timed: bool = False
    """Whether the failure's time is the person's own."""
    annotation: Annotation

    def onto(self, info: str) -> str:
        """An episode's `info`, as JSON."""
        values = json.loads(info) | self.model_dump(mode="json", include={"outcome", "annotation"})
        if self.failure:
            values["failure"] = self.failure.model_dump(mode="json")
        elif self.outcome in (Outcome.SUCCESS, Outcome.UNJUDGED) and "correction" not in values:
            values.pop("failure", None)
        return json.dumps(values)


class PartLabels(Config):
    """Each by its episode's id."""

    format_version: Literal[1] = 1
    labels: dict[str, Label] = {}
    changes: dict[str, int] = {}
    """How often each has been given or taken back."""


def labelled_parts(root: Location) -> set[str]:
    names = (each.name for each in children(root / _FOLDER))
    return {name.removesuffix(".json") for name in names if not name.startswith(".")}


def read_labels(root: Location, part: str) -> PartLabels:
    try:
        return read_record(PartLabels, _file(root, part))
    except FileNotFoundError:
        return PartLabels()


def save_label(root: Location, part: str, episode: str, label: Label | None, seen: int) -> None:
    """`seen` is the number of changes that its giver knows of. With no label, it is taken back."""
    with sole_file_writer(file := _file(root, part)) as confirm:
        stored = read_labels(root, part)
        if stored.changes.get(episode, 0) != seen:
            raise RollyardError(
                "This episode was labelled in another tab, so your label was not saved. The page "
                "now shows that label. Give yours again to replace it."
            )
        given: Mapping[str, Label | None] = {**stored.labels, episode: label}
        labels = {name: each for name, each in given.items() if each}
        changed = PartLabels(labels=labels, changes=stored.changes | {episode: seen + 1})
        confirm()
        write_atomically(file, changed.model_dump_json(indent=1).encode())


def _file(root: Location, part: str) -> Location:
    return root / _FOLDER / f"{part}.json"
