"""What an export says of an episode's outcome, its failure and its correction."""

from collections.abc import Collection

import numpy as np

from rollyard.platform.core.episode import Episode, EpisodeInfo
from rollyard.platform.rollout.diagnosis.labels import failure_of

# Of the texts, those that every row of a LeRobot export has.
TEXTS = ("outcome", "failure", "failure_stage", "failure_explanation")
NUMBERS = ("progress", "failure_time", "has_failed", "is_correction")

_NONE, _UNKNOWN = "none", -1  # NaN would spoil a data set's statistics


def labels_of(episode: Episode) -> dict[str, str]:
    """`failure` is the perturbation's family if there was one, and otherwise the outcome."""
    info, failure = episode.info, failure_of(episode)
    family = info.perturbation.family if info.perturbation else info.outcome
    return {
        "outcome": str(info.outcome),
        "failure": str(family) if failure else _NONE,
        "failure_stage": str(failure.stage) if failure else _NONE,
        "failure_explanation": failure.explanation if failure else _NONE,
        "corrects": info.correction.of if info.correction else _NONE,
        "note": (info.annotation and info.annotation.note) or _NONE,
        "split": info.case.split,
        "origin": info.origin,
        "episode_id": info.id,
        "source_id": info.source,
    }


def numbers_in(info: EpisodeInfo, has_progress: bool) -> set[str]:
    """Those of `NUMBERS` that say anything of this episode."""
    has_failure = info.failed or bool(info.correction)
    flags = has_progress, has_failure, has_failure, bool(info.correction)
    return {name for name, flag in zip(NUMBERS, flags, strict=True) if flag}


def label_columns(episode: Episode, wanted: Collection[str]) -> dict[str, np.ndarray]:
    rows, failure, correction = (
        np.arange(len(episode)),
        failure_of(episode),
        episode.info.correction,
    )
    since = failure.time - episode.times[0] if failure else _UNKNOWN
    progress = _UNKNOWN if episode.progress is None else episode.progress
    columns = {
        "progress": np.full(len(rows), progress, np.float32),
        "failure_time": np.full(len(rows), since, np.float32),
        "has_failed": rows >= (failure.frame if failure else len(rows)),
        "is_correction": rows >= (correction.frame if correction else len(rows)),
    }
    return {name: each for name, each in columns.items() if name in wanted}
