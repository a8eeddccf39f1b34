"""A verdict claims only what was measured on the run's own tasks."""

from dataclasses import replace
from types import SimpleNamespace

import making
import pytest

from rollyard.pipelines.report.agreement import errors_of_tasks
from rollyard.pipelines.report.answer import trust_verdict
from rollyard.platform.evaluation.results import PolicyInfo, Results
from rollyard.platform.evaluation.rollout_row import row_of
from rollyard.platform.evaluation.statistics.intervals import Share
from rollyard.platform.evaluation.trust.calibration import Calibration
from rollyard.platform.evaluation.trust.verdict import run_verdict
from rollyard.platform.evaluation.two_runs import agreement_of_runs
from rollyard.platform.records.coverage import Coverage, setup_of

RANKS = "can be believed for ranking"
CASES = 40
# The successes of three policies, in the reference and in the model.
GOOD = {"place": ((4, 20, 36), (4, 20, 35)), "drawer": ((8, 20, 32), (14, 24, 34))}


@pytest.fixture(scope="module")
def row():
    return row_of(0, making.run(making.cases(1, task=making.PLAIN)[0]))


def rows_of(row, task, successes=1, policy="p"):
    case = row.case.model_copy(update={"task": f"my {task}", "task_kind": task})
    return [
        replace(
            row,
            policy=policy,
            case=case.model_copy(update={"id": f"{task}{k}", "scene_id": f"{task}{k}"}),
            outcome="success" if k < successes else "miss",
        )
        for k in range(CASES)
    ]


def calibration_of(row, study, replayed=("place", "drawer", "stack")):
    def run(side):
        rows = [
            each
            for task, counts in study.items()
            for policy, successes in zip("abc", counts[side], strict=False)
            for each in rows_of(row, task, successes, policy)
        ]
        policies = [PolicyInfo.model_construct(name=each, identity=each) for each in "abc"]
        results = Results.model_construct(policies=policies, env="sim", notices=[])
        return SimpleNamespace(name="run", rows=rows, results=results)

    right = Share.of([False] * 20, [*map(str, range(20))])
    return Calibration.model_construct(
        reference="real",
        setups=[setup_of(row.case)],
        coverage=Coverage(tasks=replayed),
        false_success=right,
        false_failure=right,
        agreement=agreement_of_runs(run(0), run(1)),
    )


def said(calibration, rows):
    """In the terminal, and in the report's answer."""
    results = SimpleNamespace(trust=SimpleNamespace(calibration=calibration))
    answer = trust_verdict(SimpleNamespace(rows=rows, results=results), None)
    return run_verdict(calibration, rows, []), answer


def test_each_tasks_errors_are_counted_apart(row):
    found = calibration_of(row, GOOD).agreement
    errors = {k: (x.counts, x.false_success, x.false_failure) for k, x in found.per_task.items()}
    assert errors == {"drawer": ((60, 60), 12 / 60, 0), "place": ((60, 60), 0, 1 / 60)}
    (table,) = errors_of_tasks(found)
    assert [name for name, *_ in table.rows] == ["drawer", "place"]


def test_a_run_is_told_the_errors_of_its_own_tasks(row):
    calibration = calibration_of(row, GOOD)
    lines, answer = said(calibration, rows_of(row, "drawer"))
    assert len(lines) == 5 and RANKS in lines[0] and "passes 10.0% of true failures" in lines[1]
    for text in (lines[1], answer):
        assert "It passes 20% and fails 0% in drawer." in text and "place" not in text

    lines, _ = said(calibration, rows_of(row, "place") + rows_of(row, "drawer"))
    assert lines[1].endswith("0% in drawer; passes 0% and fails 2% in place.")


@pytest.mark.parametrize(
    ("task", "words"),
    [
        ("stack", "never been checked with a policy in the loop on stack"),
        ("sweep", "should not be believed here: it was never checked on sweep"),
    ],
)
def test_other_tasks_lend_it_no_credit(row, task, words):
    calibration, others = calibration_of(row, GOOD), rows_of(row, task)
    lines, answer = said(calibration, rows_of(row, "place") + others)
    assert words in lines[0] and words in answer and "Pearson" not in answer
    assert lines[1].endswith(f"None of that was measured on {task}.")

    unscored = [replace(each, scored=False) for each in others]
    assert RANKS in said(calibration, rows_of(row, "place") + unscored)[0][0]


def test_a_task_of_its_runs_needs_no_replays(row):
    calibration = calibration_of(row, GOOD, replayed=("stack",))
    assert RANKS in said(calibration, rows_of(row, "place"))[0][0]


@pytest.mark.parametrize(
    ("study", "words"),
    [
        (
            {"place": ((2, 4, 6), (6, 4, 2)), "drawer": ((34, 36, 38), (38, 36, 34))},
            "within a task, it followed the true rates only loosely (Pearson -1.00)",
        ),
        (
            {"place": ((2, 4, 6), (4, 4, 4)), "drawer": ((34, 36, 38), (36, 36, 36))},
            "has not shown that it tells policies apart",
        ),
        (
            {"place": ((4,), (4,)), "drawer": ((20,), (20,)), "stack": ((36,), (36,))},
            "has not shown that it tells policies apart",
        ),
    ],
    ids=["backwards", "all alike", "one policy"],
)
def test_knowing_which_task_is_harder_is_not_ranking_policies(row, study, words):
    calibration = calibration_of(row, study)
    assert calibration.agreement.pearson > 0.95
    lines, answer = said(calibration, rows_of(row, "place"))
    assert words in lines[0] and words in answer
