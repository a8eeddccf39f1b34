"""Whether a world model can be believed, in five lines."""

from collections import Counter
from collections.abc import Sequence

from rollyard.platform.core.episode import Outcome
from rollyard.platform.evaluation.rollout_row import RolloutRow
from rollyard.platform.evaluation.statistics.agreement import pearson_within_tasks
from rollyard.platform.evaluation.statistics.intervals import Share
from rollyard.platform.evaluation.trust.calibration import Calibration
from rollyard.platform.evaluation.trust.run_agreement import PerCase, RunAgreement
from rollyard.platform.records.coverage import setup_of, some_of, task_name

_FALSE_SUCCESSES, _FALSE_FAILURES = 0.1, 0.15  # the most for verdicts that can be believed
_RANKS_WELL = 0.9  # the least Pearson for a world model to be trusted with a ranking
_MOST_NAMED = 3
_RANKS = "The world model can be believed for ranking policies, but not for any one rollout."
_ROUGH = "Take its rates as a rough guide."


def with_limits(
    false_success: Share | None, false_failure: Share | None
) -> list[tuple[Share | None, float, str, str]]:
    """Each kind of error with its limit, and the words for it: what is done, and to what."""
    return [
        (false_success, _FALSE_SUCCESSES, "passes", "failures"),
        (false_failure, _FALSE_FAILURES, "fails", "successes"),
    ]


def doubt_about(calibration: Calibration | None, rows: Sequence[RolloutRow] = ()) -> str:
    """The gravest reason not to believe its rates, if there is one."""
    if not calibration:
        return "it has no calibration against the world that it stands for"
    if {setup_of(row.case) for row in rows if row.scored} - {*calibration.setups}:
        return "it was checked with other cameras than these"
    if unchecked := _never_checked(calibration, rows):
        return f"it was never checked on {unchecked}"
    errors = with_limits(calibration.false_success, calibration.false_failure)
    if any(not share or share.value > limit for share, limit, _, _ in errors):
        return "on replays of true episodes it was wrong too often, or met only one outcome"
    if not (agreement := calibration.agreement):
        return ""
    if agreement.pearson < _RANKS_WELL:
        return f"its rates followed the true ones only loosely (Pearson {agreement.pearson:.2f})"
    within = pearson_within_tasks(agreement.points)
    if within is not None and within < _RANKS_WELL:
        return f"within a task, it followed the true rates only loosely (Pearson {within:.2f})"
    return ""


def ranks_policies(calibration: Calibration | None, rows: Sequence[RolloutRow]) -> bool:
    return belief_in(calibration, rows) == _RANKS


def belief_in(calibration: Calibration | None, rows: Sequence[RolloutRow] = ()) -> str:
    if rows and not any(row.scored for row in rows):
        return "The world model cannot be believed here, and so it gives no rate."
    if doubt := doubt_about(calibration, rows):
        return f"The world model should not be believed here: {doubt}."
    assert calibration
    agreement = calibration.agreement
    if not agreement or _outside_the_loop(agreement, rows):
        where = f" on {_outside_the_loop(agreement, rows)}" if agreement else ""
        return (
            "The world model got most replays of true episodes right, but has never been checked "
            f"with a policy in the loop{where}, where it errs more. {_ROUGH}"
        )
    if pearson_within_tasks(agreement.points) is None:
        return (
            "The world model followed the true rates from task to task, but has not shown that it "
            f"tells policies apart on one. {_ROUGH}"
        )
    return _RANKS


def errors_by_task(agreement: RunAgreement, rows: Sequence[RolloutRow]) -> str:
    """Where the pooled errors are not those of the rows' own tasks. The worst come first."""
    own = _tasks(rows) or agreement.per_task.keys()
    found = [(name, x) for name, x in agreement.per_task.items() if name in own]
    found.sort(key=lambda each: -max(each[1].false_success or 0, each[1].false_failure or 0))
    words = ""
    if found and len(agreement.per_task) > 1:
        named = (f"{_errors(cases)} in {name}" for name, cases in found[:_MOST_NAMED])
        words = f" It {'; '.join(named)}."
    if outside := _outside_the_loop(agreement, rows):
        words += f" None of that was measured on {outside}."
    return words


def run_verdict(
    calibration: Calibration | None, rows: Sequence[RolloutRow], unchecked: Sequence[str]
) -> list[str]:
    """`unchecked` names what could not be held to its training."""
    return [*_evidence(calibration, rows), _coverage(rows, unchecked), _range(rows)]


def calibration_verdict(calibration: Calibration) -> list[str]:
    def wrong(share: Share | None, truth: str) -> str:
        if not share:
            return f"none (it met no true {truth})"
        return f"{share.value:.1%} of {share.count:,} true {truth}"

    replays = (
        f"On replays, it passes {wrong(calibration.false_success, 'failures')} and fails "
        f"{wrong(calibration.false_failure, 'successes')}."
    )
    left_out = sum(calibration.left_out.values())
    checked = (
        f"It was checked for up to {calibration.seconds:g} s, on {calibration.replays:,} replays; "
        f"{left_out:,} episodes were left out. `rollyard report` has the rest."
    )
    return [*_evidence(calibration, ()), replays, checked]


def _evidence(calibration: Calibration | None, rows: Sequence[RolloutRow]) -> list[str]:
    belief, agreement = belief_in(calibration, rows), calibration and calibration.agreement
    if calibration and calibration.reference == "simulator":
        belief += " Its calibration is against the simulator, and not valid for a real arm."
    if not agreement:
        return [
            belief,
            "Its errors with a policy in the loop are unknown. `calibrate --runs` measures them.",
            "Its agreement with true rates over policies is unknown, likewise.",
        ]

    errors, cases = "Its calibration has no paired cases of both outcomes.", agreement.per_case
    if cases and cases.false_success is not None and cases.false_failure is not None:
        kinds = sorted(cases.false_success_by_failure.items(), key=lambda each: -each[1].count)
        split = ", ".join(f"{name} {x.value:.0%} of {x.count:,}" for name, x in kinds[:_MOST_NAMED])
        errors = (
            f"With a policy in the loop, it passes {cases.false_success:.1%} of true failures"
            + f" ({split})" * bool(split)
            + f" and fails {cases.false_failure:.1%} of true successes."
            + errors_by_task(agreement, rows)
        )
    within = agreement.pearson_within_tasks
    fit = (
        f"Over {agreement.n} pairs of a policy and a task, Pearson is {agreement.pearson:.2f}"
        + ("" if within is None else f" ({within:.2f} within tasks)")
        + f", the slope {agreement.slope:.2f} and the intercept {100 * agreement.intercept:+.1f}"
        " points."
    )
    return [belief, errors, fit]


def _tasks(rows: Sequence[RolloutRow]) -> set[str]:
    return {task_name(row.case) for row in rows if row.scored}


def _outside_the_loop(agreement: RunAgreement, rows: Sequence[RolloutRow]) -> str:
    """The rows' tasks that its runs did not have. One that lists no tasks cannot tell."""
    return some_of(_tasks(rows) - agreement.per_task.keys()) if agreement.per_task else ""


def _never_checked(calibration: Calibration, rows: Sequence[RolloutRow]) -> str:
    """The rows' tasks that were in neither its replays nor its runs."""
    if not (replayed := calibration.coverage).tasks:
        return ""
    gaps = (replayed.lacks(row.case) for row in rows if row.scored)
    in_the_loop = calibration.agreement.per_task if calibration.agreement else {}
    return some_of({name for gap in gaps if gap for name in gap.tasks} - in_the_loop.keys())


def _errors(cases: PerCase) -> str:
    shares = {"passes": cases.false_success, "fails": cases.false_failure}
    return " and ".join(f"{verb} {x:.0%}" for verb, x in shares.items() if x is not None)


def _coverage(rows: Sequence[RolloutRow], unchecked: Sequence[str]) -> str:
    cases = {row.case.id for row in rows}
    outside = {row.case.id for row in rows if row.uncovered}
    line = f"{len(outside):,} of {len(cases):,} cases are uncovered, and left out of every rate."
    if unchecked:
        line += f" Their {' and '.join(unchecked)} could not be checked."
    if any(row.outcome == Outcome.UNJUDGED for row in rows):
        line += " The judge has not learned the task of some."
    return line


def _range(rows: Sequence[RolloutRow]) -> str:
    scored = [row for row in rows if row.scored]
    if not (strays := [row for row in scored if row.strays]):
        return f"0 of {len(scored):,} scored rollouts left its range of actions or its horizon."
    names = Counter(name for row in strays for name in row.strays).most_common(_MOST_NAMED)
    return (
        f"{len(strays):,} of {len(scored):,} scored rollouts left its range, in "
        f"{', '.join(name for name, _ in names)}. `at_least` counts them as failures, and "
        "`at_most` as successes."
    )
