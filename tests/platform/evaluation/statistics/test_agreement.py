import numpy as np
import pytest
import statsmodels.api as sm

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.evaluation.statistics.agreement import (
    Point,
    measure_agreement,
    sampling_ceiling,
)

# SimplerEnv's published rates.
REFERENCE = [0.907, 0.853, 0.920, 0.760, 0.133, 0.293]
ESTIMATE = [0.787, 0.857, 0.710, 0.567, 0.027, 0.170]


def points(reference, estimate, task="t"):
    pairs = enumerate(zip(reference, estimate, strict=True))
    return [Point(policy=f"p{i}", task=task, reference=x, estimate=y) for i, (x, y) in pairs]


def test_known_values():
    found = measure_agreement(points(REFERENCE, ESTIMATE))
    assert (found.n, found.mmrv, found.pearson, found.spearman) == pytest.approx(
        (6, 0.0313, 0.9754, 0.771), abs=0.001
    )


def test_the_line_matches_statsmodels():
    found = measure_agreement(points(REFERENCE, ESTIMATE))
    fit = sm.OLS(ESTIMATE, sm.add_constant(REFERENCE)).fit()
    np.testing.assert_allclose([found.intercept, found.slope], fit.params)
    np.testing.assert_allclose([found.intervals[k] for k in ("intercept", "slope")], fit.conf_int())


def test_the_ceiling_is_the_share_of_the_variance_that_is_not_sampling_noise():
    rates = np.linspace(0.3, 0.7, 60)
    noise = np.mean(rates * (1 - rates)) / 50
    found = sampling_ceiling(points(rates, rates), [50] * 60)
    assert found["pearson"] == pytest.approx(rates.var() / (rates.var() + noise), abs=0.01)
    assert sampling_ceiling(points(rates, rates), [10**9] * 60)["spearman"] == pytest.approx(1)


def test_ranks_are_compared_within_a_task():
    easy = points([0.8, 0.9], [0.1, 0.2], "easy")
    found = measure_agreement(points(REFERENCE, ESTIMATE) + easy)
    assert found.mmrv == pytest.approx(0.0313 / 2, abs=1e-4)


def test_the_correlation_within_tasks_is_the_partial_one_given_the_task():
    reference, estimate = [0.1, 0.2, 0.15, 0.8, 0.9, 0.85], [0.2, 0.1, 0.2, 0.9, 0.8, 0.8]
    both = points(reference[:3], estimate[:3], "hard") + points(reference[3:], estimate[3:], "easy")
    tasks = np.repeat(np.eye(2), 3, axis=0)
    partial = np.corrcoef([sm.OLS(each, tasks).fit().resid for each in (reference, estimate)])[0, 1]
    found = measure_agreement(both)
    assert found.pearson > 0.95 and found.pearson_within_tasks == pytest.approx(partial)
    assert partial < 0 and measure_agreement(both[1:4]).pearson_within_tasks is None


def test_leaving_a_policy_out_drops_all_of_its_tasks():
    second = [0.1, 0.5, 0.3, 0.9, 0.2, 0.6]
    found = measure_agreement(points(REFERENCE, ESTIMATE) + points(second, second, "other"))
    rates = np.array([REFERENCE + second, ESTIMATE + second])
    values = [np.corrcoef(np.delete(rates, [i, i + 6], axis=1))[0, 1] for i in range(6)]
    assert found.leave_one_policy_out["pearson"] == pytest.approx((min(values), max(values)))


def test_correlation_intervals_cover():
    random, true = (
        np.random.default_rng(0),
        {"pearson": 0.8, "spearman": 6 / np.pi * np.arcsin(0.4)},
    )
    samples = random.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], (300, 12))
    for_all = [[p.model_copy(update={"policy": "p"}) for p in points(*each.T)] for each in samples]
    found = [measure_agreement(each).intervals for each in for_all]
    for name, value in true.items():
        assert np.mean([each[name][0] <= value <= each[name][1] for each in found]) >= 0.92


@pytest.mark.parametrize("count", [3, 4])
def test_perfect_agreement_of_few_points_holds_no_nan(count):
    assert "null" not in measure_agreement(points(*[REFERENCE[:count]] * 2)).model_dump_json()


@pytest.mark.parametrize(
    ("reference", "estimate", "message"),
    [
        ([], [], "there are 0"),
        ([0.1, 0.2], [0.1, 0.2], "there are 2"),
        ([0.5] * 4, ESTIMATE[:4], "every reference rate is 50%"),
        (REFERENCE[:4], [0] * 4, "every estimate rate is 0%"),
    ],
)
def test_too_few_or_constant_values_get_a_message(reference, estimate, message):
    with pytest.raises(RollyardError, match=message):
        measure_agreement(points(reference, estimate))
