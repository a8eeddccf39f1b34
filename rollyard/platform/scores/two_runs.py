"""A reference run beside a run that estimates it."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from pydantic import BaseModel

from rollyard.platform.errors import RollyardError
from rollyard.platform.scores.rollout_row import RolloutRow
from rollyard.platform.scores.run import Run
from rollyard.platform.stats.agreement import Agreement, Point, measure_agreement
from rollyard.platform.stats.intervals import Estimate, rate_interval
from rollyard.platform.stats.paired import PairedDifference
from rollyard.platform.stats.prediction_powered import corrected_rate


class PerCase(BaseModel):
    """Over the cases that both runs hold."""

    cases: int
    same_outcome: float
    false_success: float | None
    """Of the reference's failures, the share that the estimate passes."""
    false_failure: float | None


class Corrected(BaseModel):
    """The reference world's rate, by prediction-powered inference."""

    policy: str
    task: str
    paired: int
    unpaired: int
    rate: float
    low: float
    high: float
    reference_alone: Estimate


class RunAgreement(Agreement):
    per_case: PerCase | None = None
    corrected: list[Corrected] = []
    unmatched: list[str] = []
    """Policy-task pairs that only one run has."""


def agreement_of_runs(reference: Run, estimate: Run) -> RunAgreement:
    (true, names), (cheap, other_names) = _groups(reference), _groups(estimate)
    if not (shared := [key for key in true if key in cheap]):
        raise RollyardError(
            f"{reference.name} and {estimate.name} have no policy and task in common. Evaluate "
            "the same policies on the same suite."
        )

    points, corrected, pairs = [], [], []
    for identity, task in shared:
        name, ours, theirs = names[identity], true[identity, task], cheap[identity, task]
        rates = [fmean(row.success for row in rows) for rows in (ours, theirs)]
        points.append(Point(policy=name, task=task, reference=rates[0], estimate=rates[1]))

        twins = {row.case.id: row.success for row in theirs}
        paired = [(row, twins[row.case.id]) for row in ours if row.case.id in twins]
        scenes = {row.case.scene_id for row in ours}
        unpaired = [row for row in theirs if row.case.scene_id not in scenes]
        pairs += [(row.success, twin) for row, twin in paired]
        if paired and unpaired:
            corrected.append(_corrected(name, task, paired, unpaired))

    names = other_names | names
    return RunAgreement(
        **dict(measure_agreement(points)),
        per_case=_per_case(pairs) if pairs else None,
        corrected=corrected,
        unmatched=sorted(f"{names[who]} on {task}" for who, task in true.keys() ^ cheap.keys()),
    )


def _groups(run: Run) -> tuple[dict[tuple[str, str], list[RolloutRow]], dict[str, str]]:
    """Rows by the policy's identity and the task, and a name for each identity."""
    names = {each.identity: each.name for each in run.results.policies}
    identities = {name: identity for identity, name in names.items()}
    groups = defaultdict(list)
    for row in run.rows:
        if row.policy in identities:
            groups[identities[row.policy], row.case.task].append(row)
    return groups, names


def _corrected(
    policy: str, task: str, paired: list[tuple[RolloutRow, bool]], unpaired: list[RolloutRow]
) -> Corrected:
    true, scenes = [row.success for row, _ in paired], [row.case.scene_id for row, _ in paired]
    error = PairedDifference(true, [twin for _, twin in paired], scenes).interval()
    cheap = rate_interval([r.success for r in unpaired], [r.case.scene_id for r in unpaired])
    span = corrected_rate(cheap, error)
    return Corrected(
        policy=policy,
        task=task,
        paired=len(paired),
        unpaired=len(unpaired),
        rate=span.value,
        low=span.low,
        high=span.high,
        reference_alone=rate_interval(true, scenes),
    )


def _per_case(pairs: Sequence[tuple[bool, bool]]) -> PerCase:
    passed, failed = ([a != b for a, b in pairs if a == truth] for truth in (True, False))
    return PerCase(
        cases=len(pairs),
        same_outcome=fmean(a == b for a, b in pairs),
        false_success=fmean(failed) if failed else None,
        false_failure=fmean(passed) if passed else None,
    )
