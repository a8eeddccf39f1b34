"""A reference run beside a run that estimates it."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from rollyard.platform.core.episode import Outcome
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.evaluation.results import Run
from rollyard.platform.evaluation.rollout_row import RolloutRow, aligned
from rollyard.platform.evaluation.score import Score
from rollyard.platform.evaluation.statistics.agreement import (
    Point,
    measure_agreement,
    sampling_ceiling,
)
from rollyard.platform.evaluation.statistics.intervals import Share
from rollyard.platform.evaluation.trust.corrected import Groups, corrected_rates, grouped, twins
from rollyard.platform.evaluation.trust.run_agreement import PerCase, RunAgreement
from rollyard.platform.records.coverage import task_name


def agreement_of_runs(reference: Run, estimate: Run) -> RunAgreement:
    for run in (reference, estimate):
        if not any(row.scored for row in run.rows):
            why = " ".join(run.results.notices) or "Nothing judged its rollouts."
            raise RollyardError(f"{run.name} has no rates to compare. {why}")

    groups = _groups(reference, estimate)
    faulted = {(k, x.case.id) for each in groups for k in each for x in each[k] if x.faulted}
    true, cheap = (_without(each, faulted) for each in groups)
    if not (shared := [key for key in true if key in cheap]):
        raise RollyardError(
            f"{reference.name} and {estimate.name} have no policy and task in common, faults "
            "aside. Evaluate the same policies on the same suite."
        )

    points = []
    for key in shared:
        ours, theirs = (fmean(row.success for row in each[key]) for each in (true, cheap))
        name, task = true[key][0].policy, key[1]
        points.append(Point(policy=name, task=task, reference=ours, estimate=theirs))

    alone = (rows[0] for key, rows in (groups[0] | groups[1]).items() if key not in shared)
    pairs = _paired(*groups)
    return RunAgreement(
        **dict(measure_agreement(points)),
        envs=[reference.results.env, estimate.results.env],
        per_case=per_case(pairs),
        per_task=_per_task(pairs),
        ceiling=sampling_ceiling(points, [len(true[key]) for key in shared]),
        corrected=corrected_rates(*groups),
        faults=len(faulted),
        unmatched=sorted(f"{row.policy} on {row.case.task}" for row in alone),
    )


def paired_rows(reference: Run, estimate: Run) -> list[tuple[RolloutRow, RolloutRow]]:
    """One policy on one case, scored in both runs."""
    return _paired(*_groups(reference, estimate))


def _paired(true: Groups, cheap: Groups) -> list[tuple[RolloutRow, RolloutRow]]:
    return [pair for key in true if key in cheap for pair in twins(true[key], cheap[key])]


def misjudged(reference: Run, estimate: Run) -> list[tuple[Score, Score]]:
    """The estimate's scores, each with the reference's, where their intervals do not meet."""
    ours, theirs = (
        reference.results.identities_of(x.results.policies) for x in (reference, estimate)
    )
    true = {(ours[each.policy], each.task): each for each in reference.results.results}
    pairs = (
        (each, true.get((theirs[each.policy], each.task))) for each in estimate.results.results
    )
    return [
        (one, other) for one, other in pairs if other and (_above(one, other) or _above(other, one))
    ]


def _above(one: Score, other: Score) -> bool:
    return one.low is not None and other.high is not None and one.low > other.high


def _groups(reference: Run, estimate: Run) -> list[Groups]:
    ours, known = reference.rows, reference.results.identities_of
    return [
        grouped(ours, known(reference.results.policies)),
        grouped(aligned(estimate.rows, ours), known(estimate.results.policies)),
    ]


def _without(groups: Groups, faulted: set[tuple[tuple[str, str], str]]) -> Groups:
    return {
        key: sound
        for key, rows in groups.items()
        if (sound := [row for row in rows if (key, row.case.id) not in faulted])
    }


def per_case(rows: Sequence[tuple[RolloutRow, RolloutRow]]) -> PerCase | None:
    if not (pairs := [(ours.success, theirs.success) for ours, theirs in rows]):
        return None
    passed, failed = ([a != b for a, b in pairs if a == truth] for truth in (True, False))
    return PerCase(
        cases=len(pairs),
        failures=len(failed),
        same_outcome=fmean(a == b for a, b in pairs),
        false_success=fmean(failed) if failed else None,
        false_failure=fmean(passed) if passed else None,
        false_success_by_failure=_by_failure([pair for pair in rows if not pair[0].success]),
    )


def _per_task(pairs: Sequence[tuple[RolloutRow, RolloutRow]]) -> dict[str, PerCase]:
    tasks = defaultdict(list)
    for true, estimate in pairs:
        tasks[task_name(estimate.case)].append((true, estimate))
    return {name: found for name in sorted(tasks) if (found := per_case(tasks[name]))}


def _by_failure(pairs: Sequence[tuple[RolloutRow, RolloutRow]]) -> dict[str, Share]:
    kinds = defaultdict(list)
    for true, estimate in pairs:
        # These two outcomes do not say what went wrong.
        is_vague = true.outcome in (Outcome.FAILED, Outcome.TIMEOUT)
        stage = f" at {true.failure.stage}" if is_vague and true.failure else ""
        kinds[true.outcome.replace("_", " ") + stage].append(estimate)
    return {
        kind: Share.of([row.success for row in rows], [row.case.scene_id for row in rows])
        for kind, rows in sorted(kinds.items())
    }
