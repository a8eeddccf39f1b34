"""95% intervals for a success rate, when trials of one cluster are not independent."""

import math
from collections.abc import Hashable, Sequence
from statistics import NormalDist
from typing import Self

import numpy as np
import scipy  # it loads `stats` on first use
from numpy.typing import ArrayLike
from pydantic import BaseModel

Z = NormalDist().inv_cdf(0.975)


class Estimate(BaseModel):
    value: float
    low: float
    high: float


class Share(Estimate):
    count: int

    @classmethod
    def of(cls, flags: Sequence[bool], clusters: Sequence[Hashable]) -> Self:
        return cls(**dict(rate_interval(flags, clusters)), count=len(flags))


def cluster_sums(values: ArrayLike, clusters: Sequence[Hashable]) -> tuple[np.ndarray, np.ndarray]:
    """Each cluster's total and its size."""
    numbers = {name: number for number, name in enumerate(dict.fromkeys(clusters))}
    members = [numbers[name] for name in clusters]
    return np.bincount(members, np.asarray(values, float)), np.bincount(members)


def rate_interval(successes: Sequence[bool], clusters: Sequence[Hashable]) -> Estimate:
    """Wilson's interval, on as many independent trials as the clusters are worth."""
    from statsmodels.stats.proportion import proportion_confint  # slow to load

    totals, sizes = cluster_sums(successes, clusters)
    rate, worth = totals.sum() / sizes.sum(), _effective_trials(totals, sizes)
    low, high = proportion_confint(rate * worth, worth, method="wilson")
    return Estimate(value=rate, low=np.clip(low, 0, rate), high=np.clip(high, rate, 1))


def _effective_trials(totals: np.ndarray, sizes: np.ndarray) -> float:
    trials, count = sizes.sum(), len(sizes)
    if count in (1, trials):
        return count

    rate, typical = totals.sum() / trials, (sizes**2).sum() / trials
    # A large cluster pulls the rate toward itself, and so hides part of its own deviation.
    spread = ((totals - rate * sizes) ** 2 / (1 - sizes / trials)).sum()
    # A rare outcome says little of how it clusters, so toward 0% and 100% it is taken to fill
    # whole clusters: this many of them are added to what was seen.
    prior = 2 * (2 * rate - 1) ** 4
    effect = (spread + prior * typical**2) / (trials * rate * (1 - rate) + prior * typical)
    freedom = max(trials / typical - 1, 1)
    worth = trials / max(effect, 1) * (Z / scipy.stats.t.ppf(0.975, freedom)) ** 2
    # However unsure the spread, a cluster is worth nearly one trial.
    return max(worth, 0.75 * trials / typical)


def mean_interval(values: Sequence[float]) -> Estimate:
    """Student's interval for the mean of two or more rates, such as those of training seeds."""
    mean = np.mean(values)
    half = scipy.stats.t.ppf(0.975, len(values) - 1) * scipy.stats.sem(values)
    return Estimate(value=mean, low=max(mean - half, 0), high=min(mean + half, 1))


def corrected_rate(cheap: Estimate, error: Estimate) -> Estimate:
    """`error` is costly minus cheap on the paired cases; `cheap` is the rate on all the others.

    The two are independent, so their distances to each end add in quadrature.
    """
    value = cheap.value + error.value
    low = value - math.hypot(cheap.value - cheap.low, error.value - error.low)
    high = value + math.hypot(cheap.high - cheap.value, error.high - error.value)
    value, low, high = (min(max(each, 0), 1) for each in (value, low, high))
    return Estimate(value=value, low=low, high=high)
