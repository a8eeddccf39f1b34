"""Which of two policies is better on the same cases, and how sure that is."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Literal

from pydantic import BaseModel

from rollyard.platform.evaluation.rollout_row import RolloutRow
from rollyard.platform.evaluation.statistics.paired import MARGIN, PairedDifference


class Comparison(BaseModel):
    first: str
    second: str
    """The first has the higher or equal rate on the cases that are scored for both."""
    difference: float
    low: float
    high: float
    p: float
    """With Holm's correction for all the comparisons of the run."""
    verdict: Literal["better", "not separated"]
    non_inferior: list[str]
    """Those of the two that are shown to be less than 5 points worse than the other."""
    trials_needed: dict[str, int | None]
    """For each policy, at the difference seen; None if no number would do."""


def difference_of(
    first: Sequence[RolloutRow], second: Sequence[RolloutRow]
) -> PairedDifference | None:
    """Of rows of the same cases in the same order. None if no case is scored in both."""
    both = [(a, b) for a, b in zip(first, second, strict=True) if a.scored and b.scored]
    if not both:
        return None
    ours, theirs = [a.success for a, _ in both], [b.success for _, b in both]
    return PairedDifference(ours, theirs, [a.case.scene_id for a, _ in both])


def compare(ranked: Mapping[str, Sequence[RolloutRow]]) -> list[Comparison]:
    """`ranked` has the best policy first. Each pair is compared on the cases scored for both."""
    from statsmodels.stats.multitest import multipletests  # slow to load

    pairs: dict[tuple[str, str], PairedDifference] = {}
    for names in combinations(ranked, 2):
        for first, second in (names, names[::-1]):
            if (found := difference_of(ranked[first], ranked[second])) and found.value >= 0:
                pairs[first, second] = found
                break
    if not pairs:
        return []

    separated, corrected = multipletests([p.p_value() for p in pairs.values()], method="holm")[:2]
    comparisons = []
    for row, ((first, second), difference) in enumerate(pairs.items()):
        span = difference.interval()
        lower_bounds = {first: span.low, second: -span.high}
        comparisons.append(
            Comparison(
                first=first,
                second=second,
                difference=span.value,
                low=span.low,
                high=span.high,
                p=corrected[row],
                verdict="better" if separated[row] else "not separated",
                non_inferior=[name for name, bound in lower_bounds.items() if bound > -MARGIN],
                trials_needed={
                    "to_separate": difference.cases_to_show(span.value),
                    "second_non_inferior": difference.cases_to_show(MARGIN - span.value),
                },
            )
        )
    return comparisons
