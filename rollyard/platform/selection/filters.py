"""Which episodes `list`, `select` and `build` take."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from rollyard.platform.core.case import Split
from rollyard.platform.core.config import Config, OneOrMany
from rollyard.platform.core.episode import Origin
from rollyard.platform.core.errors import RollyardError, unknown_name
from rollyard.platform.core.plugins import task_names
from rollyard.platform.core.task import known_outcomes
from rollyard.platform.storage.episodes import Summary


class EpisodeFilter(Config):
    """An empty list takes all."""

    outcome: Annotated[tuple[str, ...], OneOrMany] = ()
    """Only these outcomes; `failure` is any but success and unjudged."""
    task: Annotated[tuple[str, ...], OneOrMany] = ()
    """Only these tasks."""
    family: Annotated[tuple[str, ...], OneOrMany] = ()
    """Only these families of failure, or of the object that the goal is about."""
    split: Annotated[tuple[Split, ...], OneOrMany] = ()
    """Only these splits."""
    origin: Annotated[tuple[Origin, ...], OneOrMany] = ()
    """Only episodes that came from these."""
    policy: Annotated[tuple[str, ...], OneOrMany] = Field((), exclude_if=lambda policy: not policy)
    """Only the rollouts of these policies."""


class Sieve:
    """Applies a filter to episodes one by one, and remembers what kinds it has seen."""

    def __init__(self, wanted: EpisodeFilter) -> None:
        self._wanted, self._kinds = wanted, Counter[str]()
        self._known = {
            "outcome": {"failure", *known_outcomes()},
            "task": {*task_names()},
            "family": set[str](),
            "policy": set[str](),
        }

    def passes(self, summary: Summary) -> bool:
        own = {
            "outcome": {summary.outcome, "failure" if summary.failed else summary.outcome},
            "task": {summary.task_kind},
            "family": {summary.family, summary.failure, summary.asset} - {""},
            "split": {summary.split},
            "origin": {summary.origin},
            "policy": {summary.policy},
        }
        for what, known in self._known.items():
            known |= own[what]
        self._kinds[f"{summary.split} {summary.origin} {summary.outcome}"] += 1
        return all(not self._asked(x) or not own[x].isdisjoint(self._asked(x)) for x in own)

    def require_known(self) -> None:
        """After the last episode. A mistyped name would leave episodes out in silence."""
        for what, known in self._known.items():
            for name in self._asked(what):
                if name not in known:
                    raise RollyardError(unknown_name(what, name, known))

    def none_passed(self) -> RollyardError:
        return RollyardError(
            f"No episode passes the filters. Loosen them; the stores hold {dict(self._kinds)}."
        )

    def _asked(self, what: str) -> Sequence[str]:
        return getattr(self._wanted, what)
