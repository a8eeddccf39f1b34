"""A reference run beside a run that estimates it."""

from collections.abc import Sequence
from statistics import fmean

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.evaluation.results import Run
from rollyard.platform.evaluation.statistics.agreement import (
    Point,
    measure_agreement,
    sampling_ceiling,
)
from rollyard.platform.evaluation.trust.corrected import Groups, corrected_rates, grouped, twins
from rollyard.platform.evaluation.trust.run_agreement import PerCase, RunAgreement


def agreement_of_runs(reference: Run, estimate: Run) -> RunAgreement:
    for run in (reference, estimate):
        if not any(row.scored for row in run.rows):
            why = " ".join(run.results.notices) or "Nothing judged its rollouts."
            raise RollyardError(f"{run.name} has no rates to compare. {why}")

    groups = [
        grouped(run.rows, reference.results.identities_of(run.results.policies))
        for run in (reference, estimate)
    ]
    faulted = {(k, x.case.id) for each in groups for k in each for x in each[k] if x.faulted}
    true, cheap = (_without(each, faulted) for each in groups)
    if not (shared := [key for key in true if key in cheap]):
        raise RollyardError(
            f"{reference.name} and {estimate.name} have no policy and task in common, faults "
            "aside. Evaluate the same policies on the same suite."
        )

    points, pairs = [], []
    for key in shared:
        ours, theirs = (fmean(row.success for row in each[key]) for each in (true, cheap))
        name, task = true[key][0].policy, key[1]
        points.append(Point(policy=name, task=task, reference=ours, estimate=theirs))
        pairs += [(row.success, twin.success) for row, twin in twins(true[key], cheap[key])]

    alone = (rows[0] for key, rows in (groups[0] | groups[1]).items() if key not in shared)
    return RunAgreement(
        **dict(measure_agreement(points)),
        envs=[reference.results.env, estimate.results.env],
        per_case=_per_case(pairs) if pairs else None,
        ceiling=sampling_ceiling(points, [len(true[key]) for key in shared]),
        corrected=corrected_rates(*groups),
        faults=len(faulted),
        unmatched=sorted(f"{row.policy} on {row.case.task}" for row in alone),
    )


def _without(groups: Groups, faulted: set[tuple[tuple[str, str], str]]) -> Groups:
    return {
        key: sound
        for key, rows in groups.items()
        if (sound := [row for row in rows if (key, row.case.id) not in faulted])
    }


def _per_case(pairs: Sequence[tuple[bool, bool]]) -> PerCase:
    passed, failed = ([a != b for a, b in pairs if a == truth] for truth in (True, False))
    return PerCase(
        cases=len(pairs),
        same_outcome=fmean(a == b for a, b in pairs),
        false_success=fmean(failed) if failed else None,
        false_failure=fmean(passed) if passed else None,
    )
