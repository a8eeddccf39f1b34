"""The page's ordinary mode: finding, playing, comparing and labelling episodes."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import lru_cache
from threading import Lock
from typing import Any

from pydantic import Field, NonNegativeFloat, NonNegativeInt

from rollyard.pipelines.report.media import video
from rollyard.pipelines.report.words import outcome_words
from rollyard.pipelines.viewer.pairs import Pair, pairs_of
from rollyard.pipelines.viewer.plots import plot_of
from rollyard.pipelines.viewer.shelf import PAGE, Filters, Found, Place, Shelf
from rollyard.platform.core.config import Config
from rollyard.platform.core.episode import Annotation, Episode, EpisodeInfo, Outcome
from rollyard.platform.core.errors import RollyardError, unknown_name
from rollyard.platform.core.task import rule_of, task_of
from rollyard.platform.rollout.diagnosis.labels import failure_of, marked_failure
from rollyard.platform.storage.labels import Label, save_label
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.user_files import load_config


class _Comparing(Config):
    beside: NonNegativeInt
    rival: str = ""  # a policy of that store
    skip: NonNegativeInt = 0


class _Plotting(Config):
    width: int = Field(640, ge=200, le=4000)


class _Change(Config):
    place: Place
    id: str
    changes: NonNegativeInt  # that the page has seen
    outcome: str | None  # with none, the label is taken back
    time: NonNegativeFloat | None = None  # of the failure, from the episode's start
    note: str = Field("", max_length=2000)


class Browsing:
    is_over = False

    def __init__(self, paths: Sequence[Location], labeller: str) -> None:
        self._shelves = [Shelf(path, number) for number, path in enumerate(paths)]
        self._labeller, self._drawing = labeller, Lock()
        self._pairs = lru_cache(maxsize=1)(self._find_pairs)

    def get(self, route: list[str], query: Mapping[str, str]) -> dict[str, Any] | None:
        place, filters = _read(Place, query), _read(Filters, query)
        shelf = self._shelf(place.store)
        match route:
            case ["state"]:
                return {"mode": "browsing", "stores": self._names()}
            case ["choices"]:
                return shelf.choices()
            case ["episodes"]:
                return shelf.page(filters, place)
            case ["pairs"]:
                return self._pairs_page(place.store, filters, _read(_Comparing, query))
            case ["episode"]:
                return self._described(shelf.find(place), with_film=True)
            case ["label"]:
                return self._described(shelf.find(place))
            case ["plot"]:
                episode = self._labelled(shelf.find(place), images=False)
                failure, width = failure_of(episode), _read(_Plotting, query).width
                with self._drawing:  # matplotlib shares its fonts between threads
                    return plot_of(episode, failure.time if failure else None, width)
        return None

    def post(self, route: list[str], sent: Any) -> dict[str, Any] | None:
        if route != ["label"] or not isinstance(sent, dict):
            return None
        change = load_config(_Change, overrides=sent)
        shelf = self._shelf(change.place.store)
        found = shelf.find(change.place)
        if found.summary.id != change.id:
            raise RollyardError("The store has changed, so nothing was saved. Load the page again.")
        label = self._label(shelf.recorded(found, images=False), change)
        save_label(shelf.root, change.place.part, change.id, label, change.changes)
        return self._described(shelf.find(change.place))

    def _label(self, recorded: Episode, change: _Change) -> Label | None:
        if change.outcome is None:
            return None
        if change.outcome not in (valid := {*_outcomes(recorded), recorded.info.outcome}):
            raise RollyardError(unknown_name("outcome", change.outcome, valid))
        info, failure = recorded.info.model_copy(update={"outcome": change.outcome}), None
        if info.failed and (change.time is not None or change.note):
            time = None if change.time is None else float(recorded.times[0]) + change.time
            failure = marked_failure(replace(recorded, info=info), time, change.note)
        return Label(
            outcome=change.outcome,
            recorded=recorded.info.outcome,
            failure=failure,
            is_timed=bool(failure) and change.time is not None,
            annotation=Annotation(by=self._labeller, note=change.note),
        )

    def _labelled(self, found: Found, images: bool) -> Episode:
        recorded = self._shelf(found.place.store).recorded(found, images)
        return replace(recorded, info=EpisodeInfo.model_validate_json(found.info))

    def _described(self, found: Found, with_film: bool = False) -> dict[str, Any]:
        episode, labels = self._labelled(found, with_film), found.index.labels
        info, failure, label = episode.info, failure_of(episode), labels.labels.get(episode.info.id)
        time = failure.time - float(episode.times[0]) if failure else None
        film = (
            video(episode, failure.time if failure else None, closely=True) if with_film else None
        )
        conduct = episode.conduct
        return found.listed() | {
            "id": info.id,
            "film": film and asdict(film),
            "cameras": [*episode.views][::-1] + ["reference"] * (episode.reference is not None),
            "rule": rule_of(info.case),
            "failure": failure and {"time": time, "stage": failure.stage},
            "explanation": failure.explanation if failure else "",
            "details": [*filter(None, (conduct.detail, *conduct.rejections[-3:]))],
            "printed": conduct.printed,
            "choices": [(each, outcome_words(each)) for each in _outcomes(episode)],
            "by": info.annotation and info.annotation.by,
            "label": {
                "outcome": info.outcome,
                "time": time if label and label.is_timed else None,
                "note": info.annotation.note if info.annotation else "",
                "changes": labels.changes.get(info.id, 0),
            },
        }

    def _pairs_page(self, store: int, filters: Filters, asked: _Comparing) -> dict[str, Any]:
        if not asked.skip:
            self._pairs.cache_clear()  # labels may have changed who disagrees
        pairs, stop = self._pairs(store, filters, asked.beside, asked.rival), asked.skip + PAGE
        rows = [
            {"sides": [self._shelf(x.store).find(x).listed() for x in (each.first, each.second)]}
            for each in pairs[asked.skip : stop]
        ]
        return {
            "rows": rows,
            "next": {"skip": stop} if stop < len(pairs) else None,
            "problems": [],
            "pairs": len(pairs),
            "disagreements": sum(each.disagree for each in pairs),
        }

    def _find_pairs(self, store: int, filters: Filters, beside: int, rival: str) -> list[Pair]:
        return pairs_of(self._shelf(store), filters, self._shelf(beside), rival)

    def _names(self) -> list[str]:
        short = [each.root.name for each in self._shelves]
        return short if len({*short}) == len(short) else [str(x.root) for x in self._shelves]

    def _shelf(self, number: int) -> Shelf:
        if number >= len(self._shelves):
            raise RollyardError(
                "There is no such store. Open the address that the command printed."
            )
        return self._shelves[number]


def _outcomes(episode: Episode) -> list[str]:
    """Success and failure have the same keys in every task."""
    own = task_of(episode.info.case).verdicts
    return [*dict.fromkeys([Outcome.SUCCESS, Outcome.FAILED, *own, Outcome.UNJUDGED])]


def _read[C: Config](kind: type[C], query: Mapping[str, str]) -> C:
    return load_config(kind, overrides={k: v for k, v in query.items() if k in kind.model_fields})
