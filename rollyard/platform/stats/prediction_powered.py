"""The rate in a costly world, from many cheap rollouts and a few that were made in both."""

import math

from rollyard.platform.stats.intervals import Estimate


def corrected_rate(cheap: Estimate, error: Estimate) -> Estimate:
    """`error` is costly minus cheap on the paired cases; `cheap` is the rate on all the others.

    The two are independent, so their distances to each end add in quadrature.
    """
    value = cheap.value + error.value
    low = value - math.hypot(cheap.value - cheap.low, error.value - error.low)
    high = value + math.hypot(cheap.high - cheap.value, error.high - error.value)
    value, low, high = (min(max(each, 0), 1) for each in (value, low, high))
    return Estimate(value=value, low=low, high=high)
