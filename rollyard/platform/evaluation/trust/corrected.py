"""A costly world's rates, from a few of its rollouts and many of a cheap world's."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from pydantic import BaseModel

from rollyard.platform.evaluation.rollout_row import RolloutRow
from rollyard.platform.evaluation.statistics.intervals import (
    Estimate,
    corrected_rate,
    rate_interval,
)
from rollyard.platform.evaluation.statistics.paired import PairedDifference

type Groups = dict[tuple[str, str], list[RolloutRow]]  # by the policy's identity and the task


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


def grouped(rows: Sequence[RolloutRow], identities: Mapping[str, str]) -> Groups:
    """Of two names for one policy, the last stands for it."""
    names, groups = {identity: name for name, identity in identities.items()}, defaultdict(list)
    for row in (each for each in rows if each.scored and each.policy in names.values()):
        groups[identities[row.policy], row.case.task].append(row)
    return dict(groups)


def twins(
    ours: Sequence[RolloutRow], theirs: Sequence[RolloutRow]
) -> list[tuple[RolloutRow, bool]]:
    """Each of our rows whose case they have too, with their success on it."""
    success = {row.case.id: row.success for row in theirs}
    return [(row, success[row.case.id]) for row in ours if row.case.id in success]


def corrected_rates(true: Groups, cheap: Groups) -> list[Corrected]:
    found = []
    for key in (key for key in true if key in cheap):
        paired, scenes = twins(true[key], cheap[key]), {row.case.scene_id for row in true[key]}
        unpaired = [row for row in cheap[key] if row.case.scene_id not in scenes]
        if paired and unpaired:
            found.append(_corrected(paired, unpaired))
    return found


def _corrected(paired: list[tuple[RolloutRow, bool]], unpaired: list[RolloutRow]) -> Corrected:
    true, scenes = [row.success for row, _ in paired], [row.case.scene_id for row, _ in paired]
    error = PairedDifference(true, [twin for _, twin in paired], scenes).interval()
    cheap = rate_interval([r.success for r in unpaired], [r.case.scene_id for r in unpaired])
    span = corrected_rate(cheap, error)
    return Corrected(
        policy=paired[0][0].policy,
        task=paired[0][0].case.task,
        paired=len(paired),
        unpaired=len(unpaired),
        rate=span.value,
        low=span.low,
        high=span.high,
        reference_alone=rate_interval(true, scenes),
    )
