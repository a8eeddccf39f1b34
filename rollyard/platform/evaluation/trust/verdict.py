"""Whether a world model can be believed, in five lines."""

from collections import Counter
from collections.abc import Sequence

from rollyard.platform.core.episode import Outcome
from rollyard.platform.evaluation.rollout_row import RolloutRow
from rollyard.platform.evaluation.statistics.intervals import Share
from rollyard.platform.evaluation.trust.calibration import Calibration
from rollyard.platform.records.coverage import setup_of

_FALSE_SUCCESSES, _FALSE_FAILURES = 0.1, 0.15  # the most for verdicts that can be believed
_RANKS_WELL = 0.9  # the least Pearson for a world model to be trusted with a ranking
_MOST_NAMED = 3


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
    errors = with_limits(calibration.false_success, calibration.false_failure)
    if any(not share or share.value > limit for share, limit, _, _ in errors):
        return "on replays of true episodes it was wrong too often, or met only one outcome"
    if (agreement := calibration.agreement) and agreement.pearson < _RANKS_WELL:
        return f"its rates followed the true ones only loosely (Pearson {agreement.pearson:.2f})"
    return ""


def belief_in(calibration: Calibration | None, rows: Sequence[RolloutRow] = ()) -> str:
    if rows and not any(row.scored for row in rows):
        return "The world model cannot be believed here, and so it gives no rate."
    if doubt := doubt_about(calibration, rows):
        return f"The world model should not be believed here: {doubt}."
    assert calibration
    if not calibration.agreement:
        return (
            "The world model got most replays of true episodes right, but has never been checked "
            "with a policy in the loop, where it errs more. Take its rates as a rough guide."
        )
    return "The world model can be believed for ranking policies, but not for any one rollout."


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
        )
    within = agreement.pearson_within_tasks
    fit = (
        f"Over {agreement.n} pairs of a policy and a task, Pearson is {agreement.pearson:.2f}"
        + ("" if within is None else f" ({within:.2f} within tasks)")
        + f", the slope {agreement.slope:.2f} and the intercept {100 * agreement.intercept:+.1f}"
        " points."
    )
    return [belief, errors, fit]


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
