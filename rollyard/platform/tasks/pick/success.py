"""The success rule of `pick`."""

import numpy as np

from rollyard.platform.core.episode import Outcome, TruthTrack
from rollyard.platform.tasks.pick.case import PickCase, PickOutcome

MISS_THRESHOLD = 0.02  # m


def lifted(case: PickCase, truth: TruthTrack) -> np.ndarray:
    """For each frame and object `[T, N]`, whether it is high enough above its rest height."""
    heights = truth.object_poses[..., 2]
    return heights - heights[0] >= case.lift_height


def stayed_up(case: PickCase, up: np.ndarray) -> bool:
    """Whether flags `[T]` are set throughout the final hold."""
    steps = case.hold_steps
    return len(up) > steps and bool(up[-steps - 1 :].all())


def keep_out_entry(case: PickCase, times: np.ndarray, tcp: np.ndarray) -> tuple[int, int] | None:
    """When the TCP `[T, 7]`, moving straight between frames, entered a zone in force, and whose."""
    for version, goal in enumerate(case.goals):
        if goal.keep_out:
            in_force = [case.version_at(time) == version for time in times[:-1]]
            start = (tcp[:-1, :2] - goal.keep_out.centre)[in_force]
            stride = np.diff(tcp[:, :2], axis=0)[in_force]
            share = np.clip(-(start * stride).sum(1) / ((stride**2).sum(1) + 1e-12), 0, 1)
            nearest = np.linalg.norm(start + share[:, None] * stride, axis=1)
            if len(frames := np.flatnonzero(in_force)[nearest < goal.keep_out.radius]):
                return int(frames[0]) + 1, goal.keep_out.anchor
    return None


def physical_outcome(
    case: PickCase,
    times: np.ndarray,
    tcp: np.ndarray,
    truth: TruthTrack,
    threshold: float = MISS_THRESHOLD,
) -> str:
    up = lifted(case, truth)
    if np.delete(up[-1], case.target).any():
        return PickOutcome.WRONG_OBJECT
    if stayed_up(case, up[:, case.target]):
        return PickOutcome.KEEP_OUT if keep_out_entry(case, times, tcp) else Outcome.SUCCESS
    heights = truth.object_poses[:, case.target, 2]
    return PickOutcome.MISS if np.abs(heights - heights[0]).max() < threshold else PickOutcome.SLIP
