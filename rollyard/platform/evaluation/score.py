"""One policy's figures on one task, or on a whole suite."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from rollyard.platform.core.episode import CUT_SHORT, Outcome
from rollyard.platform.evaluation.rollout_row import RolloutRow
from rollyard.platform.evaluation.statistics.intervals import Estimate, rate_interval

_TARGET_PAIRS = (("base", "other_target"), ("reworded", "other_target_reworded"))
_WORDING_PAIRS = (("base", "reworded"), ("other_target", "other_target_reworded"))


class Measures(BaseModel):
    """A figure is None where no rollout can tell. A task adds its own, each as a mean."""

    model_config = ConfigDict(extra="allow")
    paired: Estimate | None
    """Of one scene's two targets, both succeeded."""
    same_when_reworded: Estimate | None

    pairs: dict[str, int] = {}
    """How many each of those two is a share of."""

    collisions: float | None
    observations: float
    """Means for a rollout."""
    rejections: dict[str, int]
    duration_s: dict[str, float]
    latency_ms: dict[str, float]
    mean_batch: float

    usage: dict[str, int]


class Score(BaseModel):
    policy: str
    task: str
    """The suite's condition."""
    task_kind: str
    successes: int
    trials: int
    """The rollouts that the rate is of, or all of them if there is no rate."""
    unscored: int = 0
    """Rollouts that nothing judged, or that the run's `notices` keep out of the rate."""
    rate: float | None
    """None if no rollout was scored."""
    low: float | None
    high: float | None
    uncovered: int | None = None
    """Of the unscored, those whose cases are new to a world model. None in any other world."""
    out_of_range: int | None = None
    """Of the scored, those whose actions or length leave a world model's range."""
    at_least: float | None = None
    at_most: float | None = None
    """The rate with all of those as failures, and as successes."""
    mean_return: float | None = None
    figures: dict[str, float | None] = {}
    """The mean of each that the world measures."""
    rule: str = ""
    """What counted as success, and who read that."""
    outcomes: dict[str, int]
    measures: Measures


def score_of(policy: str, task: str, rows: Sequence[RolloutRow], by_object: bool) -> Score:
    """With `by_object`, the interval is the wider of those by scene and by target family."""
    scored = [row for row in rows if row.scored]
    successes = [row.success for row in scored]
    groupings = [[row.case.scene_id for row in scored]]
    if by_object and all(row.family for row in scored):  # a case may name no object
        groupings.append([row.family for row in scored])
    intervals = [rate_interval(successes, clusters) for clusters in groupings if scored]
    figures = _means([row.figures for row in rows if not row.withheld])
    kinds, shown = {row.case.task_kind for row in rows}, scored or rows
    return Score(
        policy=policy,
        task=task,
        task_kind=kinds.pop() if len(kinds) == 1 else task,
        successes=sum(successes),
        trials=len(shown),
        unscored=len(rows) - len(scored),
        rate=fmean(successes) if scored else None,
        low=min((each.low for each in intervals), default=None),
        high=max((each.high for each in intervals), default=None),
        **(_reach(rows) if any(row.actions is not None for row in rows) else {}),
        mean_return=figures.get("return"),
        figures=figures,
        rule=rule_behind(rows),
        outcomes=dict(Counter(map(_outcome, shown)).most_common()),
        measures=_measures(shown),
    )


def _reach(rows: Sequence[RolloutRow]) -> dict[str, Any]:
    scored = [row for row in rows if row.scored]
    return {
        "uncovered": sum(row.uncovered for row in rows),
        "out_of_range": sum(bool(row.strays) for row in scored),
        "at_least": _mean_of_known(row.success and not row.strays for row in scored),
        "at_most": _mean_of_known(row.success or bool(row.strays) for row in scored),
    }


def rule_behind(rows: Sequence[RolloutRow]) -> str:
    scored = [row for row in rows if row.scored]
    return " ".join(dict.fromkeys(row.rule for row in scored or rows))


def _outcome(row: RolloutRow) -> str:
    """A verdict that is withheld is as good as none."""
    return row.outcome if row.scored or row.outcome in CUT_SHORT else Outcome.UNJUDGED


def _measures(rows: Sequence[RolloutRow]) -> Measures:
    latencies = [1000 * seconds for row in rows for seconds in row.conduct.latencies]
    paired, targets = _over_pairs(rows, _TARGET_PAIRS, lambda one, two: one and two)
    same, wordings = _over_pairs(rows, _WORDING_PAIRS, lambda one, two: one == two)
    return Measures(
        paired=paired,
        same_when_reworded=same,
        pairs={"paired": targets, "same_when_reworded": wordings},
        collisions=_mean_of_known(row.collisions for row in rows),
        observations=fmean(row.observations for row in rows),
        rejections=Counter(reason for row in rows for reason in row.rejections),
        duration_s=_percentiles([row.duration for row in rows]),
        latency_ms=_percentiles(latencies),
        mean_batch=fmean(size for row in rows for size in row.conduct.batches),
        # A task's own measures are shares of success of one sort or another.
        **_means([row.measures if row.scored else dict.fromkeys(row.measures) for row in rows]),
        usage=sum((Counter(row.conduct.usage) for row in rows), Counter()),
    )


def _over_pairs(
    rows: Sequence[RolloutRow], pairs: Sequence[tuple[str, str]], test: Callable[[bool, bool], bool]
) -> tuple[Estimate | None, int]:
    success: dict[tuple[str, str], bool] = {
        (row.case.scene_id, row.case.variant): row.success for row in rows if row.scored
    }
    found = [
        (scene, test(success[scene, first], success[scene, second]))
        for scene, variant in success
        for first, second in pairs
        if variant == first and (scene, second) in success
    ]
    if not found:
        return None, 0
    return rate_interval([passed for _, passed in found], [scene for scene, _ in found]), len(found)


def _means(rows: Sequence[Mapping[str, float | None]]) -> dict[str, float | None]:
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: _mean_of_known(row.get(name) for row in rows) for name in names}


def _mean_of_known(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _percentiles(values: Sequence[float]) -> dict[str, float]:
    return {f"p{share}": round(float(np.percentile(values, share)), 2) for share in (50, 90, 99)}
