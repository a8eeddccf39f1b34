"""Everything that a run says, as `results.json` holds it."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import stdev
from typing import Any, Self

from pydantic import BaseModel

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.seeding import stable_id
from rollyard.platform.evaluation.comparison import Comparison, compare
from rollyard.platform.evaluation.rig_report import PROTOCOL, RigReport
from rollyard.platform.evaluation.rollout_row import RolloutRow, read_rows
from rollyard.platform.evaluation.score import Score, rule_behind, score_of
from rollyard.platform.evaluation.statistics.intervals import mean_interval
from rollyard.platform.evaluation.trust.card import TrustCard
from rollyard.platform.policies.fingerprint import Fingerprint
from rollyard.platform.policies.handicap import Handicap
from rollyard.platform.policies.reply import RETRIES
from rollyard.platform.rollout.suite import OVERALL
from rollyard.platform.storage.digest import digest_set
from rollyard.platform.storage.store import Store, under

RESULTS = "results.json"


class PolicyInfo(BaseModel):
    name: str
    identity: str
    """The same in another run if it is the same policy, wherever its files lie."""
    declared: str | None = None
    """The identity of its name, own module and settings alone, if more is known."""
    loaded: list[str] = []
    """The digests of the files that it read, or of what its server said."""
    privileged: bool = False
    training_steps: int | None = None
    data_tag: str | None = None
    recipe: str | None = None
    """Shared by checkpoints that differ only in their training seed."""
    settings: dict[str, Any] = {}
    """Of an external model or server."""

    def loaded_as(self, fingerprint: Fingerprint) -> Self:
        # `rollyard serve`, which needs no settings, says all that it runs, and may be anywhere.
        is_told = fingerprint.version and not (fingerprint.unknown or self.settings)
        named = dict(Handicap.split(self.name)[1]) if is_told else self.identity
        known = {"declared": self.identity, "loaded": fingerprint.digests}
        identity = stable_id(named, fingerprint.digests) if fingerprint.digests else self.identity
        return self.model_copy(update=known | {"identity": identity})

    def is_same(self, other: Self) -> bool:
        """One run may have made it load more files than another, or have recorded none."""
        ours, theirs = {*self.loaded}, {*other.loaded}
        named_alike = (self.declared or self.identity) == (other.declared or other.identity)
        return self.identity == other.identity or (
            named_alike and (ours <= theirs or theirs <= ours)
        )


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
    look: str = "plain"
    """realistic, if any of its scenes had that look."""
    drawn_by: str = "opengl"
    """warp, if that drew its scenes."""
    suite_digest: str
    """Of the cases themselves."""
    results: list[Score]
    leaderboard: list[Score]
    comparisons: list[Comparison]
    training_seeds: list[SeedSpread]
    infrastructure: dict[str, int]
    """Faults that were retried. No policy is charged with them."""
    policies: list[PolicyInfo]
    notices: list[str] = []
    """Which rollouts are kept out of the rates, and why."""
    trust: TrustCard | None = None
    """Of a run in a world model."""
    rig: RigReport | None = None
    """Of a run on a real rig or its twin."""

    def in_brief(self) -> dict[str, Any]:
        """For a terminal. Of a trust card, the rest is left to the report."""
        no_rule = {"__all__": {"rule"}}  # a sentence in each row would crowd out the figures
        shown = self.model_dump(mode="json", exclude={"results": no_rule, "leaderboard": no_rule})
        shown["rules"] = [f"{tasks}: {rule}" for tasks, rule in self.rules]
        if trust := shown.pop("trust"):
            shown |= {"corrected": trust["corrected"], "trust": trust["verdict"]}
        return shown

    @property
    def rules(self) -> list[tuple[str, str]]:
        """Each rule once, after the conditions that it scored."""
        tasks: dict[str, dict[str, None]] = defaultdict(dict)
        for score in (each for each in self.results if each.rule):
            tasks[score.rule][score.task] = None
        return [(", ".join(names), rule) for rule, names in tasks.items()]

    @property
    def identities(self) -> dict[str, str]:
        return {each.name: each.identity for each in self.policies}

    def identities_of(self, others: Sequence[PolicyInfo]) -> dict[str, str]:
        """For the policies of another run, as this one knows them."""
        return {
            each.name: next((x for x in self.policies if x.is_same(each)), each).identity
            for each in others
        }


def results_of(
    run: Store,
    rows: Sequence[RolloutRow],
    by_object: Mapping[str, bool],
    policies: list[PolicyInfo],
) -> Results:
    """`by_object` has every condition, as `Suite.by_object` does."""
    found = {name: Fingerprint(**each) for name, each in run.manifest.policies.items()}
    policies = [x.loaded_as(found[x.name]) if x.name in found else x for x in policies]
    own = {each.name: [row for row in rows if row.policy == each.name] for each in policies}
    by_task = [
        score_of(name, task, chosen, by_object[task])
        for name in own
        for task in by_object
        if (chosen := [row for row in own[name] if row.case.task == task])
    ]
    overall = {name: score_of(name, OVERALL, x, all(by_object.values())) for name, x in own.items()}
    ranked = sorted(overall.values(), key=_standing, reverse=True)
    rates = {score.policy: score.rate for score in ranked if score.rate is not None}

    faults = Counter(under(run.counts, "infrastructure"))
    faults.update(reason for row in rows for reason in row.conduct.restarts)
    faults["a call was retried"] = sum(row.conduct.usage.get(RETRIES, 0) for row in rows)
    config = run.manifest.config
    return Results(
        env=config["env"],
        track=config["track"],
        geometry=config["geometry"],
        look="realistic" if any(row.case.look == "realistic" for row in rows) else "plain",
        drawn_by=rows[0].conduct.drawn_by if rows else "opengl",
        suite_digest=digest_set(_cases(rows)),
        results=by_task,
        leaderboard=ranked,
        comparisons=compare({name: own[name] for name in rates}),
        training_seeds=_seed_spreads(policies, rates),
        infrastructure=+faults,
        policies=policies,
        notices=[
            f"{count} of {len(rows)} rollouts are not scored. {reason}"
            for reason, count in Counter(row.withheld for row in rows if row.withheld).items()
        ],
    )


def _cases(rows: Sequence[RolloutRow]) -> list[str]:
    """Each once, as the policy with the fewest pixels saw it."""
    by_size = sorted(rows, key=lambda row: -row.case.embodiment.pixels)
    return [case.model_dump_json() for case in {row.case.id: row.case for row in by_size}.values()]


def _standing(score: Score) -> tuple[int, float]:
    if score.rate is not None:
        return 2, score.rate
    return (0, 0) if score.mean_return is None else (1, score.mean_return)


def _seed_spreads(policies: Sequence[PolicyInfo], overall: dict[str, float]) -> list[SeedSpread]:
    recipes: dict[str | None, dict[str, str]] = defaultdict(dict)
    for each in (each for each in policies if each.name in overall):
        recipes[each.recipe][each.identity] = each.name

    spreads = []
    for recipe, names in recipes.items():
        if recipe and len(rates := [overall[name] for name in names.values()]) > 1:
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
        rows = read_rows(store.root)
        for score in (each for each in results.results + results.leaderboard if not each.rule):
            own = [
                x for x in rows if x.policy == score.policy and score.task in (OVERALL, x.case.task)
            ]
            score.rule = rule_behind(own)
        return cls(store, results, rows)

    @property
    def name(self) -> str:
        is_twin = self.results.rig and self.results.rig.twin
        return self.store.root.name + (" (twin)" if is_twin else "")
