"""A costly world's rates, from a few of its rollouts and many of a cheap world's."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from pydantic import BaseModel

from rollyard.platform.evaluation.comparison import difference_of
from rollyard.platform.evaluation.rollout_row import RolloutRow
from rollyard.platform.evaluation.statistics.intervals import (
    Estimate,
    corrected_rate,
    rate_interval,
)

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
) -> list[tuple[RolloutRow, RolloutRow]]:
    """Each of our rows whose case they have too, with their row. A fault on either side would say
    nothing of how the worlds agree, so such a case has no pair."""
    sound = {row.case.id: row for row in theirs if not row.faulted}
    return [(row, sound[row.case.id]) for row in ours if row.case.id in sound and not row.faulted]


def corrected_rates(true: Groups, cheap: Groups) -> list[Corrected]:
    found = []
    for key in (key for key in true if key in cheap):
        paired, scenes = twins(true[key], cheap[key]), {row.case.scene_id for row in true[key]}
        unpaired = [x for x in cheap[key] if x.case.scene_id not in scenes and not x.faulted]
        if paired and unpaired:
            found.append(_corrected(true[key], paired, unpaired))
    return found


def _corrected(
    true: list[RolloutRow], paired: list[tuple[RolloutRow, RolloutRow]], unpaired: list[RolloutRow]
) -> Corrected:
    difference = difference_of(*zip(*paired, strict=True))
    assert difference
    cheap = rate_interval([r.success for r in unpaired], [r.case.scene_id for r in unpaired])
    scenes = [row.case.scene_id for row in true]
    span = corrected_rate(cheap, difference.interval())
    if any(row.faulted for row in true):
        # That is the rate of rollouts without a fault, and the others still count as failures.
        sound = rate_interval([not row.faulted for row in true], scenes)
        span = Estimate(**{name: value * getattr(sound, name) for name, value in span})
    return Corrected(
        policy=paired[0][0].policy,
        task=paired[0][0].case.task,
        paired=len(paired),
        unpaired=len(unpaired),
        rate=span.value,
        low=span.low,
        high=span.high,
        reference_alone=rate_interval([row.success for row in true], scenes),
    )
