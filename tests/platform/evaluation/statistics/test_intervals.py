import numpy as np
import pytest
from scipy import stats

from rollyard.platform.evaluation.statistics.intervals import mean_interval, rate_interval


def clustered(random, rate, sizes, correlation):
    """Beta-binomial outcomes with this correlation inside a cluster."""
    weight = 1 / correlation - 1
    rates = random.beta(rate * weight, (1 - rate) * weight, len(sizes))
    clusters = np.repeat(np.arange(len(sizes)), sizes)
    return random.random(len(clusters)) < rates[clusters], clusters


def test_independent_trials_give_wilsons_interval():
    found = rate_interval([True] * 9 + [False], range(10))
    assert (found.low, found.high) == pytest.approx((0.5958, 0.9821), abs=1e-4)
    for successes in (0, 1, 17, 40):
        expected = stats.binomtest(successes, 40).proportion_ci(method="wilson")
        found = rate_interval(np.arange(40) < successes, range(40))
        assert (found.low, found.high) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("correlation", [0.01, 0.3, 0.9])
@pytest.mark.parametrize("sizes", [[4] * 20, [4] * 100, [1, 2, 6, 11] * 6], ids=len)
def test_coverage_and_width_on_clustered_data(sizes, correlation):
    random = np.random.default_rng(0)
    for rate in (0.05, 0.5, 0.95):
        found = [rate_interval(*clustered(random, rate, sizes, correlation)) for _ in range(1000)]
        assert np.mean([each.low <= rate <= each.high for each in found]) >= 0.93
        if rate == 0.5:
            called_for = 2 * 1.96 * np.std([each.value for each in found])
            assert np.mean([each.high - each.low for each in found]) <= 1.3 * called_for


def test_ignoring_the_clusters_would_not_cover():
    random = np.random.default_rng(0)
    found = [rate_interval(clustered(random, 0.5, [4] * 20, 0.9)[0], range(80)) for _ in range(300)]
    assert np.mean([each.low <= 0.5 <= each.high for each in found]) < 0.8


def test_copies_of_one_result_are_no_more_evidence_at_either_end():
    for outcome in (False, True):
        once, copied = (rate_interval([outcome] * 20 * n, [*range(20)] * n) for n in (1, 4))
        assert copied.high - copied.low >= once.high - once.low


def test_training_seeds_get_students_interval():
    found, rates = mean_interval([0.5, 0.55, 0.63]), [0.5, 0.55, 0.63]
    assert (found.low, found.high) == pytest.approx(
        stats.ttest_1samp(rates, 0).confidence_interval()
    )
