"""Rollouts that say nothing are in no rate, and in no agreement."""

from dataclasses import replace
from types import SimpleNamespace

import making
import pytest

from rollyard import RollyardError
from rollyard.platform.core.episode import Failure
from rollyard.platform.evaluation.comparison import compare
from rollyard.platform.evaluation.results import PolicyInfo, Results
from rollyard.platform.evaluation.rollout_row import row_of
from rollyard.platform.evaluation.score import score_of
from rollyard.platform.evaluation.study import contrast, variant_scores
from rollyard.platform.evaluation.trust.corrected import corrected_rates, grouped
from rollyard.platform.evaluation.two_runs import agreement_of_runs, per_case
from rollyard.platform.rollout.suite import load_suite

OUTCOMES = {"1": "success", "0": "miss", "c": "crashed", "h": "hung", "?": "unjudged"}


@pytest.fixture(scope="module")
def episode():
    return making.run(making.cases(1, task=making.PLAIN | {"name": "basic"})[0])


@pytest.fixture
def rows(episode):
    """A mark for each case. `w` is a success that is withheld."""
    row = row_of(0, episode)

    def made(marks, policy="p"):
        return [
            replace(
                row,
                policy=policy,
                case=row.case.model_copy(update={"id": str(index), "scene_id": str(index)}),
                outcome=OUTCOMES.get(mark, "success"),
                scored=mark not in "?w",
                withheld="It has a reason." * (mark == "w"),
                figures={"return": 1.0 if mark == "w" else 0.0},
            )
            for index, mark in enumerate(marks)
        ]

    return made


def run_of(rows, **marks):
    policies = [PolicyInfo.model_construct(name=each, identity=each) for each in marks]
    results = Results.model_construct(policies=policies, env="sim", notices=[])
    listed = [row for name, each in marks.items() for row in rows(each, name)]
    return SimpleNamespace(name="run", rows=listed, results=results)


@pytest.mark.parametrize("marks", ["???", "www"])
def test_with_nothing_scored_no_figure_of_success_is_given(rows, marks):
    score = score_of("p", "t", rows(marks), True)
    assert (score.rate, score.low, score.high, score.measures.first_try) == (None,) * 4
    assert (score.trials, score.unscored, score.outcomes) == (3, 3, {"unjudged": 3})
    assert score.mean_return == (0 if marks == "???" else None)

    arms = {"a": [rows(marks)], "b": [rows("110")]}
    assert {each.arm for each in variant_scores(arms, load_suite("basic"))} == {"b"}
    assert contrast(arms, "a", "b", "all") is None
    assert compare({"b": rows("110"), "a": rows(marks)}) == []
    with pytest.raises(RollyardError, match="no rates to compare"):
        agreement_of_runs(run_of(rows, a="110"), run_of(rows, a=marks))


def test_a_rate_and_a_comparison_are_of_the_scored_rollouts_alone(rows):
    score = score_of("p", "t", rows("ww1000"), False)
    assert (score.successes, score.trials, score.unscored, score.rate) == (1, 4, 2, 0.25)
    (found,) = compare({"rival": rows("110000"), "p": rows("ww1000")})
    assert (found.first, found.difference) == ("p", 0.25)


def test_faults_are_no_agreement(rows):
    true = run_of(rows, a="11cc", b="10ch", c="0001", broken="cccc")
    cheap = run_of(rows, a="10cc", b="01hc", c="000c", broken="cccc")
    found = agreement_of_runs(true, cheap)
    assert (found.per_case.cases, found.per_case.same_outcome, found.faults) == (7, 4 / 7, 9)
    rates = {each.policy: (each.reference, each.estimate) for each in found.points}
    assert rates == {"a": (1, 0.5), "b": (0.5, 0.5), "c": (0, 0)}


def test_paired_faults_correct_nothing_and_still_count_as_failures(rows):
    def corrected(true, cheap):
        return corrected_rates(*(grouped(rows(each), {"p": "p"}) for each in (true, cheap)))

    assert corrected("c" * 20, "c" * 20 + "1" * 20) == []
    (found,) = corrected("1c" * 10, "1c" * 50)
    assert (found.paired, found.rate, found.reference_alone.value) == (10, 0.5, 0.5)
    assert found.low < 0.3 < 0.7 < found.high


def test_the_rule_says_who_read_it(episode):
    rule = "The right object, and no other, is at least 50 mm up for all of the last 2.0 s."
    generated = replace(episode, info=episode.info.model_copy(update={"origin": "generated"}))
    assert [row_of(0, *each).rule for each in ([episode], [generated], [episode, True])] == [
        rule,
        f"As a learned judge reads the generated video: {rule}",
        f"As a person reads the video: {rule}",
    ]


def test_false_successes_are_split_by_how_the_true_rollout_failed(rows):
    failure = Failure(stage="grasp", frame=0, time=0, explanation="")
    true = rows("000001")
    true[3:5] = [replace(row, outcome="timeout", failure=failure) for row in true[3:5]]
    found = per_case([*zip(true, rows("100110"), strict=True)]).false_success_by_failure
    shares = {kind: (each.value, each.count) for kind, each in found.items()}
    assert shares == {"miss": (pytest.approx(1 / 3), 3), "timeout at grasp": (1, 2)}
