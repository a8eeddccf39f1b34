"""Everything that a run says, as `results.json` holds it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import stdev
from typing import Any, Self

from pydantic import BaseModel

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.evaluation.comparison import Comparison, compare
from rollyard.platform.evaluation.rig_report import PROTOCOL, RigReport
from rollyard.platform.evaluation.rollout_row import RolloutRow, read_rows
from rollyard.platform.evaluation.score import Score, score_of
from rollyard.platform.evaluation.statistics.intervals import mean_interval
from rollyard.platform.evaluation.trust.card import TrustCard
from rollyard.platform.policies.reply import RETRIES
from rollyard.platform.rollout.suite import OVERALL, Suite
from rollyard.platform.storage.digest import digest_set
from rollyard.platform.storage.store import Store, under

RESULTS = "results.json"


class PolicyInfo(BaseModel):
    name: str
    identity: str
    """The same in another run if it is the same policy, wherever its files lie."""
    privileged: bool = False
    training_steps: int | None = None
    data_tag: str | None = None
    recipe: str | None = None
    """Shared by checkpoints that differ only in their training seed."""
    settings: dict[str, Any] = {}
    """Of an external model or server."""


class SeedSpread(BaseModel):
    """Over training seeds, which no single checkpoint's interval covers."""

    policies: list[str]
    mean: float
    deviation: float
    low: float
    high: float


class Results(BaseModel):
    env: str
    track: str
    geometry: str
    suite_digest: str
    """Of the cases themselves."""
    results: list[Score]
    leaderboard: list[Score]
    comparisons: list[Comparison]
    training_seeds: list[SeedSpread]
    infrastructure: dict[str, int]
    """Faults that were retried. No policy is charged with them."""
    policies: list[PolicyInfo]
    trust: TrustCard | None = None
    """Of a run in a world model."""
    rig: RigReport | None = None
    """Of a run on a real rig or its twin."""

    @property
    def identities(self) -> dict[str, str]:
        return {each.name: each.identity for each in self.policies}


def results_of(
    run: Store, rows: Sequence[RolloutRow], suite: Suite, policies: list[PolicyInfo]
) -> Results:
    own = {each.name: [row for row in rows if row.policy == each.name] for each in policies}
    by_task = [
        score_of(name, condition.task.name, chosen, condition.cluster == "object")
        for name in own
        for condition in suite.conditions
        if (chosen := [row for row in own[name] if row.case.task == condition.task.name])
    ]
    by_object = all(each.cluster == "object" for each in suite.conditions)
    overall = {name: score_of(name, OVERALL, each, by_object) for name, each in own.items()}
    ranked = sorted(overall.values(), key=lambda score: -score.rate)

    faults = Counter(under(run.counts, "infrastructure"))
    faults.update(reason for row in rows for reason in row.conduct.restarts)
    faults["a call was retried"] = sum(row.conduct.usage.get(RETRIES, 0) for row in rows)
    config = run.manifest.config
    return Results(
        env=config["env"],
        track=config["track"],
        geometry=config["geometry"],
        suite_digest=digest_set({row.case.model_dump_json() for row in rows}),
        results=by_task,
        leaderboard=ranked,
        comparisons=compare({score.policy: own[score.policy] for score in ranked}),
        training_seeds=_seed_spreads(policies, overall),
        infrastructure=+faults,
        policies=policies,
    )


def _seed_spreads(policies: Sequence[PolicyInfo], overall: dict[str, Score]) -> list[SeedSpread]:
    recipes: dict[str | None, dict[str, str]] = defaultdict(dict)
    for each in policies:
        recipes[each.recipe][each.identity] = each.name

    spreads = []
    for recipe, names in recipes.items():
        if recipe and len(rates := [overall[name].rate for name in names.values()]) > 1:
            span = mean_interval(rates)
            figures = {"mean": span.value, "low": span.low, "high": span.high}
            spreads.append(
                SeedSpread(policies=[*names.values()], deviation=stdev(rates), **figures)
            )
    return spreads


@dataclass(frozen=True)
class Run:
    store: Store
    results: Results
    rows: list[RolloutRow]

    @classmethod
    def read(cls, store: Store) -> Self:
        if PROTOCOL in store.manifest.files and not store.manifest.finished:
            raise RollyardError(
                f"{store.root} has no results until every trial has been run and judged. Go on "
                "with `rollyard evaluate`, then `rollyard robot judge`."
            )
        store.require_finished()
        results = Results.model_validate_json(store.read(RESULTS))
        return cls(store, results, read_rows(store.root))

    @property
    def name(self) -> str:
        is_twin = self.results.rig and self.results.rig.twin
        return self.store.root.name + (" (twin)" if is_twin else "")
