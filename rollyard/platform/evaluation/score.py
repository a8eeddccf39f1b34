"""One policy's figures on one task, or on a whole suite."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean

import numpy as np
from pydantic import BaseModel

from rollyard.platform.evaluation.rollout_row import RolloutRow
from rollyard.platform.evaluation.statistics.intervals import Estimate, rate_interval

_TARGET_PAIRS = (("base", "other_target"), ("reworded", "other_target_reworded"))
_WORDING_PAIRS = (("base", "reworded"), ("other_target", "other_target_reworded"))


class Measures(BaseModel):
    """A figure is None where no rollout can tell."""

    first_try: float
    within_one_retry: float
    """Success with at most one closing of the gripper, and with at most two."""
    paired: Estimate | None
    """Of one scene's two targets, both succeeded."""
    same_when_reworded: Estimate | None
    right_object: float | None
    """Of rollouts that held anything, the share whose first object was the target."""
    collisions: float | None
    observations: float
    """Means for a rollout."""
    rejections: dict[str, int]
    duration_s: dict[str, float]
    latency_ms: dict[str, float]
    mean_batch: float
    first_action: float
    """The share whose first plan heads for the target, before any feedback."""
    after_interaction: float | None
    unseen_rig: float | None
    """Success with the training rigs, and with any other."""
    probing_moves: float
    usage: dict[str, int]


class Score(BaseModel):
    policy: str
    task: str
    successes: int
    trials: int
    rate: float
    low: float
    high: float
    outcomes: dict[str, int]
    measures: Measures


def score_of(policy: str, task: str, rows: Sequence[RolloutRow], by_object: bool) -> Score:
    """With `by_object`, the interval is the wider of those by scene and by target family."""
    successes = [row.success for row in rows]
    by_object &= all(row.family for row in rows)  # an imported case names no object
    groupings = [[row.case.scene_id for row in rows], *[[row.family for row in rows]] * by_object]
    intervals = [rate_interval(successes, clusters) for clusters in groupings]
    return Score(
        policy=policy,
        task=task,
        successes=sum(successes),
        trials=len(rows),
        rate=fmean(successes),
        low=min(each.low for each in intervals),
        high=max(each.high for each in intervals),
        outcomes=dict(Counter(row.outcome.value for row in rows).most_common()),
        measures=_measures(rows),
    )


def _measures(rows: Sequence[RolloutRow]) -> Measures:
    latencies = [1000 * seconds for row in rows for seconds in row.conduct.latencies]
    return Measures(
        first_try=fmean(row.success and row.closings <= 1 for row in rows),
        within_one_retry=fmean(row.success and row.closings <= 2 for row in rows),
        paired=_over_pairs(rows, _TARGET_PAIRS, lambda one, two: one and two),
        same_when_reworded=_over_pairs(rows, _WORDING_PAIRS, lambda one, two: one == two),
        right_object=_mean_of_known(row.right_object for row in rows),
        collisions=_mean_of_known(row.collisions for row in rows),
        observations=fmean(row.observations for row in rows),
        rejections=Counter(reason for row in rows for reason in row.rejections),
        duration_s=_percentiles([row.duration for row in rows]),
        latency_ms=_percentiles(latencies),
        mean_batch=fmean(size for row in rows for size in row.conduct.batches),
        first_action=fmean(row.first_action for row in rows),
        after_interaction=_mean_of_known(row.success for row in rows if row.seen_rig),
        unseen_rig=_mean_of_known(row.success for row in rows if not row.seen_rig),
        probing_moves=fmean(row.probing_moves for row in rows),
        usage=sum((Counter(row.conduct.usage) for row in rows), Counter()),
    )


def _over_pairs(
    rows: Sequence[RolloutRow], pairs: Sequence[tuple[str, str]], test: Callable[[bool, bool], bool]
) -> Estimate | None:
    success: dict[tuple[str, str], bool] = {
        (row.case.scene_id, row.case.variant): row.success for row in rows
    }
    found = [
        (scene, test(success[scene, first], success[scene, second]))
        for scene, variant in success
        for first, second in pairs
        if variant == first and (scene, second) in success
    ]
    if not found:
        return None
    return rate_interval([passed for _, passed in found], [scene for scene, _ in found])


def _mean_of_known(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _percentiles(values: Sequence[float]) -> dict[str, float]:
    return {f"p{share}": round(float(np.percentile(values, share)), 2) for share in (50, 90, 99)}
