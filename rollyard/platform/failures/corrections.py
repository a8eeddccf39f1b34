"""What every correction has in common, whichever world it is made in."""

from collections import Counter
from dataclasses import replace

from rollyard.platform.core.episode import Correction, Episode
from rollyard.platform.core.seeding import stable_id

_DELAYS = 0.5, 1.5  # s after the failure, by which it has been seen, and things have settled


def takeover_frames(failed: Episode) -> list[int]:
    """Where a teacher may take over, in the order to try."""
    assert failed.info.failure
    frames = failed.times.searchsorted([failed.info.failure.time + x - 1e-6 for x in _DELAYS])
    return sorted({*frames.clip(max=len(failed) - 1).tolist()})


def as_correction(made: Episode, failed: Episode, frame: int, counts: Counter[str]) -> Episode:
    """`made` is the same as `failed` up to `frame`, and succeeds."""
    info = failed.info
    assert info.perturbation
    counts[f"corrections.{info.perturbation.family}"] += 1
    changes = {
        "id": stable_id(info.id, "correction"),
        "origin": info.origin,
        "policy": info.policy,
        "perturbation": info.perturbation.model_copy(update={"verified": False, "pair": None}),
        "failure": info.failure,
        "correction": Correction(of=info.id, frame=frame, time=failed.times[frame]),
    }
    return replace(made, info=made.info.model_copy(update=changes))
