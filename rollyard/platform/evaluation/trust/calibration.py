"""How far a world model was found to be right: what `rollyard calibrate` stores."""

import math
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean
from typing import Literal

from pydantic import BaseModel

from rollyard.platform.evaluation.statistics.agreement import Agreement
from rollyard.platform.evaluation.statistics.intervals import Share
from rollyard.platform.evaluation.trust.replay_row import Glimpse, Likeness, ReplayRow
from rollyard.platform.evaluation.trust.run_agreement import RunAgreement
from rollyard.platform.records.controls import INTERVAL
from rollyard.platform.records.coverage import Coverage

CALIBRATION = "calibration.json"

_MARGINS = (0.02, 0.04, 0.06, math.inf)  # m
_WITNESSES = 10  # replays that must reach a time for it to count as checked
_FOLDS = 5


class Quality(BaseModel):
    psnr: float
    moving_psnr: float | None
    ssim: float
    lpips: float | None


class Fidelity(BaseModel):
    seconds: float
    replays: int
    model: Quality
    copied: Quality
    tcp_error_mm: float | None


class Findings(BaseModel):
    """A figure is None where no replay can tell."""

    replays: int
    false_success: Share | None
    false_failure: Share | None
    false_success_by_margin: dict[str, Share]
    false_success_by_family: dict[str, Share]
    moved_target: Share | None
    """Of the model's successes, the share that it fails once the target is moved."""
    balanced_accuracy: float | None
    actions_only_accuracy: float | None
    """Of a random forest, cross-validated on these replays."""
    judge_error_real: Share | None
    judge_error_generated: Share | None
    video_state_mm: float | None
    """Less the inverse-dynamics model's own error on real video, which follows."""
    inverse_dynamics_error_mm: float | None
    direction_cosine: float | None
    gripper_accuracy: float | None
    next_chunk: Fidelity
    horizon: list[Fidelity]

    @property
    def seconds(self) -> float:
        """For how long it was checked."""
        return self.horizon[-1].seconds


class Calibration(Findings):
    model: dict[str, str]
    """Digests of the world model and of any separate judge."""
    reference: Literal["simulator", "real", "imported"]
    """`imported` is a data set that does not say which of the two it is."""
    setups: list[str]
    coverage: Coverage = Coverage()
    """Of its replays."""
    from_train_split: int
    """Replays of scenes that the model learned from, or may have."""
    left_out: dict[str, int] = {}
    """Episodes that were not replayed, by reason."""
    agreement: RunAgreement | None
    agreement_without_wrappers: Agreement | None


def findings_of(rows: Sequence[ReplayRow], rate: float) -> Findings:
    judged = [row for row in rows if None not in (row.success, row.success_in_model)]
    failed, passed = ([row for row in judged if row.success == truth] for truth in (False, True))
    false_success, false_failure = (_share(each, _is_wrong) for each in (failed, passed))
    accuracy = None
    if false_success and false_failure:
        accuracy = 1 - (false_success.value + false_failure.value) / 2

    lifted = {row.id for row in passed if row.success_in_model}
    moved = [row for row in failed if row.family == "moved_target" and row.source in lifted]
    lengths = sorted((len(row.horizon) for row in rows), reverse=True)
    real = _mean_mm(row.read_error_real for row in rows)
    generated = _mean_mm(row.read_error_generated for row in rows)
    return Findings(
        replays=len(rows),
        false_success=false_success,
        false_failure=false_failure,
        false_success_by_margin=_by([row for row in failed if row.margin], _margin_band),
        false_success_by_family=_by(failed, lambda row: row.family or "policy"),
        moved_target=_share(moved, lambda row: not row.success_in_model),
        balanced_accuracy=accuracy,
        actions_only_accuracy=_actions_only_accuracy(judged),
        judge_error_real=_share(judged, lambda row: row.judged_on_real != row.success),
        judge_error_generated=_share(judged, lambda row: row.judged_on_generated != row.success),
        video_state_mm=None if generated is None or real is None else generated - real,
        inverse_dynamics_error_mm=real,
        direction_cosine=_mean(row.direction_cosine for row in rows),
        gripper_accuracy=_mean(row.gripper_accuracy for row in rows),
        next_chunk=_fidelity(INTERVAL / rate, [row.next_chunk for row in rows]),
        horizon=[
            _fidelity(
                (k + 1) * INTERVAL / rate, [row.horizon[k] for row in rows if k < len(row.horizon)]
            )
            for k in range(lengths[:_WITNESSES][-1])
        ],
    )


def _is_wrong(row: ReplayRow) -> bool:
    return row.success_in_model != row.success


def _share(rows: Sequence[ReplayRow], test: Callable[[ReplayRow], bool]) -> Share | None:
    return Share.of([*map(test, rows)], [row.source for row in rows]) if rows else None


def _by(rows: Sequence[ReplayRow], name_of: Callable[[ReplayRow], str]) -> dict[str, Share]:
    groups = {name: [row for row in rows if name_of(row) == name] for name in map(name_of, rows)}
    return {name: share for name in sorted(groups) if (share := _share(groups[name], _is_wrong))}


def _margin_band(row: ReplayRow) -> str:
    bands = zip((0, *_MARGINS), _MARGINS, strict=False)
    low, high = next(band for band in bands if (row.margin or 0) < band[1])
    return (
        f"{100 * low:g} cm or more" if math.isinf(high) else f"{100 * low:g} to {100 * high:g} cm"
    )


def _actions_only_accuracy(rows: Sequence[ReplayRow]) -> float | None:
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.metrics import balanced_accuracy_score
    from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict

    if any(len({r.source for r in rows if r.success == truth}) < _FOLDS for truth in (False, True)):
        return None
    labels = [row.success for row in rows]
    most = max(len(row.actions) for row in rows)  # robots differ in how many numbers they have
    guesses = cross_val_predict(
        RandomForestClassifier(class_weight="balanced", random_state=0),
        [[*row.actions, *[0.0] * (most - len(row.actions))] for row in rows],
        labels,
        groups=[row.source for row in rows],
        cv=StratifiedGroupKFold(_FOLDS),
    )
    return balanced_accuracy_score(labels, guesses)


def _fidelity(seconds: float, glimpses: Sequence[Glimpse]) -> Fidelity:
    return Fidelity(
        seconds=round(seconds, 6),
        replays=len(glimpses),
        model=_quality([each.model for each in glimpses]),
        copied=_quality([each.copied for each in glimpses]),
        tcp_error_mm=_mean_mm(each.tcp_error for each in glimpses),
    )


def _quality(found: Sequence[Likeness]) -> Quality:
    moving = _mean(each.moving_squared_error for each in found)
    return Quality(
        psnr=_decibels(fmean(each.squared_error for each in found)),
        moving_psnr=None if moving is None else _decibels(moving),
        ssim=fmean(each.ssim for each in found),
        lpips=_mean(each.lpips for each in found),
    )


def _decibels(squared_error: float) -> float:
    """Of the pooled error, which one perfect frame cannot make infinite."""
    return -10 * math.log10(max(squared_error, 1e-10))


def _mean_mm(metres: Iterable[float | None]) -> float | None:
    return None if (mean := _mean(metres)) is None else 1000 * mean


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
