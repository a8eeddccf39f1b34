import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar

from rollyard.platform.evaluation.statistics.intervals import corrected_rate, rate_interval
from rollyard.platform.evaluation.statistics.paired import PairedDifference


def two_policies(random, scenes, size, rates, alike=0.7):
    """Hard scenes are hard for both."""
    clusters = np.repeat(np.arange(scenes), size)
    shared = random.normal(size=scenes)[clusters] * alike**0.5
    own = random.normal(size=(2, len(clusters))) * (1 - alike) ** 0.5
    return *(shared + own < stats.norm.ppf(rates)[:, None]), clusters


@pytest.mark.parametrize("seed", range(5))
def test_single_cases_give_mcnemars_exact_test(seed):
    first, second, cases = two_policies(np.random.default_rng(seed), 60, 1, [0.7, 0.6])
    expected = mcnemar(stats.contingency.crosstab(first, second).count, exact=True).pvalue
    assert PairedDifference(first, second, cases).p_value() == pytest.approx(expected)


def test_clusters_give_the_exact_permutation_test():
    first, second, scenes = two_policies(np.random.default_rng(1), 12, 4, [0.7, 0.5])
    sums = np.bincount(scenes, first.astype(int) - second)
    expected = stats.permutation_test([sums], np.sum, permutation_type="samples").pvalue
    assert PairedDifference(first, second, scenes).p_value() == pytest.approx(expected)


def test_many_cases_give_the_paired_t_interval():
    first, second, cases = two_policies(np.random.default_rng(0), 2000, 1, [0.7, 0.6])
    found = PairedDifference(first, second, cases).interval()
    expected = stats.ttest_rel(first * 1.0, second * 1.0).confidence_interval()
    assert (found.low, found.high) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("rates", [(0.5, 0.5), (0.95, 0.9), (0.99, 0.93), (0.9, 0.1)])
def test_the_difference_is_covered(rates):
    random = np.random.default_rng(0)
    found = [PairedDifference(*two_policies(random, 20, 4, rates)).interval() for _ in range(1000)]
    assert np.mean([each.low <= rates[0] - rates[1] <= each.high for each in found]) >= 0.93


def test_a_few_equal_results_do_not_show_non_inferiority():
    few, many = (PairedDifference([True] * n, [True] * n, range(n)) for n in (20, 200))
    assert few.p_value() == 1
    assert few.interval().low < -0.05 < many.interval().low


def test_the_sample_size_has_the_power_that_it_promises():
    random = np.random.default_rng(0)
    needed = PairedDifference(*two_policies(random, 5000, 4, [0.7, 0.62])).cases_to_show(0.08)
    runs = [two_policies(random, needed // 4, 4, [0.7, 0.62]) for _ in range(600)]
    power = np.mean([PairedDifference(*each).interval().low > 0 for each in runs])
    assert power == pytest.approx(0.8, abs=0.07)


@pytest.mark.parametrize("rates", [(0.05, 0.12), (0.5, 0.62), (0.95, 0.9)])
def test_prediction_powered_intervals_cover_the_costly_world_where_the_cheap_one_is_wrong(rates):
    random, found, plain, cheap_alone = np.random.default_rng(0), [], [], []
    for _ in range(1000):
        costly, cheap, scenes = two_policies(random, 1060, 1, rates, alike=0.95)
        error = PairedDifference(costly[:60], cheap[:60], scenes[:60]).interval()
        cheap_alone.append(rate_interval(cheap[60:], scenes[60:]))
        found.append(corrected_rate(cheap_alone[-1], error))
        plain.append(rate_interval(costly[:60], scenes[:60]))

    def coverage(intervals):
        return np.mean([each.low <= rates[0] <= each.high for each in intervals])

    assert coverage(found) >= 0.93 and coverage(cheap_alone) < 0.05
    if rates[0] == 0.5:
        assert sum(i.high - i.low for i in found) < 0.9 * sum(i.high - i.low for i in plain)
