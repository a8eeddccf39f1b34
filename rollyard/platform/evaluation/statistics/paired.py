"""The difference between two success rates that were measured on the same cases."""

import math
from collections.abc import Hashable, Sequence

import numpy as np
import scipy  # it loads `stats` on first use

from rollyard.platform.evaluation.statistics.intervals import Estimate, cluster_sums

MARGIN = 0.05  # of non-inferiority
_POWER = 0.8


class PairedDifference:
    """First minus second."""

    def __init__(
        self, first: Sequence[bool], second: Sequence[bool], clusters: Sequence[Hashable]
    ) -> None:
        differences = np.subtract(first, second, dtype=float)
        self._totals, self._sizes = cluster_sums(differences, clusters)
        self._cases, self.value = len(differences), float(differences.mean())
        self._typical = (self._sizes**2).sum() / self._cases  # the size of a case's cluster

    def interval(self) -> Estimate:
        if len(self._sizes) == 1:
            return Estimate(value=self.value, low=-1, high=1)
        half = scipy.stats.t.ppf(0.975, len(self._sizes) - 1) * self._error()
        return Estimate(
            value=self.value, low=max(self.value - half, -1), high=min(self.value + half, 1)
        )

    def p_value(self) -> float:
        """Exact and two-sided, over the signs of the clusters. For single cases, McNemar's test."""
        chances = np.ones(1)  # of each sum of the positive clusters
        for size in np.abs(self._totals[self._totals != 0]).astype(int):
            chances = (np.pad(chances, (0, size)) + np.pad(chances, (size, 0))) / 2
        lesser = min(self._totals.clip(min=0).sum(), -self._totals.clip(max=0).sum())
        return min(2 * chances[: int(lesser) + 1].sum(), 1)

    def cases_to_show(self, gap: float) -> int | None:
        """Cases like these that give the interval an 80% chance to clear a point `gap` away."""
        from statsmodels.stats.power import normal_sample_size_one_tail  # slow to load

        if gap < 1e-9:
            return None
        typical, spread = self._typical, self._error() * math.sqrt(self._cases)
        plain = normal_sample_size_one_tail(gap, _POWER, 0.025, spread)
        # The interval is wider than a normal one by its added cluster, and by Student's quantile.
        return math.ceil(plain + 0.7 * (typical / spread) ** 2 + 2 * typical)

    def _error(self) -> float:
        """With half a cluster added for each side, so that full agreement still has a width."""
        count, typical = len(self._sizes), self._typical
        spread = count / max(count - 1, 1) * ((self._totals - self.value * self._sizes) ** 2).sum()
        return math.sqrt(spread + typical**2) / self._cases
