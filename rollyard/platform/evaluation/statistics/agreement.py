"""How well one world's success rates stand in for another's."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import scipy  # it loads `stats` on first use
from pydantic import BaseModel

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.evaluation.statistics.intervals import Z

LEAST_POINTS = 3
_REDRAWS = 4000

type Span = tuple[float, float]


class Point(BaseModel):
    policy: str
    task: str
    reference: float
    estimate: float


class Agreement(BaseModel):
    n: int
    pearson: float
    pearson_within_tasks: float | None = None
    """With each task's mean taken off, since differences between tasks inflate `pearson`. None
    if too few rates vary within their tasks."""
    spearman: float
    mmrv: float
    slope: float
    intercept: float
    """Of estimate against reference. Above 0, weak policies are flattered."""
    intervals: dict[str, Span]
    """95%, taking the points as independent."""
    leave_one_policy_out: dict[str, Span]
    """The least and greatest value. Empty if too little is left without some policy."""
    points: list[Point]


def measure_agreement(points: Sequence[Point]) -> Agreement:
    if problem := _problem(points):
        raise RollyardError(
            f"Agreement cannot be measured: {problem}. Add policies of other skill."
        )

    reference, estimate = _rates(points)
    pearson = scipy.stats.pearsonr(reference, estimate)
    line = scipy.stats.linregress(reference, estimate)
    spearman, count = scipy.stats.spearmanr(reference, estimate).statistic, len(points)
    factor = scipy.stats.t.ppf(0.975, count - 2) * np.array([-1, 1])
    return Agreement(
        n=count,
        pearson=pearson.statistic,
        pearson_within_tasks=pearson_within_tasks(points),
        spearman=spearman,
        mmrv=mean_maximum_rank_violation(points),
        slope=line.slope,
        intercept=line.intercept,
        intervals={
            "pearson": tuple(pearson.confidence_interval()),
            "spearman": _spearman_interval(spearman, count),
            "slope": tuple(line.slope + factor * line.stderr),
            "intercept": tuple(line.intercept + factor * line.intercept_stderr),
        },
        leave_one_policy_out=_leave_one_out(points),
        points=list(points),
    )


def mean_maximum_rank_violation(points: Sequence[Point]) -> float:
    means = []
    for reference, estimate in _rates_by_task(points):
        violated = (estimate[:, None] > estimate) != (reference[:, None] > reference)
        means.append((np.abs(reference[:, None] - reference) * violated).max(axis=1).mean())
    return float(np.mean(means))


def sampling_ceiling(points: Sequence[Point], rollouts: Sequence[int]) -> dict[str, float]:
    """The mean correlation of two runs drawn at the reference's rates, with so many rollouts."""
    shape = (2, _REDRAWS, len(points))
    runs = np.random.default_rng(0).binomial(rollouts, _rates(points)[0], shape) / rollouts
    runs = runs[:, np.ptp(runs, axis=2).all(axis=0)]  # a constant has no correlation
    return {
        name: float(scipy.stats.pearsonr(*values, axis=1).statistic.mean())
        for name, values in (("pearson", runs), ("spearman", scipy.stats.rankdata(runs, axis=2)))
    }


def _rates(points: Sequence[Point]) -> np.ndarray:
    return np.array([(each.reference, each.estimate) for each in points]).T


def _rates_by_task(points: Sequence[Point]) -> list[np.ndarray]:
    tasks = defaultdict(list)
    for point in points:
        tasks[point.task].append(point)
    return [*map(_rates, tasks.values())]


def pearson_within_tasks(points: Sequence[Point]) -> float | None:
    tasks = _rates_by_task(points)
    centred = np.hstack([rates - rates.mean(axis=1, keepdims=True) for rates in tasks])
    # Two points of one task, and nothing else that varies, always lie on a line.
    if len(points) - len(tasks) < 2 or (np.ptp(centred, axis=1) < 1e-9).any():
        return None
    return float(scipy.stats.pearsonr(*centred).statistic)


def _problem(points: Sequence[Point]) -> str | None:
    if len(points) < LEAST_POINTS:
        return f"it takes {LEAST_POINTS} policy-task pairs or more, and there are {len(points)}"
    for name, rates in zip(("reference", "estimate"), _rates(points), strict=True):
        if np.ptp(rates) < 1e-9:
            return f"every {name} rate is {rates[0]:.0%}, and a constant has no correlation"
    return None


def _spearman_interval(value: float, count: int) -> Span:
    """Fisher's transform, with Bonett and Wright's variance."""
    if count == LEAST_POINTS:
        return -1, 1
    half = np.tanh(Z * np.sqrt((1 + value**2 / 2) / (count - 3)))
    return (value - half) / (1 - value * half), (value + half) / (1 + value * half)


def _leave_one_out(points: Sequence[Point]) -> dict[str, Span]:
    rests = [[p for p in points if p.policy != left] for left in {p.policy for p in points}]
    if any(map(_problem, rests)):
        return {}

    def span(correlation: Callable) -> Span:
        values = [correlation(*_rates(rest)).statistic for rest in rests]
        return min(values), max(values)

    return {"pearson": span(scipy.stats.pearsonr), "spearman": span(scipy.stats.spearmanr)}
