"""A store's episodes, read one part at a time, so that its size costs neither memory nor delay."""

import json
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from pydantic import NonNegativeInt

from rollyard.pipelines.report.words import outcome_words, tone_of
from rollyard.platform.core.config import Config
from rollyard.platform.core.episode import Episode
from rollyard.platform.core.errors import DamageError, RollyardError
from rollyard.platform.evaluation.rig_report import ATTEMPTS, PROTOCOL
from rollyard.platform.evaluation.rollout_row import withheld_in
from rollyard.platform.storage.episodes import OpenPart, Summary, rows_of, summaries_of
from rollyard.platform.storage.files import read_record
from rollyard.platform.storage.labels import PartLabels, read_labels
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.manifest import FILE
from rollyard.platform.storage.part import Commit, Part
from rollyard.platform.storage.store import Store, commit_files

PAGE = 50  # rows
_PATIENCE = 1.0  # s of searching, after which the page is given what has been found
_MOST_CHOICES = 500  # of a filter


class Filters(Config):
    """An empty one takes all."""

    task: str = ""
    policy: str = ""
    outcome: str = ""  # or `failure`, for any
    family: str = ""
    words: str = ""

    def passes(self, found: "Found") -> bool:
        facts = found.facts
        if self.outcome == "failure" and found.summary.failed:
            facts["outcome"] = "failure"
        if any(getattr(self, name) not in ("", fact) for name, fact in facts.items()):
            return False
        return all(word in found.words for word in self.words.casefold().split())


class Place(Config):
    """Of an episode."""

    store: NonNegativeInt = 0
    part: str = ""
    row: NonNegativeInt = 0
    index: NonNegativeInt = 0  # in the whole store


class _Index:
    """Of one part."""

    def __init__(self, part: Part, labels: PartLabels) -> None:
        self.part, self.labels = part, labels
        self.summaries = summaries_of(part, labels.labels)

    @cached_property
    def infos(self) -> list[str]:
        return [each["info"] for each in rows_of(self.part, ["info"], self.labels.labels)]


@dataclass(frozen=True)
class Found:
    place: Place
    index: _Index
    withheld: str  # why it is in no rate

    @property
    def summary(self) -> Summary:
        return self.index.summaries[self.place.row]

    @property
    def facts(self) -> dict[str, str]:
        """By the names of their filters."""
        own = self.summary
        return {
            "task": own.task_kind,
            "policy": own.policy,
            "outcome": own.outcome,
            "family": own.failure,
        }

    @property
    def info(self) -> str:
        return self.index.infos[self.place.row]

    @cached_property
    def texts(self) -> dict[str, str]:
        info = json.loads(self.info)
        return {
            "name": (info.get("imported") or {}).get("episode", ""),
            "instruction": " Then: ".join(each["instruction"] for each in info["case"]["goals"]),
            "explanation": (info.get("failure") or {}).get("explanation", ""),
            "note": (info.get("annotation") or {}).get("note", ""),
        }

    @property
    def words(self) -> str:
        return " ".join([*self.texts.values(), self.summary.id]).casefold()

    def listed(self) -> dict[str, Any]:
        own = self.summary
        return self.texts | {
            "place": self.place.model_dump(),
            "outcome": outcome_words(own.outcome),
            "tone": tone_of("unjudged" if self.withheld else own.outcome),
            "policy": own.policy,
            "task": own.task_kind,
            "family": own.family.replace("_", " "),
            "withheld": self.withheld,
            "labelled": own.id in self.index.labels.labels,
        }


class Shelf:
    def __init__(self, root: Location, number: int) -> None:
        store = Store(root)
        _require_viewable(store)
        self.root, self._number = root, number
        self._withheld = {why: {*each} for why, each in withheld_in(store).items()}
        self._opened = lru_cache(maxsize=2)(self._open)

    def walk(
        self, start: Place | None = None, problems: list[str] | None = None
    ) -> Iterator[Found]:
        """With `problems`, a damaged part is noted there and passed over."""
        start = start or Place()
        number = start.index - start.row
        for name in (each.name.removesuffix(".json") for each in commit_files(self.root)):
            if name < start.part:
                continue
            count = 0
            try:
                count = len((part := self._part(name)).commit.entries)
                index = _Index(part, read_labels(self.root, name))
            except DamageError as error:
                if problems is None:
                    raise
                problems.append(str(error))
            else:
                for row in range(start.row * (name == start.part), len(index.summaries)):
                    place = Place(store=self._number, part=name, row=row, index=number + row)
                    yield self._found(place, index)
            number += count

    def page(self, filters: Filters, start: Place) -> dict[str, Any]:
        rows, problems, began = list[dict](), list[str](), time.monotonic()
        for found in self.walk(start, problems):
            is_slow = found.place.part != start.part and time.monotonic() > began + _PATIENCE
            if len(rows) == PAGE or is_slow:
                return {"rows": rows, "next": found.place.model_dump(), "problems": problems}
            if filters.passes(found):
                rows.append({"sides": [found.listed()]})
        return {"rows": rows, "next": None, "problems": problems}

    def choices(self) -> dict[str, Any]:
        """For each filter, its values with their words and counts."""
        counts = {name: Counter[str]() for name in ("task", "policy", "outcome", "family")}
        for found in self.walk(problems=[]):
            for name, fact in found.facts.items():
                counts[name][fact] += 1
        total, failures = counts["outcome"].total(), counts["family"].total() - counts["family"][""]
        choices = {
            name: [
                (value, outcome_words(value) if name in ("outcome", "family") else value, count)
                for value, count in sorted(counter.most_common(_MOST_CHOICES))
                if value
            ]
            for name, counter in counts.items()
        }
        choices["outcome"].insert(0, ("failure", "Any failure", failures))
        return {"total": total, "choices": choices}

    def find(self, place: Place) -> Found:
        index = _Index(self._part(place.part), read_labels(self.root, place.part))
        if place.row >= len(index.summaries):
            raise _moved()
        return self._found(place, index)

    def recorded(self, found: Found, images: bool) -> Episode:
        """Without any label."""
        commit = found.index.part.commit
        return self._opened(commit.name, commit.folder).episode(found.place.row, images)

    def _found(self, place: Place, index: _Index) -> Found:
        reasons = (why for why, each in self._withheld.items() if place.index in each)
        return Found(place, index, next(reasons, ""))

    def _open(self, name: str, folder: str) -> OpenPart:
        """A part that is written again keeps its name, and gets another folder."""
        return OpenPart(self._part(name))

    def _part(self, name: str) -> Part:
        if not name.replace("-", "", 1).isdecimal():
            raise _moved()
        try:
            return Part(self.root, read_record(Commit, self.root / "parts" / f"{name}.json"))
        except FileNotFoundError:
            raise _moved() from None


def _moved() -> RollyardError:
    return RollyardError("That episode is not in this store. Choose one from the list.")


def _require_viewable(store: Store) -> None:
    if store.manifest.kind not in ("episodes", "run"):
        raise RollyardError(
            f"{store.root} was written by `rollyard {store.manifest.command}`, and holds no "
            "episodes to play. `rollyard report` shows it."
        )
    outer = store.root.parent
    run = Store(outer) if store.root.name == ATTEMPTS and (outer / FILE).is_file() else store
    if PROTOCOL in run.manifest.files and not run.manifest.finished:
        raise RollyardError(
            f"{run.root} has yet to be judged, blind to its policies. Open it with `rollyard robot "
            "judge`. Once its verdicts are final, it can be viewed."
        )
