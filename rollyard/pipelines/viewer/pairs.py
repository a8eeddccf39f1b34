"""Episodes of one case from two policies or two worlds, with the disagreements first."""

from dataclasses import dataclass

from rollyard.pipelines.viewer.shelf import Filters, Found, Place, Shelf
from rollyard.platform.core.episode import EpisodeInfo


@dataclass(frozen=True, slots=True)
class Pair:
    first: Place
    second: Place
    disagree: bool  # one succeeded, and the other failed


def pairs_of(first: Shelf, filters: Filters, second: Shelf, policy: str) -> list[Pair]:
    """Each episode that passes the filters, with that of `policy`, or else of its own policy."""
    others: dict[tuple[str, str], tuple[Place, bool | None]] = {}
    for found in second.walk():
        if not policy or found.summary.policy == policy:
            for name in _names(found):
                others.setdefault((found.summary.policy, name), (found.place, _verdict(found)))

    pairs = []
    for found in filter(filters.passes, first.walk()):
        keys = ((policy or found.summary.policy, name) for name in _names(found))
        place, verdict = next((others[key] for key in keys if key in others), (found.place, None))
        if place != found.place:
            pairs.append(Pair(found.place, place, {verdict, _verdict(found)} == {True, False}))
    return sorted(pairs, key=lambda pair: not pair.disagree)


def _names(found: Found) -> tuple[str, str]:
    case = EpisodeInfo.model_validate_json(found.info).case
    return case.id, case.key


def _verdict(found: Found) -> bool | None:
    own = found.summary
    return own.success if (own.success or own.failed) and not found.withheld else None
