"""The variants of a study side by side. A variant is one recipe, trained with one or more seeds."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from pydantic import BaseModel

from rollyard.platform.evaluation.comparison import difference_of
from rollyard.platform.evaluation.rollout_row import RolloutRow
from rollyard.platform.evaluation.score import score_of
from rollyard.platform.rollout.suite import OVERALL, Suite

type Seeds = Sequence[Sequence[RolloutRow]]  # each training seed's rollouts, of the same cases


class VariantScore(BaseModel):
    arm: str
    """The variant."""
    task: str
    rate: float
    low: float
    high: float
    """Over scenes, with the seeds pooled. `by_seed` shows the spread that this leaves out."""
    paired: float | None
    """The mean over seeds of the two-target test."""
    by_seed: list[float]


class Contrast(BaseModel):
    arm: str
    against: str
    task: str
    difference: float
    low: float
    high: float
    """Paired by case and seed, clustered by scene, and not corrected for the other contrasts."""


def variant_scores(variants: Mapping[str, Seeds], suite: Suite) -> list[VariantScore]:
    by_object = suite.by_object
    scores = []
    for variant, seeds in variants.items():
        for task in (OVERALL, *by_object):
            own = [[row for row in _of_task(rows, task) if row.scored] for rows in seeds]
            if not all(own):
                continue
            pooled = score_of(
                variant, task, [r for rows in own for r in rows], by_object.get(task, False)
            )
            assert pooled.rate is not None and pooled.low is not None and pooled.high is not None
            pairs = [score_of(variant, task, rows, False).measures.paired for rows in own]
            scores.append(
                VariantScore(
                    arm=variant,
                    task=task,
                    rate=pooled.rate,
                    low=pooled.low,
                    high=pooled.high,
                    paired=fmean(each.value for each in pairs if each) if all(pairs) else None,
                    by_seed=[fmean(row.success for row in rows) for rows in own],
                )
            )
    return scores


def contrast(
    variants: Mapping[str, Seeds], variant: str, against: str, task: str
) -> Contrast | None:
    """On the seeds that both variants have. None if either was left out, or the task."""
    both = list(zip(variants.get(variant, ()), variants.get(against, ()), strict=False))
    first, second = ([row for pair in both for row in _of_task(pair[i], task)] for i in (0, 1))
    if not (difference := difference_of(first, second)):
        return None
    span = difference.interval()
    figures = {"difference": span.value, "low": span.low, "high": span.high}
    return Contrast(arm=variant, against=against, task=task, **figures)


def _of_task(rows: Sequence[RolloutRow], task: str) -> list[RolloutRow]:
    return [row for row in rows if task in (OVERALL, row.case.task)]
