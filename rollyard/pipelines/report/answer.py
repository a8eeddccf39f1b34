"""What a report's runs say, in a few sentences: who is best, how surely, and what to believe."""

from collections.abc import Sequence

from rollyard.pipelines.report.agreement import agreement_words
from rollyard.pipelines.report.runs import names_of, place_of
from rollyard.pipelines.report.words import out_of
from rollyard.platform.evaluation.comparison import Comparison
from rollyard.platform.evaluation.results import Results, Run
from rollyard.platform.evaluation.score import Score
from rollyard.platform.evaluation.trust.verdict import belief_in, errors_by_task, ranks_policies
from rollyard.platform.evaluation.two_runs import misjudged, paired_rows, per_case


def answers(runs: Sequence[Run]) -> list[str]:
    """A paragraph for each run, and one more for each world model. The reference comes first."""
    found = []
    for run in runs:
        found.append(f"{place_of(run.results)} ({run.name}): {_standings(run.results)}")
        if run.results.trust:
            found.append(trust_verdict(run, None if runs[0].results.trust else runs[0]))
    return found


def trust_verdict(run: Run, reference: Run | None) -> str:
    assert run.results.trust
    calibration = run.results.trust.calibration
    here = per_case(paired_rows(reference, run)) if reference else None
    seen = f" Here, {agreement_words(here)}" if here else ""
    if reference and (wrong := misjudged(reference, run)):
        score, true = wrong[0]
        return (
            f"The world model should not be believed here: it gives "
            f"{names_of(run.results)[score.policy]} {score.rate:.0%} on {score.task}, where the "
            f"true rate is {true.rate:.0%}.{seen}"
        )

    belief = belief_in(calibration, run.rows)
    is_believed = ranks_policies(calibration, run.rows)
    if not (is_believed and calibration and (agreement := calibration.agreement)):
        return belief + seen
    cases, errors = agreement.per_case, ""
    if cases and cases.false_success is not None and cases.false_failure is not None:
        errors = (
            f" It passed {cases.false_success:.0%} of true failures and failed "
            f"{cases.false_failure:.0%} of true successes.{errors_by_task(agreement, run.rows)}"
        )
    if calibration.reference == "simulator":
        errors += " That is evidence about the simulator, and none about a real arm."
    return (
        f"{belief} In its calibration, its rates followed {agreement.n} true ones (Pearson "
        f"{agreement.pearson:.2f}).{errors} Its section below lists the other reasons for caution."
        + seen
    )


def _standings(results: Results) -> str:
    names = names_of(results)
    scored = [each for each in results.leaderboard if each.rate is not None]
    if not scored:
        best = results.leaderboard[0]
        if best.mean_return is not None:
            return (
                f"nothing says what a success is. {names[best.policy]} has the highest mean "
                f"return, {best.mean_return:.2f}."
            )
        return "no rollout was scored. " + " ".join(results.notices[:1])

    privileged = {each.name for each in results.policies if each.privileged}
    rivals = [each for each in scored if each.policy not in privileged] or scored
    (best, *others), aside = rivals, ""
    if ceiling := next((each for each in scored if each not in rivals), None):
        aside = (
            f" {names[ceiling.policy]} reads true object poses, so its "
            f"{out_of(ceiling.successes, ceiling.trials)} is only there to compare with."
        )
    if not others:
        return f"{names[best.policy]} {_rate(best)}.{aside}"

    close = [(x, c) for x in others if not _beats(c := _comparison(results, best, x), best)]
    if not close:
        return (
            f"{names[best.policy]} is the best. It {_rate(best)}. Its lead over "
            f"{names[others[0].policy]} ({out_of(others[0].successes, others[0].trials)})"
            f"{' and the rest' * bool(others[1:])} is more than chance would explain.{aside}"
        )
    (rival, comparison), lead = close[0], "has the highest rate"
    lead = "shares the highest rate" if rival.rate == best.rate else lead
    needed = comparison and comparison.trials_needed["to_separate"]
    return (
        f"{names[best.policy]} {lead}. It {_rate(best)}. But this run cannot tell it from "
        f"{names[rival.policy]} ({out_of(rival.successes, rival.trials)})"
        + (f"; a gap of that size takes about {needed:,} trials to show." if needed else ".")
        + aside
    )


def _rate(score: Score) -> str:
    return (
        f"succeeded in {out_of(score.successes, score.trials)} rollouts, so its true rate is "
        f"probably between {score.low:.0%} and {score.high:.0%}"
    )


def _comparison(results: Results, one: Score, other: Score) -> Comparison | None:
    pair = {one.policy, other.policy}
    return next((each for each in results.comparisons if {each.first, each.second} == pair), None)


def _beats(comparison: Comparison | None, best: Score) -> bool:
    return bool(comparison and comparison.verdict == "better" and comparison.first == best.policy)
